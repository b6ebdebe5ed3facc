"""Which kind of fault can lead to which."""

import re
from datetime import datetime, timedelta

from catalog.models import Health, Result
from incidents.models import Finding
from incidents.models import FindingKind as Kind
from incidents.monitors import checks

# How far apart the faults of one pipeline run can be seen.
ONE_PIPELINE_RUN = timedelta(hours=1)
# How long after its usual time a load may be called late.
LATEST_DEADLINE = timedelta(hours=4)
# With no load to go by, how long a fault can take to show downstream. Some jobs run daily.
LONGEST_PERIOD = timedelta(hours=26)
# A fault that comes back this soon after it ended reopens its incident.
FLAPPING = timedelta(hours=2)

WAITING = {Kind.LATE, Kind.RUN_STUCK, Kind.LAG, Kind.AT_RISK, Kind.OVERDUE}
HOLD_UPS = {*WAITING, Kind.RUN_FAILED, Kind.RUN_SLOW}
BAD_DATA = {
    *(Kind.RUN_FAST, Kind.REJECTED_ROWS, Kind.RECONCILIATION, Kind.SCHEMA_CHANGED),
    *(Kind.VOLUME, Kind.CHECK_FAILED, Kind.METRIC, Kind.SKIPPED_OFFSETS),
    *(Kind.CONTRACT_BROKEN, Kind.QUARANTINED, Kind.GONE),
}
# The jobs that read it break, or are stopped by the gate.
GATED = {Kind.SCHEMA_CHANGED, Kind.CONTRACT_BROKEN, Kind.QUARANTINED, Kind.GONE}
# A job that runs by the clock loads too little while its input is held up, and then too much.
AMOUNTS = {Kind.VOLUME, Kind.METRIC, Kind.RECONCILIATION, Kind.RUN_FAST, Kind.RUN_SLOW}
# At one instant, the one nearer to what the job did is the senior.
NEAREST_FIRST: list[str] = [Kind.RUN_FAILED, Kind.SKIPPED_OFFSETS, Kind.SCHEMA_CHANGED, Kind.VOLUME]


def seniority(finding: Finding) -> tuple[datetime, int, int]:
    is_listed = finding.kind in NEAREST_FIRST
    rank = NEAREST_FIRST.index(finding.kind) if is_listed else len(NEAREST_FIRST)
    return finding.started_at, rank, finding.id


def is_unrun_check(finding: Finding) -> bool:
    _, could_not_run = checks.VERDICTS[Result.ERROR]
    return finding.kind in checks.KINDS and finding.summary.endswith(could_not_run)


def are_one_fault(elder: Finding, other: Finding) -> bool:
    """Of two findings about the same dataset or the same run."""
    kinds = {elder.kind, other.kind}
    if Kind.SUCCESS_RATE in kinds:
        return False  # It lasts for weeks, and would swallow each new failure.
    is_same_run = elder.run_id is not None and elder.run_id == other.run_id
    if elder.dataset_id != other.dataset_id:
        return is_same_run and Kind.CHECK_FAILED not in kinds  # A run may test unrelated tables.
    if is_same_run:
        return True
    if _says_nothing_of(elder, other):
        return False
    if kinds <= HOLD_UPS | {Kind.GONE}:
        return overlap(elder, other)
    if kinds <= BAD_DATA | AMOUNTS:
        return abs(elder.started_at - other.started_at) <= ONE_PIPELINE_RUN
    if elder.kind == Kind.VOLUME and other.kind == Kind.LATE:
        return elder.observed == 0 and overlap(elder, other)  # An empty load renews nothing.
    is_catching_up = elder.kind in HOLD_UPS and other.kind in {*AMOUNTS, Kind.SKIPPED_OFFSETS}
    return is_catching_up and _stood_at(elder, other.started_at - ONE_PIPELINE_RUN)


