"""Looks at running runs when due: marks the silent ones lost, and finds the overlong ones."""

from datetime import datetime

from catalog import sql
from catalog.isolating import isolate
from incidents.detection.silence import lost_after
from incidents.monitors.jobs import stuck_times

RUNS_A_ROUND = 5_000

# Rows that the apply step is writing are skipped: they have just heard from their run.
DUE = """
    SELECT id, job_id, heard_at, CASE
        WHEN is_stream THEN ARRAY(
            SELECT lead(happened_at) OVER (ORDER BY happened_at) - happened_at
            FROM (
                SELECT happened_at FROM catalog_heartbeat
                WHERE run_id = run.id ORDER BY happened_at DESC LIMIT 50
            ) AS recent
        )
        ELSE ARRAY(
            SELECT CASE state WHEN 'succeeded' THEN ended_at - started_at END
            FROM catalog_run WHERE job_id = run.job_id ORDER BY happened_at DESC LIMIT 100
        )
    END
    FROM catalog_run AS run
    WHERE state = 'running' AND NOT is_lost AND review_at <= %(now)s
    LIMIT %(limit)s
    FOR UPDATE OF run SKIP LOCKED
"""
MARK = """
    UPDATE catalog_run AS run
    SET review_at = due.review_at, is_lost = due.lost_at <= %(now)s
    FROM unnest(%(ids)s::uuid[], %(lost)s::timestamptz[], %(review)s::timestamptz[])
        AS due (id, lost_at, review_at)
    WHERE run.id = due.id
"""


def review_running(now: datetime) -> dict[str, datetime]:
    """Returns the jobs with a run that has gone on for too long, and since when.

    Any later event of a run clears its mark, and has it looked at again.
    """
    if not (due := sql.query(DUE, now=now, limit=RUNS_A_ROUND)):
        return {}
    stuck_at: dict[str, datetime] = {}
    job_ids = list({job_id for _, job_id, *_ in due})
    broken = isolate(job_ids, lambda some: stuck_at.update(stuck_times(some, now)))
    # Judging a job that broke here breaks in the same way, and sets it aside.
    lost, review, overlong = [], [], {job_id: now for job_id, _ in broken}
    for run_id, job_id, heard_at, usual in due:
        lost_at = heard_at + lost_after([span for span in usual if span is not None])
        too_long_at = stuck_at.get(run_id)
        if too_long_at and too_long_at <= now:
            overlong[job_id] = min(overlong.get(job_id, too_long_at), too_long_at)
        is_ahead = too_long_at is not None and too_long_at > now
        # A run is not lost while it may still be within the time that it is allowed.
        lost.append(max(lost_at, too_long_at) if too_long_at else lost_at)
        review.append(too_long_at if is_ahead else lost_at)
    sql.execute(MARK, ids=[run_id for run_id, *_ in due], lost=lost, review=review, now=now)
    return overlong
