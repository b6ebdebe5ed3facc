"""Traces each finding down to the reports that it reaches, and to when they were rebuilt."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from catalog.lineage.columns import Follower
from catalog.lineage.edges import Since
from catalog.lineage.walking import walk
from catalog.models import Check, Edge, Health
from incidents.detection.freshness import NEVER
from incidents.detection.intervals import Interval
from incidents.detection.spreading import bad_data_in, spread
from incidents.models import Finding, FindingKind, Impairment, Signal
from incidents.status.lingering import lingering_faults
from incidents.status.supply import LoadsById, Supply, loads_since

LOOK_BACK = timedelta(days=100)
# Bad data can have been read this long before a check saw it.
UNNOTICED_FOR = timedelta(days=7)
TRACED = ("severity", "started_at", "ended_at")

Inputs = dict[int, dict[int, datetime]]


def trace(
    supply: Supply, changed: Mapping[int, datetime], findings: Collection[Finding], now: datetime
) -> None:
    """`changed` gives, for each asset, the time from which its history may differ."""
    touched = {id_: since for id_, since in changed.items() if id_ in supply.asset_ids}
    wanted = Q(ended_at=None) | Q(id__any=[finding.id for finding in findings])
    if since := min(touched.values(), default=None):
        holding = Impairment.objects.filter(Q(ended_at=None) | Q(ended_at__gte=since))
        wanted |= Q(id__any=list(holding.values_list("finding_id", flat=True)))
        # A late event can bring the lineage by which one of these reached a report.
        wanted |= Q(ended_at__gte=since)
    if untraced := [report for report in supply.reports.values() if not report.traced_at]:
        above = supply.upstream.reached_from(report.asset_id for report in untraced)
        wanted |= Q(dataset__id__any=above, ended_at__gte=now - LOOK_BACK)
    concerned = Finding.objects.filter(wanted, dataset__id__any=supply.asset_ids)
    traced = list(concerned)

    rows = list(_impairments(supply, [finding for finding in traced if signal_of(finding)]))
    _replace(supply, traced, rows)
    _add_bouts(_newly_exposed(supply, touched, now, but=traced))
    for impairment in _with_origin(Impairment.objects.filter(ended_at=None)):
        if _is_cut_off(supply, impairment):
            _end_once_rebuilt(impairment, now)


def _replace(supply: Supply, traced: list[Finding], rows: list[Impairment]) -> None:
    stored = _stored(finding.id for finding in traced)
    latest = {_pair(each): each for each in stored}
    differing = []
    for row in rows:
        old, ended_at = latest.pop(_pair(row), None), row.finding.ended_at
        if old and ended_at and old.started_at > ended_at:  # It met the fault only afterwards.
            row.started_at = old.started_at
            row.ended_at = row.ended_at and max(row.ended_at, old.started_at)
        if not old or any(getattr(old, name) != getattr(row, name) for name in TRACED):
            row.pk = old.pk if old else None
            differing.append(row)
    mistaken = [e.id for e in stored if _pair(e) in latest and not _is_cut_off(supply, e)]
    Impairment.objects.filter(id__any=mistaken).delete()
    _save(differing)


def _add_bouts(exposed: list[Impairment]) -> None:
    """A report that was sound in between keeps that time."""
    latest = {_pair(each): each for each in _stored(row.finding_id for row in exposed)}
    for row in exposed:
        if (old := latest.get(_pair(row))) and (old.ended_at or NEVER) >= row.started_at:
            row.pk, row.started_at = old.pk, old.started_at
    _save(exposed)


def _stored(finding_ids: Iterable[int]) -> list[Impairment]:
    stored = Impairment.objects.filter(finding__id__any=list(finding_ids))
    return list(_with_origin(stored).order_by("id"))


def _pair(impairment: Impairment) -> tuple[int, int]:
    return impairment.report_id, impairment.finding_id


def _save(rows: list[Impairment]) -> None:
    Impairment.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["id"], update_fields=TRACED
    )


def _newly_exposed(
    supply: Supply, touched: Mapping[int, datetime], now: datetime, but: list[Finding]
) -> list[Impairment]:
    """A table that is read now may still hold what a fault left in it, however long ago."""
    read_since = {
        report_id: now
        for report_id, report in supply.reports.items()
        if not report.traced_at or {*report.dataset_ids} != supply.datasets[report_id]
    } | {asset_id: min(since, now) for asset_id, since in touched.items()}
    ids = lingering_faults(supply, {key: (since, now) for key, since in read_since.items()})
    if not (ids := ids - {finding.id for finding in but}):
        return []
    faults = list(filter(signal_of, Finding.objects.filter(id__any=ids)))
    exposed = [row for row in _impairments(supply, faults) if not row.ended_at]
    for row in exposed:
        row.started_at = max(row.started_at, min(read_since.values()))
    return exposed


def _with_origin(impairments: QuerySet[Impairment]) -> QuerySet[Impairment]:
    return impairments.select_related("finding").only("report", *TRACED, "finding__dataset")


def _is_cut_off(supply: Supply, impairment: Impairment) -> bool:
    """Lineage has changed, and no longer leads from the fault to the report."""
    return impairment.report_id not in supply.below(impairment.finding.dataset_id or 0)


def _end_once_rebuilt(impairment: Impairment, now: datetime) -> None:
    """What was read over an edge that has since closed stays, until its reader is built again."""
    finding = Finding.objects.get(id=impairment.finding_id)
    origin, report_id = finding.dataset_id or 0, impairment.report_id
    past = walk([report_id], "upstream", as_of=Since(finding.started_at - UNNOTICED_FOR))
    below = past.reversed().reached_from([origin])
    inputs: Inputs = {each: {} for each in below}
    edges = Edge.objects.filter(upstream__id__any=below, downstream__id__any=below)
    for edge in edges.order_by("is_current", "last_seen_at"):
        if edge.upstream_id in past.neighbours[edge.downstream_id]:
            until = NEVER if edge.is_current else edge.last_seen_at + timedelta.resolution
            inputs[edge.downstream_id][edge.upstream_id] = until
    held = _held(finding, inputs, *loads_since(below, finding.started_at))
    if (ended_at := held[report_id][1] if report_id in held else now) < NEVER:
        impairment.ended_at = max(ended_at, impairment.started_at)
        impairment.save(update_fields=["ended_at"])


def _held(
    finding: Finding, inputs: Inputs, renewing: LoadsById, every: LoadsById
) -> dict[int, Interval]:
    origin, is_delay = finding.dataset_id or 0, signal_of(finding) == Signal.TIMELINESS
    at_fault = (finding.started_at, finding.ended_at or NEVER)
    if finding.kind in (FindingKind.CHECK_FAILED, FindingKind.RECONCILIATION):
        spoiled_at, mended_at = bad_data_in(every[origin], at_fault)
        at_fault = (spoiled_at, mended_at if finding.ended_at else NEVER)
    return spread(origin, at_fault, inputs, renewing if is_delay else every, holds_up=is_delay)


DELAYS = (FindingKind.LATE, FindingKind.OVERDUE, FindingKind.RUN_FAILED, FindingKind.LAG)


def signal_of(finding: Finding) -> Signal | None:
    if finding.concerns_quality:
        return Signal.QUALITY
    return Signal.TIMELINESS if finding.kind in DELAYS else None


def severity_of(finding: Finding) -> str:
    """A failure is only a delay, until a deadline has passed."""
    is_delay = finding.kind in (FindingKind.RUN_FAILED, FindingKind.LAG)
    return Health.YELLOW if is_delay else finding.severity


def _impairments(supply: Supply, findings: list[Finding]) -> Iterator[Impairment]:
    reached = {finding.id: _reached(supply, finding) for finding in findings}
    mended = [finding for finding in findings if finding.ended_at and not finding.dismissed_at]
    since = min((finding.started_at for finding in mended), default=NEVER)
    renewing, every = loads_since({id_ for f in mended for id_ in reached[f.id]}, since)
    for finding in findings:
        origin, signal = finding.dataset_id or 0, signal_of(finding)
        at_fault = (finding.started_at, finding.ended_at or NEVER)
        held = {}
        if finding.ended_at and not finding.dismissed_at:
            inputs = {
                each: dict.fromkeys(supply.upstream.neighbours[each], NEVER)
                for each in reached[finding.id]
            }
            held = _held(finding, inputs, renewing, every)
        for report_id in reached[finding.id] & supply.reports.keys():
            ended_at = max(at_fault[1], held.get(report_id, at_fault)[1])
            is_own = origin == report_id or origin in supply.datasets[report_id]
            # From afar, or once it has ended, a fault may have done harm: that is a warning.
            is_lingering = ended_at == NEVER and finding.ended_at is not None
            yield Impairment(
                report_id=report_id,
                finding=finding,
                signal=signal or "",
                severity=severity_of(finding) if is_own and not is_lingering else Health.YELLOW,
                started_at=finding.started_at,
                ended_at=None if ended_at == NEVER else ended_at,
            )


def _reached(supply: Supply, finding: Finding) -> set[int]:
    """A column's fault goes only where the column does, or where its lineage is unknown."""
    origin = finding.dataset_id or 0
    below = supply.below(origin)
    if finding.kind != FindingKind.CHECK_FAILED:
        return below
    check = Check.objects.filter(name__asset=origin, signature=finding.signature).first()
    # Duplicates are extra rows, which harm every column.
    if not check or not check.column_name or "uniq" in check.kind or "dupl" in check.kind:
        return below
    # A check on an expression, or on several columns, names no column that lineage knows.
    names = (
        {column.name.casefold() for column in finding.dataset.columns} if finding.dataset else set()
    )
    if check.column_name.casefold() not in names:
        return below
    spread = Follower(within=below).spread_of(origin, check.column_name)
    return {asset_id for asset_id, columns in spread.columns.items() if columns}
