"""Whether a dataset, or one of its partitions, may be read. No answer is not a yes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import filterfalse, islice

from django.db.models import Q

from accounts.actors import NOBODY
from catalog import sql
from catalog.ingest.backlog import read_backlog
from catalog.models import Access, Asset, Health, Pulse, Result
from incidents.gate.announced import is_allowed_by_contract
from incidents.gate.doubting import doubts
from incidents.gate.reasons import REASONS_GIVEN, Answer, Reason, prefix_for
from incidents.models import Finding, FindingKind, Override, Quarantine
from incidents.withholding import withhold_details

CHECKS = (FindingKind.CHECK_FAILED, FindingKind.RECONCILIATION)
RED_KINDS = (*CHECKS, FindingKind.LATE, FindingKind.CONTRACT_BROKEN, FindingKind.GONE)

# Depth does not matter here, so one query does.
UPSTREAM = """
    WITH RECURSIVE above (id) AS (
        SELECT %(id)s::bigint
        UNION
        SELECT edge.upstream_id
        FROM above,
        LATERAL (
            SELECT upstream_id FROM catalog_edge WHERE downstream_id = above.id AND is_current
            OFFSET 0
        ) AS edge
    )
    SELECT array_agg(id) FROM above
"""
PARTITION_RESULTS = """
    SELECT DISTINCT ON (known.signature) known.kind, known.column_name, result.result
    FROM catalog_checkresult AS result
    JOIN catalog_check AS known ON known.key = result.check_key
    JOIN catalog_datasetname AS name ON name.key = known.name_id
    WHERE result.activity_id = ANY(%(activities)s::uuid[]) AND name.asset_id = %(id)s
    ORDER BY known.signature, result.checked_at DESC, result.result = 'pass'
"""


@dataclass(frozen=True)
class Decision:
    dataset: Asset
    reasons: list[Reason]
    override: Override | None

    @property
    def answer(self) -> Answer:
        answers = {reason.answer for reason in self.reasons}
        return "no" if "no" in answers else "unknown" if answers else "yes"

    @property
    def is_settled(self) -> bool:
        return not any(reason.can_pass for reason in self.reasons)


def decide(
    dataset: Asset, partition: str, now: datetime, after: datetime | None = None
) -> Decision:
    """With `after`, what was received before then must have been judged."""
    [(ids,)] = sql.query(UPSTREAM, id=dataset.id)
    overrides = {
        each.dataset_id: each
        for each in Override.objects.filter(dataset__id__any=ids, expires_at__gt=now)
    }
    reasons = list(_quarantines(dataset, ids, partition))
    if dataset.id not in overrides:
        watched = [id_ for id_ in ids if id_ not in overrides]
        # In the order that work flows, so that what the worker finishes meanwhile is not missed.
        reasons += [*_backlog(now, after), *doubts(dataset, watched, now)]
        reasons += _faults(dataset, watched, partition)
    ranked = sorted(dict.fromkeys(reasons), key=lambda reason: (not reason.can_pass, reason.answer))
    return Decision(dataset, ranked[:REASONS_GIVEN], overrides.get(dataset.id))


def _quarantines(dataset: Asset, ids: Collection[int], partition: str) -> Iterator[Reason]:
    for held in Quarantine.objects.filter(dataset__id__any=ids, released_at=None).select_related(
        "dataset"
    ):
        is_other_part = partition and held.partition and not _overlap(partition, held.partition)
        if not (is_other_part and _keys(partition) == _keys(held.partition)):
            what = f"{held.dataset.name} {held.partition}".strip()
            text = f"{what} is quarantined by {held.made_by}: {held.reason}"
            yield Reason("quarantined", prefix_for(held.dataset, dataset) + text)


def _overlap(one: str, other: str) -> bool:
    ours, theirs = ({*each.strip("/").split("/")} for each in (one, other))
    return ours <= theirs or theirs <= ours


def _keys(partition: str) -> set[str]:
    """Partitions of different kinds, such as a day and a country, may share rows."""
    return {part.rpartition("=")[0] for part in partition.strip("/").split("/")}


def _faults(dataset: Asset, ids: Collection[int], partition: str) -> Iterator[Reason]:
    is_blocking = Q(kind__in=RED_KINDS, severity=Health.RED) | Q(kind=FindingKind.SCHEMA_CHANGED)
    standing = Finding.objects.filter(is_blocking, dataset__id__any=ids, ended_at=None)
    accesses = Access.objects.filter(name__asset=dataset, partition__isnull=False)
    parts = list(accesses.values_list("activity_id", "partition", "loaded_at")) if partition else []
    asked = [
        (activity, loaded_at)
        for activity, part, loaded_at in parts
        if _overlap(str(part), partition)
    ]
    others = {activity for activity, _, _ in parts} - {activity for activity, _ in asked}
    is_loaded = any(loaded_at for _, loaded_at in asked)
    standing = standing.exclude(kind__in=CHECKS, dataset=dataset, run_id__in=others)
    if is_loaded:
        standing = standing.exclude(kind=FindingKind.LATE)
    found = standing.select_related("dataset", "job").order_by("started_at")
    given = list(islice(filterfalse(is_allowed_by_contract, found), REASONS_GIVEN))
    withhold_details(NOBODY, given)  # Reasons end up in pipelines' logs.
    for finding in given:
        yield Reason(
            finding.kind,
            f"{prefix_for(finding.dataset, dataset)}{finding.headline}. {finding.detail}".strip(),
        )
    if dataset.dropped_at and not any(each.dataset_id == dataset.id for each in given):
        yield Reason(FindingKind.GONE, f"{dataset.name} was dropped.")
    if parts and not is_loaded:
        yield Reason("not_loaded", f"No load of {partition} has been reported.", "unknown")
    activities = [activity for activity, _ in asked]
    for kind, column, result in (
        sql.query(PARTITION_RESULTS, activities=activities, id=dataset.id) if asked else ()
    ):
        if result in (Result.FAIL, Result.ERROR):
            is_failed = result == Result.FAIL
            text = f"{kind} {column} {'failed' if is_failed else 'could not run'} on {partition}."
            yield Reason(
                "check_failed" if is_failed else "check_error",
                text,
                "no" if is_failed else "unknown",
            )


def _backlog(now: datetime, after: datetime | None) -> Iterator[Reason]:
    if not Pulse.recent(now).exists():
        yield Reason(
            "not_judged", "The worker has stopped, or is behind.", "unknown", can_pass=True
        )
    elif after and (backlog := read_backlog(after)).to_apply + backlog.to_judge:
        text = "Events that came before this call have not been judged yet."
        yield Reason("not_judged", text, "unknown", can_pass=True)
