"""Works out each dataset's two signals from its findings and its evidence."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from catalog import sql
from catalog.checks.results import Outcome, latest_results
from catalog.models import Health, Result, Status
from catalog.models.status import worst
from catalog.wording import counted, duration_in_words
from incidents.detection.freshness import Freshness
from incidents.models import Finding, FindingKind, StatusPeriod
from incidents.monitors.freshness import broken_rule, rules_of
from incidents.monitors.stand_ins import stalest_inputs

# How long a passing check vouches for a dataset: less once new data has come in behind it.
PASS_HOLDS = timedelta(days=8)
PASS_HOLDS_AFTER_A_LOAD = timedelta(days=2)

STORED = """
    SELECT
        asset.id, asset.last_loaded_at, asset.dropped_at,
        status.timeliness, status.quality, status.health,
        status.timeliness_reason, status.quality_reason, status.valid_until
    FROM catalog_asset AS asset
    LEFT JOIN LATERAL (
        SELECT * FROM catalog_status WHERE asset_id = asset.id LIMIT 1
    ) AS status ON true
    WHERE asset.id = ANY(%(ids)s::bigint[]) AND asset.merged_into_id IS NULL
"""


class Signal(NamedTuple):
    health: str
    reason: str = ""
    valid_until: datetime | None = None


class Judged(NamedTuple):
    timeliness: str
    quality: str
    health: str
    timeliness_reason: str
    quality_reason: str
    valid_until: datetime | None


NOT_MONITORED = Signal(Health.UNMONITORED)
NO_ROW = Judged(Health.UNMONITORED, Health.UNMONITORED, Health.UNMONITORED, "", "", None)


def write_statuses(asset_ids: Collection[int], now: datetime) -> None:
    if not asset_ids:
        return
    rules, checks = rules_of(asset_ids), latest_results(asset_ids)
    stalest = stalest_inputs(rules)
    standing = defaultdict(list)
    for finding in Finding.objects.filter(dataset__in=asset_ids, ended_at=None).order_by(
        "severity", "id"
    ):
        standing[finding.dataset_id].append(finding)

    rows, turned = [], {}
    for asset_id, loaded_at, dropped_at, *columns in sql.query(STORED, ids=list(asset_ids)):
        stored = Judged(*columns) if columns[0] else NO_ROW
        rule, findings = rules.get(asset_id), standing.get(asset_id, [])
        _, fresh_at = stalest.get(asset_id, (None, loaded_at))
        on_time = timeliness(fresh_at, rule, findings, now)
        right = quality(checks.get(asset_id, []), loaded_at, rule, findings, now)
        if dropped_at:
            on_time, right = _not_green(on_time), _not_green(right)
        judged = Judged(
            on_time.health,
            right.health,
            worst((on_time.health, right.health)),
            on_time.reason,
            right.reason,
            min(filter(None, (on_time.valid_until, right.valid_until)), default=None),
        )
        if judged != stored:
            rows.append({"asset_id": asset_id, **judged._asdict()})
        if judged[:2] != stored[:2]:
            turned[asset_id] = judged
    sql.upsert(Status, rows)
    if turned:
        StatusPeriod.objects.filter(asset__in=turned, ended_at=None).update(ended_at=now)
        periods = [
            {"asset_id": key, "timeliness": s.timeliness, "quality": s.quality, "started_at": now}
            for key, s in turned.items()
        ]
        sql.insert(StatusPeriod, periods)


def _not_green(signal: Signal) -> Signal:
    is_green = signal.health == Health.GREEN
    return signal._replace(health=Health.UNKNOWN, reason="It was dropped.") if is_green else signal


def timeliness(
    loaded_at: datetime | None, rule: Freshness | None, findings: list[Finding], now: datetime
) -> Signal:
    deadline = rule.next_deadline(loaded_at, now) if rule and loaded_at else None
    if rule and loaded_at and (severity := rule.severity(now - loaded_at)):
        return Signal(severity, broken_rule(rule, severity), deadline)
    if any(f.kind == FindingKind.RUN_FAILED and not f.concerns_quality for f in findings):
        return Signal(Health.YELLOW, "The last run that should have loaded it failed.", deadline)
    if rule and loaded_at:
        allowance = rule.allowances[0]
        return Signal(Health.GREEN, f"Loaded within {duration_in_words(allowance)}.", deadline)
    return Signal(Health.UNKNOWN, "No load has been reported yet.") if rule else NOT_MONITORED


def quality(
    checks: list[Outcome],
    loaded_at: datetime | None,
    rule: Freshness | None,
    findings: list[Finding],
    now: datetime,
) -> Signal:
    if failing := [finding for finding in findings if finding.concerns_quality]:
        more = f", and {len(failing) - 1} more" if len(failing) > 1 else ""
        summary = "A test could not run" if failing[0].job_id else failing[0].summary
        return Signal(worst(f.severity for f in failing), f"{summary}{more}.")
    if not (passes := [check.checked_at for check in checks if check.result == Result.PASS]):
        return NOT_MONITORED
    holds = max([PASS_HOLDS, *(rule.allowances if rule else ())])
    if loaded_at and loaded_at > max(passes):
        holds = PASS_HOLDS_AFTER_A_LOAD
    if max(passes) + holds <= now:
        return Signal(Health.UNKNOWN, f"No check has run within {duration_in_words(holds)}.")
    recent = counted(sum(passed_at + holds > now for passed_at in passes), "check")
    return Signal(Health.GREEN, f"{recent} passed lately.", max(passes) + holds)
