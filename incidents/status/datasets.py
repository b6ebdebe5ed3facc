"""Works out each dataset's two signals from its findings and its evidence."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils.text import capfirst

from catalog import sql
from catalog.checks.doubts import Doubt, check_doubts, source_doubts
from catalog.checks.results import Outcome, latest_results
from catalog.models import Health, Result, Status
from catalog.models.status import worst
from catalog.wording import counted, duration_in_words
from incidents.detection.freshness import Freshness
from incidents.models import Finding, FindingKind, StatusPeriod, Unjudged
from incidents.models.findings import PROMISED_KINDS
from incidents.monitors.datasets import Watch
from incidents.monitors.schemas import STANDS_FOR
from incidents.monitors.stand_ins import inputs_beneath
from incidents.monitors.vanishing import doubts_of_contents, next_look
from incidents.status.signals import NOT_MONITORED, Signal, soonest
from incidents.status.timeliness import delays_beneath, timeliness

# How long a passing check vouches for a dataset: less once new data has come in behind it.
PASS_HOLDS = timedelta(days=8)
PASS_HOLDS_AFTER_A_LOAD = timedelta(days=2)
TOLD_AS_CLAUSES = (
    FindingKind.VOLUME,
    FindingKind.METRIC,
    FindingKind.REJECTED_ROWS,
    FindingKind.SKIPPED_OFFSETS,
    FindingKind.GONE,
)

STORED = """
    SELECT
        asset.id, asset.last_loaded_at, asset.dropped_at, asset.emptied_at,
        status.timeliness, status.quality, status.health,
        status.timeliness_reason, status.quality_reason, status.valid_until,
        status.cadence, status.schedule, status.due_at, status.watched_since,
        status.quarantined_at
    FROM catalog_asset AS asset
    LEFT JOIN LATERAL (
        SELECT * FROM catalog_status WHERE asset_id = asset.id LIMIT 1
    ) AS status ON true
    WHERE asset.id = ANY(%(ids)s::bigint[]) AND asset.merged_into_id IS NULL
"""


class Judged(NamedTuple):
    timeliness: str
    quality: str
    health: str
    timeliness_reason: str
    quality_reason: str
    valid_until: datetime | None
    cadence: timedelta | None = None
    schedule: str = ""
    due_at: datetime | None = None
    watched_since: datetime | None = None
    quarantined_at: datetime | None = None


NO_ROW = Judged(Health.UNMONITORED, Health.UNMONITORED, Health.UNMONITORED, "", "", None)


def write_statuses(asset_ids: Collection[int], watch: Watch) -> None:
    if not asset_ids:
        return
    now, checks = watch.now, latest_results(asset_ids)
    watch.include(asset_ids)
    watch.include({table for view in asset_ids for table in watch.beneath.get(view, ())})
    unseen, unchecked = source_doubts(asset_ids), check_doubts(asset_ids, checks, now)
    standing = defaultdict(list)
    for finding in Finding.objects.filter(dataset__id__any=asset_ids, ended_at=None).order_by(
        "severity", "id"
    ):
        standing[finding.dataset_id].append(finding)

    beneath = inputs_beneath(watch.views.intersection(asset_ids))
    delayed, hollow = delays_beneath(beneath), doubts_of_contents(asset_ids, beneath, now)
    broken = Unjudged.objects.filter(dataset__id__any=asset_ids)
    unjudged = dict(broken.values_list("dataset_id", "reason"))

    statuses = {}
    for row in sql.query(STORED, ids=list(asset_ids)):
        asset_id, loaded_at, dropped_at, emptied_at, *columns = row
        stored = Judged(*columns) if columns[0] else NO_ROW
        timeline, findings = watch.timelines[asset_id], standing.get(asset_id, [])
        on_time, due_at = timeliness(asset_id, watch, findings, delayed.get(asset_id))
        right = quality(checks.get(asset_id, []), loaded_at, timeline.rule, findings, now)
        schedule = timeline.schedule
        if asset_id in unchecked:
            right = _with_doubt(right, unchecked[asset_id])
        if reason := "It was dropped." if dropped_at else unseen.get(asset_id):
            on_time, right = _not_green(on_time, reason), _not_green(right, reason)
        elif asset_id in hollow and right.health in (Health.GREEN, Health.UNMONITORED):
            right = right._replace(health=Health.UNKNOWN, reason=hollow[asset_id])
        is_found = any(finding.kind == FindingKind.GONE for finding in findings)
        look_at = next_look(dropped_at or emptied_at, is_found, now)
        judged = Judged(
            on_time.health,
            right.health,
            worst((on_time.health, right.health)),
            on_time.reason,
            right.reason,
            soonest(on_time.valid_until, right.valid_until, look_at),
            timedelta(seconds=round(schedule.cadence)) if schedule else None,
            schedule.in_words() if schedule else "",
            due_at,
            stored.watched_since or (now if schedule else None),
            soonest(*(f.started_at for f in findings if f.kind == FindingKind.QUARANTINED)),
        )
        if asset_id in unjudged:
            judged = _unknown(judged, unjudged[asset_id])
        statuses[asset_id] = stored, judged
    _store(statuses, now)


def write_unknown(
    asset_ids: Collection[int], reason: str, now: datetime, is_due_no_more: bool
) -> None:
    """For datasets that could not be judged. A deadline left standing would stop the clock."""
    statuses = {}
    for asset_id, _, _, _, *columns in sql.query(STORED, ids=list(asset_ids)):
        stored = Judged(*columns) if columns[0] else NO_ROW
        judged = stored._replace(valid_until=None) if is_due_no_more else stored
        statuses[asset_id] = stored, _unknown(judged, reason)
    _store(statuses, now)


def _unknown(judged: Judged, reason: str) -> Judged:
    """A fault that is already known stays."""
    if judged.timeliness not in (Health.RED, Health.YELLOW):
        judged = judged._replace(timeliness=Health.UNKNOWN, timeliness_reason=reason)
    if judged.quality not in (Health.RED, Health.YELLOW):
        judged = judged._replace(quality=Health.UNKNOWN, quality_reason=reason)
    return judged._replace(health=worst((judged.timeliness, judged.quality)))


def _store(statuses: dict[int, tuple[Judged, Judged]], now: datetime) -> None:
    """Each dataset's status as it was, and as it is."""
    changed = {key: new for key, (old, new) in statuses.items() if new != old}
    sql.upsert(Status, [{"asset_id": key, **new._asdict()} for key, new in changed.items()])
    if turned := {key: new for key, (old, new) in statuses.items() if new[:2] != old[:2]}:
        StatusPeriod.objects.filter(asset__in=turned, ended_at=None).update(ended_at=now)
        periods = [
            {"asset_id": key, "timeliness": s.timeliness, "quality": s.quality, "started_at": now}
            for key, s in turned.items()
        ]
        sql.insert(StatusPeriod, periods)


