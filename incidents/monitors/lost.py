"""Marks the runs that have gone silent without ending. Any later event of a run clears the mark."""

from datetime import datetime

from catalog import sql
from incidents.detection.silence import lost_after

RUNS_A_ROUND = 5_000

# Rows that the apply step is writing are skipped: they have just heard from their run.
DUE = """
    SELECT id, heard_at, CASE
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
    SET review_at = due.lost_at, is_lost = due.lost_at <= %(now)s
    FROM unnest(%(ids)s::uuid[], %(times)s::timestamptz[]) AS due (id, lost_at)
    WHERE run.id = due.id
"""


def mark_lost_runs(now: datetime) -> None:
    lost_at = {
        run_id: heard_at + lost_after([span for span in usual if span is not None])
        for run_id, heard_at, usual in sql.query(DUE, now=now, limit=RUNS_A_ROUND)
    }
    if lost_at:
        sql.execute(MARK, ids=list(lost_at), times=list(lost_at.values()), now=now)
