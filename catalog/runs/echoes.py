"""Marks the failed runs that only repeat another's failure.

One fault fails several runs: a dbt statement, its model and the whole build. The run that names
outputs, or else the innermost one that is not a mere step, is the one that tells of it. A task's
queries never do: Airflow gives each the task's state, though it ran well.
"""

from datetime import datetime

from catalog import sql
from catalog.parsing.facts import value_of
from catalog.parsing.openlineage.airflow import A_TASK_FAILED
from catalog.runs.meaning import FAILED
from catalog.runs.writing import Update

# Clearing one of its failed tasks starts a DAG's run again, which then fails for the others.
SAME_DAG_RUN = """
    SELECT * FROM catalog_run
    WHERE run.error_summary = %(for_a_task)s AND error_summary = %(for_a_task)s
        AND execution = run.execution AND state = 'failed'
    OFFSET 0
"""
MARK_ECHOES = f"""
    WITH heard AS (
        SELECT unnest(%(failed)s::uuid[] || %(parents)s::uuid[]) AS id
    ), relatives AS (
        SELECT id FROM heard
        UNION
        SELECT id FROM catalog_run WHERE parent_id = ANY(%(failed)s::uuid[])
        UNION
        SELECT again.id
        FROM catalog_run AS run, LATERAL ({SAME_DAG_RUN}) AS again
        WHERE run.id = ANY(ARRAY(SELECT id FROM heard))
    ), judged AS MATERIALIZED (
        SELECT run.id, (run.is_query OR NOT run.has_outputs) AND (
            run.has_failing_check
            OR run.is_step AND EXISTS (
                SELECT FROM catalog_run AS parent
                WHERE parent.id = run.parent_id AND parent.state = 'failed'
                OFFSET 0
            )
            OR NOT run.is_step AND EXISTS (
                SELECT FROM catalog_run AS child
                WHERE child.parent_id = ANY(tries.ids) AND child.state = 'failed'
                    AND (child.has_outputs AND NOT child.is_query OR NOT child.is_step)
                    AND child.id IS DISTINCT FROM run.parent_id
                    AND NOT EXISTS (
                        SELECT FROM catalog_run AS retry
                        WHERE retry.execution = child.execution AND retry.parent_id = ANY(tries.ids)
                            AND retry.state = 'succeeded' AND retry.happened_at > child.happened_at
                    )
                OFFSET 0
            )
        ) AS is_echo
        FROM catalog_run AS run,
        LATERAL (
            SELECT array_agg(id) || run.id AS ids
            FROM ({SAME_DAG_RUN}) AS earlier
            WHERE earlier.happened_at < run.happened_at
        ) AS tries
        WHERE run.id = ANY(ARRAY(SELECT id FROM relatives)) AND run.state = 'failed'
    )
    UPDATE catalog_run AS run
    SET is_echo = judged.is_echo
    FROM judged
    WHERE run.id = ANY(ARRAY(SELECT id FROM judged))
        AND run.id = judged.id AND run.is_echo <> judged.is_echo
    RETURNING run.job_id, run.happened_at
"""


def mark_echoes(updates: list[Update]) -> list[tuple[str, datetime]]:
    """Returns the job and time of each run that became an echo, or stopped being one."""
    meanings = [each for update in updates for each in (update.now, update.before) if each]
    failed = list({each.activity.id for each in meanings if each.state == FAILED})
    parents = {value_of(each.activity.details.parent) for each in meanings} - {None}
    if not (failed or parents):
        return []
    return sql.query(MARK_ECHOES, failed=failed, parents=list(parents), for_a_task=A_TASK_FAILED)
