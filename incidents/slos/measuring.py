"""How each objective stands in its window."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from catalog import charts, sql
from catalog.wording import counted, duration_in_words
from incidents.detection.budgets import Budget, window_at
from incidents.detection.intervals import Interval, length, within
from incidents.models import Objective, Report, Signal
from incidents.slos.records import Records, records_of
from outbox.models import Site

# The last attempt at each piece of work, by the jobs that have lately written these datasets.
OUTCOMES = """
    SELECT DISTINCT ON (coalesce(run.execution, run.id)) run.happened_at, run.state = 'failed'
    FROM (
        SELECT DISTINCT write.job_id
        FROM catalog_datasetname AS name,
        LATERAL (
            SELECT job_id FROM catalog_access
            WHERE name_id = name.key AND is_output
            ORDER BY happened_at DESC
            LIMIT 200
        ) AS write
        WHERE name.asset_id = ANY(%(ids)s::bigint[])
    ) AS writer
    JOIN catalog_run AS run ON run.job_id = writer.job_id
    WHERE run.happened_at >= %(since)s AND run.happened_at <= %(until)s
        AND run.state IN ('succeeded', 'failed') AND run.is_production
    ORDER BY coalesce(run.execution, run.id), run.happened_at DESC
"""
POINTS = 120


@dataclass(frozen=True)
class Standing:
    objective: Objective
    window: Interval
    until: datetime
    budget: Budget
    faults: list[Interval]
    failures: list[datetime]

    @property
    def is_counted(self) -> bool:
        return self.objective.signal == Signal.JOB_SUCCESS

    def spent_between(self, start: datetime, end: datetime) -> int:
        failed = bisect_left(self.failures, end + timedelta.resolution) - bisect_left(
            self.failures, start
        )
        return failed + _seconds(within(self.faults, start, end))

    def amount(self, units: float) -> str:
        return (
            counted(int(units), "run")
            if self.is_counted
            else duration_in_words(timedelta(seconds=int(units)))
        )

    @property
    def parts(self) -> dict[str, str]:
        budget = self.budget
        counted_apart = {"Unknown": budget.unknown, "Planned maintenance": budget.planned}
        amounts = {"Good": budget.good, "Bad": budget.bad, "Allowed": float(budget.allowed)}
        return {
            label: self.amount(n)
            for label, n in (amounts | ({} if self.is_counted else counted_apart)).items()
        }

    @property
    def burn_down(self) -> dict[str, Any]:
        start, end = self.window
        times = [start + (self.until - start) * step / POINTS for step in range(POINTS + 1)]
        left = [
            round(100 * float(1 - self.budget.share_of(self.spent_between(start, at))), 1)
            for at in times
        ]
        pace = charts.line("An even pace", [start, end], [100, 0], "muted", "dot")
        return charts.figure(pace, charts.line("Budget left", times, left), unit="%")


def standings_of(
    objectives: Sequence[Objective],
    now: datetime,
    at: datetime | None = None,
    known: Records | None = None,
) -> list[Standing]:
    """In the window that holds `at`, or else now. `known` saves reading the records again."""
    zone = ZoneInfo(Site.load().zone)
    windows = [window_at(at or now, objective.window_days, zone) for objective in objectives]
    timed = [objective for objective in objectives if objective.signal != Signal.JOB_SUCCESS]
    if known is None and timed:
        since, signals = min(windows)[0], {objective.signal for objective in timed}
        known = records_of({objective.asset_id for objective in timed}, since, now, signals)
    return [
        _by_runs(objective, window, min(window[1], now))
        if objective.signal == Signal.JOB_SUCCESS
        else _by_time(objective, window, min(window[1], now), known or {})
        for objective, window in zip(objectives, windows, strict=True)
    ]


def _by_time(objective: Objective, window: Interval, until: datetime, records: Records) -> Standing:
    record, (start, end) = records[objective.asset_id, objective.signal], window
    faults = within(record.bad, start, until)
    good, planned = (
        int(length(within(each, start, until)).total_seconds())
        for each in (record.good, record.planned)
    )
    bad = _seconds(faults)
    unknown = max(int((until - start).total_seconds()) - good - bad - planned, 0)
    to_come = int((end - until).total_seconds())
    budget = Budget(objective.target_percent, good, bad, unknown, planned, to_come)
    return Standing(objective, window, until, budget, faults, [])


def _by_runs(objective: Objective, window: Interval, until: datetime) -> Standing:
    report = Report.objects.filter(asset=objective.asset_id).first()
    ids = report.dataset_ids if report else [objective.asset_id]
    outcomes = sql.query(OUTCOMES, ids=ids, since=window[0], until=until)
    failures = sorted(at for at, has_failed in outcomes if has_failed)
    # The rest of the month is taken to have runs at the same rate.
    to_come = int(len(outcomes) * ((window[1] - until) / max(until - window[0], timedelta(days=1))))
    budget = Budget(
        objective.target_percent, len(outcomes) - len(failures), len(failures), to_come=to_come
    )
    return Standing(objective, window, until, budget, [], failures)


def _seconds(faults: list[Interval]) -> int:
    """Rounded up, so that a fault never vanishes."""
    return -(-length(faults) // timedelta(seconds=1))
