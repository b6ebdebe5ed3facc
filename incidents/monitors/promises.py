"""Finds a table that departs from what was promised or is expected, and data in quarantine."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

import msgspec

from catalog.consumers.advising import advise, advise_of_landed, consumers_of, needs
from catalog.models import Asset, Content, Health, Promise, SchemaChange
from catalog.parsing.facts import Column
from catalog.schemas.compatibility import Change, Field, change_of_type, changes_between
from catalog.schemas.types import are_alike, parse_type
from incidents.detection.spans import Observation, Span
from incidents.models import Finding, FindingKind, Quarantine
from incidents.monitors.findings import Dismissals, Series
from incidents.monitors.vanishing import vanished

STATES = (FindingKind.CONTRACT_BROKEN, FindingKind.GONE)
KINDS = (*STATES, FindingKind.QUARANTINED)


def monitor(
    since: dict[int, datetime], _: Dismissals, now: datetime
) -> dict[Series, Iterable[Span]]:
    advise_of_landed(since, now)
    found: dict[Series, Iterable[Span]] = {}
    for held in Quarantine.objects.filter(dataset__id__any=since):
        part = f" in {held.partition}" if held.partition else ""
        severity = Health.YELLOW if held.partition else Health.RED
        seen = Observation(
            held.made_at,
            severity,
            None,
            f"quarantined{part}",
            f"{held.made_by}: {held.reason}",
            FindingKind.QUARANTINED,
        )
        found[Series(held.dataset_id, signature=f"quarantine {held.id}")] = [
            Span(held.made_at, held.made_at, held.released_at, seen)
        ]

    # A departure is a state, seen only as it is now: what was recorded of it before is kept.
    recorded = defaultdict(list)
    for finding in Finding.objects.filter(
        kind__in=STATES, dataset__id__any=since, dismissed_at=None
    ):
        recorded[Series(finding.dataset_id, signature=finding.signature)].append(finding)
    departures = dict([*_departures(since, now), *vanished(since, now)])
    for series in recorded.keys() | departures.keys():
        spans = [_as_span(each, each.ended_at) for each in recorded[series] if each.ended_at]
        standing = next((each for each in recorded[series] if not each.ended_at), None)
        if seen_now := departures.get(series):
            began_at = (
                standing.started_at
                if standing
                else max([seen_now.at, *(s.ended_at or now for s in spans)])
            )
            spans.append(Span(began_at, began_at, None, seen_now))
        elif standing:
            spans.append(_as_span(standing, now))
        found[series] = spans
    return found


def _as_span(finding: Finding, ended_at: datetime | None) -> Span:
    run_id = str(finding.run_id) if finding.run_id else None
    words = (finding.summary, finding.detail, finding.kind)
    seen = Observation(finding.started_at, finding.severity, run_id, *words, finding.is_learned)
    return Span(finding.began_at, finding.started_at, ended_at, seen)


def _departures(asset_ids: Collection[int], now: datetime) -> Iterator[tuple[Series, Observation]]:
    promises = Promise.objects.filter(dataset__id__any=asset_ids).select_related("contract")
    if not (by_dataset := {promise.dataset_id: promise for promise in promises}):
        return
    registrations = defaultdict(list)
    for each in consumers_of([id_ for id_ in by_dataset if id_]):
        registrations[each.dataset_id].append(each)
    for dataset in Asset.objects.filter(id__any=by_dataset, dropped_at=None).select_related(
        "schema"
    ):
        latest = SchemaChange.objects.filter(dataset=dataset).order_by("-changed_at", "-id").first()
        if not (columns := _established(dataset, latest)):
            continue
        promise, readers = by_dataset[dataset.id], registrations[dataset.id]
        changes = departures_from(promise.fields, columns)
        if changes and (earlier := _promised_at_last_load(promise, dataset)) is not None:
            # A new version comes before the data that follows it, and has until the next load.
            unmet_then = {change.field.casefold() for change in departures_from(earlier, columns)}
            changes = [change for change in changes if change.field.casefold() in unmet_then]
        if promise.contract.is_drafted:  # Nobody promised it, so it guards only what is needed.
            changes = [
                change for change in changes if any(needs(each, change.field) for each in readers)
            ]
        expectations = [("contract", "its contract", changes)]
        for reader in (each for each in readers if each.expected_fields):
            expected = [
                f
                for f in msgspec.convert(reader.expected_fields, list[Field])
                if needs(reader, f.name)
            ]
            unmet = [
                change for change in departures_from(expected, columns) if change not in changes
            ]
            whose = f"version {reader.expected_version}, which {reader.consumer.name} expects"
            expectations.append((f"consumer {reader.id}", whose, unmet))
        run_id = str(latest.activity_id) if latest and latest.job_id else None
        for signature, whose, unmet in (each for each in expectations if each[2]):
            advise(dataset.id, unmet, now)
            detail = "; ".join(change.in_words[:200] for change in unmet[:10]) + "."
            yield (
                Series(dataset.id, signature=signature),
                Observation(now, Health.RED, run_id, f"its schema departs from {whose}", detail),
            )


def _promised_at_last_load(promise: Promise, dataset: Asset) -> list[Field] | None:
    if dataset.last_loaded_at is None:
        return None
    versions = promise.contract.versions.filter(applied_at__lte=dataset.last_loaded_at)
    version = versions.defer("text").order_by("-id").first()
    return version.fields_of(promise.name) if version else None


def departures_from(promised: list[Field], columns: list[Column]) -> list[Change]:
    """A field that is missing, or of another kind. Tools differ too much in sizes to use those."""
    actual = {column.name.casefold(): column for column in columns}
    parents = {name.rpartition(".")[0] for name in actual}
    # A tool that lists no nested field may just not look inside.
    visible = [each for each in promised if each.name.casefold().rpartition(".")[0] in parents]
    gone = changes_between([Field(each.name) for each in visible], [Field(name) for name in actual])
    changes = [change for change in gone if change.kind == "removed"]
    for field in visible:
        column = actual.get(field.name.casefold())
        if column and not are_alike(
            parse_type(field.shown_type), parse_type(column.type), is_same_tool=False
        ):
            changes += filter(None, [change_of_type(field.name, field.shown_type, column.type)])
    return changes


def _established(dataset: Asset, latest: SchemaChange | None) -> list[Column]:
    """An event may list only some columns, so one is gone only once the history says so."""
    written = dataset.names.filter(accesses__schema_is_firm=True, accesses__schema__isnull=False)
    first = written.order_by("accesses__schema_at").values_list("accesses__schema_id", flat=True)
    if not (digest := latest.schema_id if latest else first.first()):
        return []
    earlier = msgspec.json.decode(Content.objects.get(digest=digest).body, type=list[Column])
    return list(
        {column.name.casefold(): column for column in (*earlier, *dataset.columns)}.values()
    )
