"""The reports' part of a round of judging."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.db.models import F, Q

from catalog import sql
from incidents.grouping.incidents import group
from incidents.models import Finding, Impairment, Report, Signal
from incidents.status.due_times import is_awaited, review_due_times
from incidents.status.finishing import Stored, finish_of
from incidents.status.supply import Supply
from incidents.status.tracing import trace

# Lineage can change, and runs can start, without any change being recorded.
REVIEWED_EVERY = timedelta(seconds=30)
ESTIMATED_TO_SECONDS = 300
KEPT_UP = ("dataset_ids", "traced_at", "due_at", "estimated_at")

# Imported history is judged as it arrives, so its time is known though no status was recorded.
NOTE_HINDSIGHT = """
    INSERT INTO incidents_hindsight (asset_id, since, until)
    SELECT status.asset_id, changed.since, %(now)s
    FROM unnest(%(ids)s::bigint[], %(since)s::timestamptz[]) AS changed (id, since),
    LATERAL (SELECT * FROM catalog_status WHERE asset_id = changed.id LIMIT 1) AS status
    WHERE status.timeliness <> 'unmonitored'
    ON CONFLICT (asset_id) DO UPDATE SET since = excluded.since, until = excluded.until
    WHERE excluded.since < incidents_hindsight.since
"""
SAVE = """
    UPDATE incidents_report AS report
    SET (dataset_ids, traced_at, due_at, estimated_at) =
        (new.dataset_ids, new.traced_at, new.due_at, new.estimated_at)
    FROM json_populate_recordset(NULL::incidents_report, %(rows)s::json) AS new
    WHERE report.asset_id = new.asset_id
"""


def note_hindsight(changed: Mapping[int, datetime], now: datetime) -> None:
    if old := {id_: since for id_, since in changed.items() if now - since > timedelta(hours=1)}:
        sql.execute(NOTE_HINDSIGHT, ids=list(old), since=list(old.values()), now=now)


def review_reports(
    changed: Mapping[int, datetime], findings: list[Finding], horizon: datetime, now: datetime
) -> None:
    is_due = (
        Q(traced_at=None)
        | Q(traced_at__lte=horizon - REVIEWED_EVERY)
        | Q(due_at__lte=horizon, due_at__gt=F("traced_at"))
    )
    if not Report.objects.filter(Q() if changed or findings else is_due).exists():
        return
    supply = Supply(Report.objects.all())
    since = min((at for id_, at in changed.items() if id_ in supply.asset_ids), default=horizon)
    differences = review_due_times(supply, min(since, horizon), horizon)
    group(differences, now)
    trace(supply, changed, [*findings, *differences.changed], horizon)

    delays = Impairment.objects.counted().filter(ended_at=None, signal=Signal.TIMELINESS)
    causes: dict[int, list[Finding]] = {report_id: [] for report_id in supply.reports}
    for delay in delays.select_related("finding"):
        causes[delay.report_id].append(delay.finding)
    news = {finding.id for finding in (*findings, *differences.changed)}
    for report_id, report in supply.reports.items():
        own = causes[report_id]
        # Estimating is most of the work, and a backlog has many rounds in each period.
        is_recent = report.traced_at and _period_of(report.traced_at) == _period_of(horizon)
        if not (own and is_recent and news.isdisjoint(finding.id for finding in own)):
            report.estimated_at = _estimate(supply, report_id, own, horizon)
        report.dataset_ids, report.traced_at = sorted(supply.datasets[report_id]), horizon
    rows = [
        {"asset_id": r.asset_id} | {n: getattr(r, n) for n in KEPT_UP}
        for r in supply.reports.values()
    ]
    sql.execute(SAVE, rows=sql.as_json(rows))


def _period_of(moment: datetime) -> float:
    return moment.timestamp() // REVIEWED_EVERY.total_seconds()


def _estimate(
    supply: Supply, report_id: int, causes: list[Finding], now: datetime
) -> datetime | None:
    """Only once the jobs that hold it up are running: nobody can tell when a fix will come."""
    if not causes:
        return None
    needed_since: dict[int, datetime] = {}
    for finding in sorted(causes, key=lambda each: each.ended_at or now):
        below = supply.below(finding.dataset_id or 0)
        needed_since |= dict.fromkeys(below, finding.ended_at or now)
    due_at = supply.reports[report_id].due_at

    def is_pending(stored: Stored) -> bool:
        if due_at and due_at <= now and is_awaited(supply, report_id, due_at, stored):
            return True
        return stored.loaded_at < needed_since.get(stored.asset_id, stored.loaded_at)

    finish = finish_of(supply, report_id, is_pending, now)
    if not (finish and finish.is_under_way):
        return None
    return finish.at + timedelta(seconds=-finish.at.timestamp() % ESTIMATED_TO_SECONDS)
