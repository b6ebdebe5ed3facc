"""Finds each stretch in which a check did not pass."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from catalog.checks.results import Outcome, results_since
from catalog.models import Health, Result
from catalog.wording import counted
from incidents.detection.spans import Observation, Span, streaks
from incidents.monitors.findings import Dismissals, Series

VERDICTS: dict[str, tuple[Health, str]] = {
    Result.FAIL: (Health.RED, "failed"),
    Result.WARN: (Health.YELLOW, "warned"),
    Result.ERROR: (Health.YELLOW, "could not run"),
}


def monitor(
    since: dict[int, datetime], dismissals: Dismissals, now: datetime
) -> dict[Series, Iterable[Span]]:
    observed = defaultdict(list)
    for outcome in results_since(since):
        observed[Series(outcome.asset_id, signature=outcome.signature)].append(_observe(outcome))
    return {key: streaks([*seen, *dismissals.get(key, ())]) for key, seen in observed.items()}


def _observe(outcome: Outcome) -> Observation:
    if outcome.result == Result.PASS:
        return Observation(outcome.checked_at)
    severity, verb = VERDICTS[outcome.result]
    count = outcome.failure_count
    detail = f"{counted(count, 'failing row')}." if count else ""
    summary = f"{outcome.label[:200]} {verb}"
    return Observation(outcome.checked_at, severity.value, outcome.run_id, summary, detail)
