"""Finds when a report missed its due time, and warns while it is about to."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import zip_longest

from catalog.models import Health
from catalog.wording import duration_in_words
from incidents.detection.freshness import NEVER, Timetable
from incidents.detection.intervals import union
from incidents.detection.series import moment
from incidents.detection.spans import Observation, Span
from incidents.models import Finding, FindingKind, Report
from incidents.monitors.findings import Differences, Dismissals, Series, reconcile
from incidents.monitors.histories import load_histories
from incidents.monitors.timetables import parse_by
from incidents.status.finishing import Stored, finish_of
from incidents.status.supply import Supply
from outbox.models import Site

KINDS = (FindingKind.OVERDUE, FindingKind.AT_RISK)
# No pipeline is expected to take longer, and a weekly input is not waited for.
WATCHED_FOR, AT_LEAST_DAILY = timedelta(hours=12), timedelta(hours=30)


def review_due_times(supply: Supply, since: datetime, now: datetime) -> Differences:
    """Also notes each report's next due time, for the caller to save."""

    def monitor(
        windows: dict[int, datetime], dismissals: Dismissals, _: datetime
    ) -> dict[Series, Iterable[Span]]:
        found: dict[Series, Iterable[Span]] = {}
        for report in (supply.reports[report_id] for report_id in windows):
            report.due_at = None
            if report.due:
                for signature, find in (("", _missed), ("at risk", _at_risk)):
                    series = Series(report.asset_id, signature=signature)
                    spans = find(supply, report, windows[report.asset_id], now)
                    found[series] = [_cut(span, dismissals.get(series, [])) for span in spans]
        return found

    standing = Finding.objects.filter(kind__in=KINDS, ended_at=None).values_list(
        "dataset", flat=True
    )
    timed = {id_ for id_, report in supply.reports.items() if report.due or report.due_at}
    return reconcile(KINDS, monitor, dict.fromkeys(timed | {*standing}, since), now)


def _missed(supply: Supply, report: Report, since: datetime, now: datetime) -> list[Span]:
    cron, zone = parse_by(report.due)
    timetable = Timetable(cron, zone or Site.load().zone, timedelta(0), is_deadline=True)
    tables = supply.tables[report.asset_id]
    waits = []
    for loads in load_histories(dict.fromkeys(tables, since)).values() if tables else ():
        first = max(int(loads.arrivals.searchsorted(since.timestamp())) - 2, 0)
        times = [moment(at) for at in loads.arrivals[first:]]
        waits += [
            (timetable.due(at).at, next_at or NEVER)
            for at, next_at in zip_longest(times, times[1:])
        ]
    report.due_at = min((due_at for due_at, next_at in waits if next_at == NEVER), default=None)
    detail = f"It is due by {report.due.removeprefix('by ')}."
    seen = Observation(now, Health.RED, summary="missed its due time", detail=detail)
    # A load that lands on the due time is in time, and a new due time judges no earlier miss.
    missed = union(
        (due_at, next_at)
        for due_at, next_at in waits
        if due_at <= now and next_at > max(due_at, report.due_since or due_at)
    )
    return [Span(at - WATCHED_FOR, at, None if end == NEVER else end, seen) for at, end in missed]


def _at_risk(supply: Supply, report: Report, since: datetime, now: datetime) -> list[Span]:
    """A warning is a forecast, so it cannot be worked out again: those that were given stay."""
    given = Finding.objects.filter(kind=FindingKind.AT_RISK, dataset=report.asset_id)
    due_at, spans, is_warned = report.due_at, [], False
    for warning in given.exclude(ended_at__lt=min(since, now - WATCHED_FOR)).order_by("started_at"):
        # One for each due time. It stands until the report is built or overdue, so it cannot flap.
        is_warned = bool(due_at and now < due_at <= warning.started_at + WATCHED_FOR)
        ended_at = warning.ended_at or (None if is_warned else now)
        spans.append(_span(warning.started_at, ended_at, warning.detail))
    is_near = due_at and timedelta(0) < due_at - now <= WATCHED_FOR
    if due_at and is_near and not is_warned and (detail := _risk(supply, report, due_at, now)):
        spans.append(_span(now, None, detail))
    return spans


def _cut(span: Span, dismissals: list[Observation]) -> Span:
    ends = [each.at for each in dismissals if span.started_at <= each.at < (span.ended_at or NEVER)]
    return replace(span, ended_at=min(ends)) if ends else span


def is_awaited(supply: Supply, report_id: int, due_at: datetime, stored: Stored) -> bool:
    if stored.loaded_at >= due_at - WATCHED_FOR:
        return False
    if stored.asset_id in supply.tables[report_id]:
        return True
    # An input that is loaded the afternoon before has done its part.
    is_ready = stored.loaded_at > max(supply.built_at[report_id], due_at - timedelta(days=1))
    return not is_ready and stored.last_gap is not None and stored.last_gap <= AT_LEAST_DAILY


def _risk(supply: Supply, report: Report, due_at: datetime, now: datetime) -> str:
    is_pending = partial(is_awaited, supply, report.asset_id, due_at)
    finish = finish_of(supply, report.asset_id, is_pending, now)
    if not finish or finish.at <= due_at:
        return ""
    state = "is still running" if finish.first.running_since else "has yet to run"
    return (
        f"{finish.first.job or 'A load'} {state}. The jobs still to run usually take "
        f"{duration_in_words(finish.at - now)}, and it is due in {duration_in_words(due_at - now)}."
    )


def _span(started_at: datetime, ended_at: datetime | None, detail: str) -> Span:
    summary = "is about to miss its due time"
    seen = Observation(started_at, Health.RED, None, summary, detail, FindingKind.AT_RISK)
    return Span(started_at - WATCHED_FOR, started_at, ended_at, seen)