def _not_green(signal: Signal, reason: str) -> Signal:
    is_green = signal.health == Health.GREEN
    return signal._replace(health=Health.UNKNOWN, reason=reason) if is_green else signal


def _with_doubt(signal: Signal, doubt: Doubt) -> Signal:
    if doubt.reason and signal.health in (Health.GREEN, Health.UNMONITORED):
        return Signal(Health.UNKNOWN, doubt.reason)
    return signal._replace(valid_until=soonest(signal.valid_until, doubt.from_at))


def quality(
    checks: list[Outcome],
    loaded_at: datetime | None,
    rule: Freshness | None,
    findings: list[Finding],
    now: datetime,
) -> Signal:
    if failing := [finding for finding in findings if finding.concerns_quality]:
        more = f", and {len(failing) - 1} more" if len(failing) > 1 else ""
        gravest = failing[0]
        summary = (
            "A test could not run" if gravest.kind == FindingKind.RUN_FAILED else gravest.summary
        )
        if gravest.kind in TOLD_AS_CLAUSES:
            summary = f"{'Its job' if gravest.job_id else 'It'} {summary}"
        elif gravest.kind in PROMISED_KINDS:
            summary = capfirst(summary)
        changes = (f.started_at for f in failing if f.kind == FindingKind.SCHEMA_CHANGED)
        expires_at = soonest(*(changed_at + STANDS_FOR for changed_at in changes))
        return Signal(worst(f.severity for f in failing), f"{summary}{more}.", expires_at)
    if not (passes := [check.checked_at for check in checks if check.result == Result.PASS]):
        return NOT_MONITORED
    holds = max([PASS_HOLDS, *(rule.allowances if rule else ())])
    if loaded_at and loaded_at > max(passes):
        holds = PASS_HOLDS_AFTER_A_LOAD
    if max(passes) + holds <= now:
        return Signal(Health.UNKNOWN, f"No check has run within {duration_in_words(holds)}.")
    recent = counted(sum(passed_at + holds > now for passed_at in passes), "check")
    return Signal(Health.GREEN, f"{recent} passed lately.", max(passes) + holds)
