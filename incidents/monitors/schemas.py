"""Finds the changes of schema that can break a reader."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django.db.models import Max

from catalog.models import Access, SchemaChange
from catalog.schemas.types import are_alike, parse_type
from catalog.wording import counted
from incidents.detection.spans import Observation, Span
from incidents.models import FindingKind
from incidents.monitors.findings import Series
from incidents.monitors.tuning import UNTUNED, Subject, Tuning

# A change is a moment, not a state. By then, a reader that it broke has a finding of its own.
STANDS_FOR = timedelta(days=1)
SIGNATURE = "schema"


def breaking_changes(
    since: Mapping[int, datetime], tunings: Mapping[Subject, Tuning], now: datetime
) -> dict[Series, list[Span]]:
    recent = SchemaChange.objects.filter(
        dataset__id__any=since, changed_at__gte=min(since.values()) - 7 * STANDS_FOR
    )
    by_dataset = defaultdict(list)
    for change in recent.order_by("changed_at", "id"):
        by_dataset[change.dataset_id].append(change)
    found = defaultdict(list)
    for asset_id, changes in by_dataset.items():
        lessons = tunings.get(asset_id, UNTUNED).lessons
        for change, ends_at in _standing(changes):
            at = change.changed_at
            signature = f"{SIGNATURE} {at.timestamp():.0f}"
            is_excused = any(
                lesson.monitor in ("", signature)
                and lesson.starts_at <= at <= (lesson.ends_at or at)
                for lesson in lessons
            )
            if not is_excused:
                span = Span(at, at, ends_at if ends_at <= now else None, _observe(change))
                found[Series(asset_id, signature=signature)].append(span)
    return found


def _standing(changes: list[SchemaChange]) -> Iterable[tuple[SchemaChange, datetime]]:
    """Each breaking change, and when it ends. One that undoes another is no fault itself."""
    ends: dict[SchemaChange, datetime] = {}
    for change in changes:
        at = change.changed_at
        if undone := [each for each, end in ends.items() if end > at and _undoes(change, each)]:
            ends |= {each: _undone_at(each, change) for each in undone}
        elif change.is_breaking:
            ends[change] = at + STANDS_FOR
    return ends.items()


def _undone_at(change: SchemaChange, undoing: SchemaChange) -> datetime:
    """A scan sees it only after the run that did it, and after what was rebuilt from that."""
    if undoing.job_id:
        return undoing.changed_at
    loads = Access.objects.filter(
        name__asset=change.dataset_id,
        job__isnull=False,
        loaded_at__gt=change.changed_at,
        loaded_at__lte=undoing.changed_at,
    )
    return loads.aggregate(at=Max("loaded_at"))["at"] or undoing.changed_at


def _undoes(later: SchemaChange, change: SchemaChange) -> bool:
    added = {d.column: parse_type(d.after) for d in later.differences if d.kind == "added"}
    reversed_ = {(d.kind, d.after, d.before) for d in later.differences}
    columns = {d.column for d in later.differences}
    return all(
        d.column in added and are_alike(parse_type(d.before), added[d.column], is_same_tool=False)
        if d.kind == "removed"
        else (d.kind, d.before, d.after) in reversed_ and bool({d.column, d.before} & columns)
        for d in change.differences
        if d.is_breaking
    )


def _observe(change: SchemaChange) -> Observation:
    breaking = sum(difference.is_breaking for difference in change.differences)
    return Observation(
        at=change.changed_at,
        severity="yellow",
        run_id=str(change.activity_id) if change.job_id else None,
        summary=change.summary,
        detail=f"{counted(len(change.diff), 'column')} changed, {breaking} in a way that can "
        "break a reader.",
        kind=FindingKind.SCHEMA_CHANGED,
        is_learned=True,
    )
