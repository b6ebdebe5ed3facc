"""Notes, while judging, what policies may act on. Deciding comes later, and apart."""

from collections.abc import Collection
from datetime import datetime, timedelta

from catalog import sql
from incidents.models import Finding, Mode, Occasion, Policy
from incidents.monitors.unjudged import ToJudge, jobs_since
from incidents.policies.rules import Trigger

# An import comes in several requests, and a fault in one may be mended in the next.
SETTLING_TIME = timedelta(seconds=2)
# A run or a change that is older than this when it arrives is history.
RECENT = timedelta(days=1)

NOTE = """
    INSERT INTO incidents_occasion (key, trigger, subject, noted_at, due_at)
    SELECT key, %(trigger)s, subject, %(now)s, %(due_at)s
    FROM (
        SELECT subject, %(trigger)s || ' ' || subject || turn AS key
        FROM ({}) AS found (subject, turn)
    ) AS keyed
    WHERE NOT EXISTS (SELECT FROM incidents_occasion WHERE key = keyed.key OFFSET 0)
    ON CONFLICT DO NOTHING
"""
FINDINGS = """
    SELECT id::text, '' FROM incidents_finding
    WHERE id = ANY(%(findings)s::bigint[]) AND ended_at IS NULL AND incident_id IS NOT NULL
"""
FOUND_BY = {
    # Spark can send FAIL after COMPLETE, so each ending is an occasion.
    Trigger.RUN_ENDED: """
        SELECT run.id::text, ' ' || run.state
        FROM json_each_text(%(jobs)s::json) AS changed (job_id, since),
        LATERAL (
            SELECT id, state FROM catalog_run
            WHERE job_id = changed.job_id::uuid
                AND happened_at >= greatest(changed.since::timestamptz, %(recent)s)
                AND ended_at IS NOT NULL AND NOT is_echo
                AND (state || '' = 'failed' OR NOT is_step)
                AND (state || '' <> 'succeeded' OR %(sees_successes)s)
            OFFSET 0
        ) AS run
    """,
    Trigger.CHECK_FAILED: f"""
        {FINDINGS} AND kind IN ('check_failed', 'reconciliation') AND severity = 'red'
    """,
    Trigger.DATASET_LATE: f"{FINDINGS} AND kind = 'late'",
    Trigger.SCHEMA_CHANGED: """
        SELECT dataset_id || '/' || activity_id, '' FROM catalog_schemachange
        WHERE changed_at >= %(recent)s AND dataset_id + 0 = ANY(%(assets)s::bigint[])
    """,
    # A replay leaves `changed_at` unset.
    Trigger.INCIDENT_OPENED: """
        SELECT id::text, ' ' || reopenings FROM incidents_incident
        WHERE changed_at IS NOT NULL AND state || '' = 'open'
            AND (detected_at >= %(recent)s OR reopenings > 0)
    """,
}
HAS_WORK = """
    SELECT EXISTS (SELECT FROM incidents_occasion WHERE due_at <= %(now)s)
        OR EXISTS (SELECT FROM incidents_action WHERE due_at <= %(now)s)
        OR EXISTS (SELECT FROM incidents_policy WHERE next_at <= %(now)s)
"""
# An event that is still waiting may tell of the recovery.
CAUGHT_UP_TO = """
    SELECT least(
        %(now)s,
        (SELECT min(received_at) FROM catalog_queuedevent WHERE reason = ''),
        (SELECT min(received_at) FROM catalog_change WHERE NOT is_replay)
    )
"""


def note_occasions(
    changes: Collection[ToJudge],
    asset_ids: Collection[int],
    findings: Collection[Finding],
    now: datetime,
) -> None:
    """One statement for each trigger in use, however many policies there are."""
    active = Policy.objects.exclude(mode=Mode.PAUSED)
    if not (wanted := set(active.values_list("trigger", "sees_successes").distinct())):
        return
    parameters = {
        "jobs": sql.as_json(jobs_since(changes)),
        "assets": sql.as_array(asset_ids),
        "findings": sql.as_array(finding.id for finding in findings if not finding.ended_at),
        "sees_successes": (Trigger.RUN_ENDED, True) in wanted,
        "recent": now - RECENT,
        "due_at": now + SETTLING_TIME,
    }
    for trigger in FOUND_BY.keys() & {trigger for trigger, _ in wanted}:
        statement = NOTE.format(FOUND_BY[Trigger(trigger)])
        sql.execute(statement, trigger=str(trigger), now=now, **parameters)


def has_work(now: datetime) -> bool:
    return bool(sql.query(HAS_WORK, now=now)[0][0])


def caught_up_to(now: datetime) -> datetime:
    moment: datetime = sql.query(CAUGHT_UP_TO, now=now)[0][0]
    return moment


def forget_occasions(now: datetime) -> None:
    """Those too old to be noted again. A finding can stand for longer, so its own is kept."""
    passing = (Trigger.RUN_ENDED, Trigger.SCHEMA_CHANGED, Trigger.SCHEDULE)
    old = Occasion.objects.filter(due_at=None, noted_at__lt=now - 2 * RECENT)
    old.filter(trigger__in=passing).delete()
