"""Finds each stretch in which a check did not pass."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from catalog.checks.results import Outcome, results_since
from catalog.models import DatasetName, Health, Measurement, Result
from catalog.wording import counted
from incidents.detection.spans import Observation, Span, streaks
from incidents.models import FindingKind
from incidents.monitors.findings import Dismissals, Series
from incidents.monitors.tracks import amount

KINDS = (FindingKind.CHECK_FAILED, FindingKind.RECONCILIATION)
VERDICTS: dict[str, tuple[Health, str]] = {
    Result.FAIL: (Health.RED, "failed"),
    Result.WARN: (Health.YELLOW, "warned"),
    Result.ERROR: (Health.YELLOW, "could not run"),
}


def monitor(
    since: dict[int, datetime], dismissals: Dismissals, now: datetime
) -> dict[Series, Iterable[Span]]:
    observed = defaultdict(list)
    verdicts: dict[Series, Observation] = {}
    for outcome in results_since(since):
        series, seen = Series(outcome.asset_id, signature=outcome.signature), _observe(outcome)
        if outcome.result != Result.ERROR:
            verdicts[series] = seen
        elif _stands(verdicts.get(series), dismissals.get(series, ())):
            continue  # A check that cannot run does not soften its last failure.
        observed[series].append(seen)
    return {key: streaks([*seen, *dismissals.get(key, ())]) for key, seen in observed.items()}


def _stands(verdict: Observation | None, dismissals: Iterable[Observation]) -> bool:
    return bool(verdict and verdict.severity and all(each.at < verdict.at for each in dismissals))


def _observe(outcome: Outcome) -> Observation:
    if outcome.result == Result.PASS:
        return Observation(outcome.checked_at)
    severity, verb = VERDICTS[outcome.result]
    count = outcome.failure_count
    detail = f"{counted(count, 'failing row')}." if count else ""
    summary = f"{outcome.label[:200]} {verb}"
    seen = Observation(outcome.checked_at, severity.value, outcome.run_id, summary, detail)
    return _with_totals(seen, outcome) if outcome.kind == FindingKind.RECONCILIATION else seen


def _with_totals(seen: Observation, outcome: Outcome) -> Observation:
    seen = replace(seen, kind=FindingKind.RECONCILIATION)
    compared = Measurement.objects.filter(
        job__runs=UUID(outcome.run_id) if outcome.run_id else None,
        measured_at=outcome.checked_at,
        kind=outcome.kind,
        label=outcome.title,
        name_id__in=DatasetName.objects.filter(asset=outcome.asset_id).values("key"),
    ).first()
    if not compared or compared.basis is None:
        return seen
    actual, expected = compared.value, compared.basis
    apart = f"{amount(abs(actual - expected), '')} {'short' if actual < expected else 'over'}"
    detail = f"Expected {expected:,.10g} and found {actual:,.10g}: {apart}."
    return replace(seen, detail=detail, observed=actual, expected=expected)
