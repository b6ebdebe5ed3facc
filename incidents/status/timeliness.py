"""Works out whether a dataset is on time."""

from collections.abc import Collection
from datetime import datetime

from catalog.models import Health
from catalog.wording import duration_in_words
from incidents.detection.freshness import NEVER
from incidents.detection.schedules import FEWEST
from incidents.models import Finding, FindingKind, LessonKind, Outage
from incidents.monitors.datasets import Watch
from incidents.monitors.freshness import Timeline, Wait, stamp
from incidents.status.signals import NOT_MONITORED, Signal, soonest

DELAYS: dict[str, str] = {
    FindingKind.RUN_FAILED: "The last run that should have loaded it failed.",
    FindingKind.LAG: "The job that loads it is lagging behind its source.",
}
DELAYS_BENEATH: dict[str, str] = {
    FindingKind.RUN_FAILED: "The last run that should have loaded one of its inputs failed.",
    FindingKind.LAG: "The job that loads one of its inputs is lagging behind its source.",
}


def delays_beneath(inputs: Collection[tuple[int, int]]) -> dict[int, str]:
    """Why each view that reads a delayed dataset is delayed too."""
    if not inputs:
        return {}
    standing = Finding.objects.filter(
        dataset__id__any={input_id for _, input_id in inputs}, kind__in=DELAYS, ended_at=None
    )
    kinds = {f.dataset_id: f.kind for f in standing.order_by("id") if not f.concerns_quality}
    return {view: DELAYS_BENEATH[kinds[id_]] for view, id_ in sorted(inputs) if id_ in kinds}


def timeliness(
    asset_id: int, watch: Watch, findings: list[Finding], delay_beneath: str | None
) -> tuple[Signal, datetime | None]:
    """The signal, and when the next load will be late."""
    timeline = watch.timelines[asset_id]
    is_learning = len(timeline.arrivals) < FEWEST and asset_id not in watch.beneath
    if is_learning and not (timeline.is_declared or timeline.lessons or findings or delay_beneath):
        return NOT_MONITORED, None  # Most of an import, so it is worth the short cut.
    sources = [timeline]
    if not (timeline.is_declared or timeline.tuning.rest_at(watch.now)):
        sources = [watch.timelines[table] for table in watch.beneath.get(asset_id, [asset_id])]
    judged = [_judge(source, watch.now) for source in sources]
    signal, due_at = min(judged, key=lambda each: Health.values.index(each[0].health))
    valid_until = soonest(
        *(each.valid_until for each, _ in judged), _next_turn(timeline, watch.now)
    )
    if sources[0] is not timeline and signal.reason:
        signal = signal._replace(reason=f"It follows the tables beneath it. {signal.reason}")
    if signal.health not in (Health.RED, Health.YELLOW):
        delays = (DELAYS[f.kind] for f in findings if f.kind in DELAYS and not f.concerns_quality)
        if reason := next(delays, delay_beneath):
            signal = Signal(Health.YELLOW, reason)
    return signal._replace(valid_until=valid_until), due_at


def _next_turn(timeline: Timeline, now: datetime) -> datetime | None:
    """When a pause or an excluded period next starts or ends."""
    edges = (at for each in timeline.tuning.lessons for at in (each.starts_at, each.ends_at))
    return soonest(*(at for at in edges if at and at > now))


def _judge(timeline: Timeline, now: datetime) -> tuple[Signal, datetime | None]:
    if rest := timeline.tuning.rest_at(now):
        if rest.ends_at is None:
            return Signal(Health.UNMONITORED, "It is retired, so no load is expected."), None
        reason = f"Its monitors are paused until {stamp(rest.ends_at)}."
        return Signal(Health.UNKNOWN, reason, rest.ends_at), None
    if not (wait := timeline.wait(len(timeline.arrivals) - 1, now)):
        if timeline.is_declared:
            return Signal(Health.UNKNOWN, "No load has been reported yet."), None
        return NOT_MONITORED, None
    if timeline.is_dormant(wait.due):
        reason = "It is dormant: it had long been silent when it was first seen."
        return Signal(Health.UNKNOWN, reason), None
    turns_at = soonest(*(at for at in wait.due if now < at < NEVER), _next_turn(timeline, now))
    return Signal(
        *_verdict(timeline, wait, now), turns_at
    ), wait.due.at if wait.due.at < NEVER else None


def _verdict(timeline: Timeline, wait: Wait, now: datetime) -> tuple[str, str]:
    if severity := wait.due.severity(now):
        return severity, wait.spans[-1].latest.detail
    if isinstance(wait.excuse, Outage):
        return Health.UNKNOWN, "Headwater was down when a load was due, and may have missed it."
    if wait.excuse and wait.excuse.kind == LessonKind.NORMAL:
        return Health.GREEN, f"{wait.excuse.taught_by} marked this wait as normal."
    if wait.excuse:
        return Health.UNKNOWN, "No load has come since its monitors were resumed."
    if timeline.rule and not timeline.timetable:
        return Health.GREEN, f"Loaded within {duration_in_words(timeline.rule.allowances[0])}."
    return Health.GREEN, f"{timeline.promise()}."
