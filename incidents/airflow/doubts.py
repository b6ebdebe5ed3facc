"""Airflow reports a skipped task as a success, so each success is in doubt for a while."""

from collections.abc import Collection
from datetime import datetime, timedelta

from catalog import sql
from catalog.models import Run, State
from catalog.parsing.facts import value_of
from catalog.runs.dags import dag_of
from incidents.models import Doubt
from incidents.monitors.unjudged import ToJudge, jobs_since

# What follows a skipped task is mostly skipped too, so its DAG's run ends soon.
LONGEST_DOUBT = timedelta(minutes=2)
LONGEST_SILENCE = timedelta(hours=1)  # Of an Airflow that is asked, before a success is believed.
ASKED_FOR = timedelta(days=1)

NOTE = """
    INSERT INTO incidents_doubt (run_id, due_at)
    SELECT run.id, %(now)s
    FROM json_each_text(%(jobs)s::json) AS changed (job_id, since),
    LATERAL (
        SELECT FROM catalog_job JOIN incidents_airflow USING (namespace)
        WHERE key = changed.job_id::uuid
        OFFSET 0
    ) AS connected,
    LATERAL (
        SELECT id FROM catalog_run
        WHERE job_id = changed.job_id::uuid
            AND happened_at >= greatest(changed.since::timestamptz, %(oldest)s)
            AND state || '' = 'succeeded' AND execution IS NOT NULL AND NOT is_step
        OFFSET 0
    ) AS run
    WHERE EXISTS (SELECT FROM incidents_airflow)
    ON CONFLICT DO NOTHING
"""


def note_doubts(changes: Collection[ToJudge], now: datetime) -> None:
    """Of the successes that a connected Airflow can be asked about."""
    if jobs := jobs_since(changes):
        sql.execute(NOTE, jobs=sql.as_json(jobs), oldest=now - ASKED_FOR, now=now)


def may_have_skipped(run: Run, now: datetime) -> bool:
    """Whether a success is new, and Airflow may yet say that it was none."""
    dag = dag_of(run.activity) if now - run.happened_at < LONGEST_DOUBT else None
    is_running = dag is not None and Run.objects.filter(id=dag, state=State.RUNNING).exists()
    return is_running or is_unanswered(run, now)


def is_unanswered(run: Run, now: datetime) -> bool:
    is_asked = Doubt.objects.filter(run_id=run.id)
    return now - run.happened_at < LONGEST_SILENCE and is_asked.exists() and is_untold(run)


def is_untold(run: Run) -> bool:
    """Whether it is a task whose DAG has not told how it ended."""
    attempt = value_of(run.activity.details.attempt)
    if not (attempt and attempt.task):
        return False
    # The end of a DAG's run gives one state for all the instances of a mapped task.
    if attempt.task.is_mapped or not run.parent_id:
        return True
    return not Run.objects.filter(id=run.parent_id).exclude(state=State.RUNNING).exists()
