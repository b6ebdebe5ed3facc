"""Decides whether an open incident is worth a page, a ticket, or only a look some time."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from catalog.models import Health
from catalog.wording import duration_in_words
from incidents.alerts import retries
from incidents.alerts.audience import Affected
from incidents.models import Finding, Incident, Level, Route
from incidents.models import FindingKind as Kind
from incidents.policies.mending import Mending

LONG_STANDING = timedelta(days=7)
# No event tells that its retry was refused, cancelled or switched off.
WHILE_A_POLICY_RETRIES = timedelta(seconds=15)
# One thing measured twice is no second signal: a slow run is late, and a small load is quick.
SIGNALS: dict[str, str] = {
    **dict.fromkeys((Kind.LATE, Kind.RUN_SLOW, Kind.RUN_STUCK, Kind.LAG), "time"),
    **dict.fromkeys((Kind.VOLUME, Kind.METRIC), "amount"),
}


class Decision(NamedTuple):
    level: Level
    reason: str
    review_at: datetime | None = None


def decide(
    incident: Incident,
    findings: list[Finding],
    route: Route | None,
    affected: Callable[[], Affected],
    now: datetime,
) -> Decision:
    """`affected` walks the lineage, so it is asked only when the answer matters."""
    if incident.chosen_severity == Health.YELLOW:
        return Decision(Level.REVIEW, "A person marked it as a warning.")
    if incident.chosen_severity == Health.RED:
        return Decision(Level.PAGE, "A person marked it as critical.")
    standing = [finding for finding in findings if finding.ended_at is None]
    firm = [f for f in standing if f.severity == Health.RED and not f.is_learned]
    if firm and all(finding.kind == Kind.QUARANTINED for finding in firm):
        return Decision(Level.TICKET, "It was put in quarantine on purpose.")
    if firm:
        return _wait_for_retries(incident, firm, affected, now) or _by_reach(
            firm, affected(), now, "It"
        )
    if not (learned := [f for f in standing if f.is_learned and f.kind != Kind.SUCCESS_RATE]):
        return Decision(Level.REVIEW, "It is only a warning.")
    if route and route.pages_on_learned:
        return _by_reach(
            learned, affected(), now, "Its owner asks to hear of learned findings, and it"
        )
    if len(_signals(findings)) > 1:
        return _by_reach(learned, affected(), now, "Two signals agree, and it")
    if all(finding.kind == Kind.GONE for finding in learned):
        return Decision(Level.TICKET, "Some tables are emptied on purpose, so it pages nobody.")
    if any(finding.severity == Health.RED for finding in learned) or affected().matters:
        return Decision(Level.TICKET, "A learned monitor found it, and that alone pages nobody.")
    return Decision(Level.REVIEW, "A learned monitor warns of it, and it reaches nobody.")


def _wait_for_retries(
    incident: Incident, firm: list[Finding], affected: Callable[[], Affected], now: datetime
) -> Decision | None:
    who, pause = "Its orchestrator", retries.LOOK_AGAIN
    mending = cache(lambda: Mending(incident, firm, now))
    for finding in {finding.run_id: finding for finding in firm}.values():
        if run := retries.retried_run(finding, now):
            expected_at = run.happened_at + retries.USUAL_DELAY
        elif retry := mending().retry_of(finding):
            run, expected_at = retry
            who, pause = "A policy", WHILE_A_POLICY_RETRIES
        else:
            return None
        if retries.is_deadline_at_risk(run, expected_at, affected().asset_ids, now):
            return None
    reason = f"{who} will try again, and no deadline is at risk."
    return Decision(Level.REVIEW, reason, now + pause)


def _signals(findings: list[Finding]) -> set[str]:
    # A failure that was mended supports nothing.
    counted = [f for f in findings if f.ended_at is None or f.kind != Kind.RUN_FAILED]
    signals = {SIGNALS.get(f.kind, f.kind) if f.is_learned else f.kind for f in counted}
    # More rows take longer, and delay what waits for them.
    is_surge = any(f.kind == Kind.VOLUME and (f.observed or 0) > (f.expected or 0) for f in counted)
    return signals - {"time"} if is_surge else signals


def _by_reach(pressing: list[Finding], affected: Affected, now: datetime, it: str) -> Decision:
    if now - max(finding.started_at for finding in pressing) >= LONG_STANDING:
        return Decision(Level.TICKET, f"It has stood for over {duration_in_words(LONG_STANDING)}.")
    if not affected.matters:
        return Decision(Level.TICKET, "It reaches no report, consumer or critical dataset.")
    what = (
        "report" if affected.reports else "consumer" if affected.consumers else "critical dataset"
    )
    return Decision(Level.PAGE, f"{it} reaches a {what}.")