def can_spread(cause: Finding, effect: Finding, unseen_since: datetime) -> bool:
    """Whether a fault upstream explains this one.

    `unseen_since` is when its dataset last passed on data with no ill effect: a fault from before
    that has been through the pipeline, and did no harm.
    """
    if cause.started_at < unseen_since - ONE_PIPELINE_RUN / 2 or not _stood_at(cause, unseen_since):
        return False
    if _says_nothing_of(cause, effect):
        return False
    # A failing check stops the steps after it; a warning does not.
    is_stopped = (
        cause.kind in (Kind.CHECK_FAILED, Kind.QUARANTINED) and cause.severity == Health.RED
    )
    is_empty = cause.kind == Kind.GONE or (cause.kind == Kind.VOLUME and cause.observed == 0)
    is_held_up = cause.kind in HOLD_UPS or is_stopped
    if effect.kind in WAITING:
        return (is_held_up or is_empty) and overlap(cause, effect) and _lingers(cause, effect)
    if effect.kind == Kind.GONE:
        # A build drops the views on a table, and then fails short of them.
        is_close = abs(effect.started_at - cause.started_at) <= ONE_PIPELINE_RUN
        return is_close and (is_held_up or is_empty)
    if effect.kind == Kind.RUN_FAILED:
        is_close = timedelta(0) <= effect.started_at - cause.started_at <= ONE_PIPELINE_RUN
        is_breakage = cause.kind == Kind.RUN_FAILED or is_stopped or is_empty
        is_plain = cause.kind in GATED or _is_named(cause, effect)
        # A job that runs by the clock fails on a missing input, often before that is called late.
        is_missing = (
            cause.kind == Kind.LATE
            and cause.began_at <= unseen_since
            and cause.started_at <= effect.started_at + LATEST_DEADLINE
            and _stood_at(cause, effect.started_at)
        )
        is_earlier = cause.began_at <= effect.started_at or _is_seen_late(cause, effect)
        return (is_breakage and is_close) or (is_plain and is_earlier) or is_missing
    # Checks often run together, after the whole build and in any order.
    lead = LONGEST_PERIOD if is_dated_by_its_rows(effect) else ONE_PIPELINE_RUN
    came_first = cause.began_at <= effect.started_at + lead
    if effect.kind in AMOUNTS and cause.kind in HOLD_UPS:
        return cause.began_at <= effect.started_at and _lingers(cause, effect)
    return came_first and cause.kind in BAD_DATA and effect.kind in BAD_DATA | AMOUNTS


def is_dated_by_its_rows(finding: Finding) -> bool:
    """A sampled metric goes wrong at the hour of its rows, before the load that brings them."""
    return finding.kind == Kind.METRIC and finding.job_id is None


def comes_back(earlier: Finding, finding: Finding) -> bool:
    same = ("kind", "dataset_id", "subject", "signature")
    return (
        all(getattr(earlier, name) == getattr(finding, name) for name in same)
        and earlier.ended_at is not None
        and earlier.dismissed_at is None
        and timedelta(0) <= finding.started_at - earlier.ended_at <= FLAPPING
    )


def overlap(cause: Finding, effect: Finding) -> bool:
    """Lateness begins at the last load, so a fault mended since then can still be its cause."""
    had_begun = cause.began_at <= effect.started_at
    was_seen = effect.ended_at is None or cause.started_at <= effect.ended_at
    return had_begun and was_seen and _stood_at(cause, effect.began_at)


def _says_nothing_of(cause: Finding, effect: Finding) -> bool:
    """A check that a scan could not run explains no fault in the data."""
    return is_unrun_check(cause) and cause.run_id is None and not is_unrun_check(effect)


def _stood_at(finding: Finding, moment: datetime) -> bool:
    return finding.ended_at is None or finding.ended_at > moment


def _lingers(cause: Finding, effect: Finding) -> bool:
    """A failure that a retry mended in minutes does not explain what goes wrong hours later."""
    if cause.ended_at is None:
        return True
    lasted = cause.ended_at - cause.started_at
    return effect.started_at - cause.ended_at <= max(3 * lasted, ONE_PIPELINE_RUN)


def _is_named(cause: Finding, effect: Finding) -> bool:
    """As by a sensor that timed out, or a query on a table that is not there."""
    leaf = cause.dataset.leaf if cause.dataset else ""
    return len(leaf) > 3 and leaf in effect.detail.casefold()


def _is_seen_late(change: Finding, failure: Finding) -> bool:
    """A scan finds a changed column only after a query has failed on it."""
    is_scanned = change.kind == Kind.SCHEMA_CHANGED and change.run_id is None
    if not (is_scanned and _stood_at(failure, change.started_at)):
        return False
    column = re.escape(change.summary.partition(" ")[0])
    return re.search(rf"(?<!\w){column}(?!\w)", failure.detail, re.IGNORECASE) is not None
