"""Finds each stretch from a job's failure until it next succeeded at the same output."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from catalog import sql
from catalog.models import Health, State
from incidents.detection.spans import Observation, Span, streaks
from incidents.monitors.findings import Dismissals, Series

# Each job's runs from its first failure in the window. An abort is deliberate, and tells nothing.
# A failed run often names no outputs, so those of the job's last run that did stand in.
RUNS = """
    SELECT
        run.job_id, run.id, run.state, run.happened_at, run.error_summary,
        coalesce(output.ids, '{}'), coalesce(output.never_loaded, '{}')
    FROM unnest(%(jobs)s::uuid[], %(since)s::timestamptz[]) AS asked (job_id, since),
    LATERAL (
        SELECT happened_at
        FROM catalog_run
        WHERE job_id = asked.job_id AND happened_at >= asked.since
            AND state || '' = 'failed' AND NOT is_echo
        ORDER BY happened_at
        LIMIT 1
    ) AS first_failure,
    LATERAL (
        SELECT *
        FROM catalog_run
        WHERE job_id = asked.job_id AND happened_at >= first_failure.happened_at
            AND (
                state = 'succeeded'
                OR state = 'failed' AND NOT is_echo
                OR state = 'running' AND is_stream
            )
        OFFSET 0
    ) AS run,
    LATERAL (
        SELECT
            array_agg(DISTINCT asset.id) AS ids,
            array_agg(asset.id) FILTER (WHERE asset.last_loaded_at IS NULL) AS never_loaded
        FROM catalog_access AS access
        JOIN catalog_datasetname AS name ON name.key = access.name_id
        JOIN catalog_asset AS asset ON asset.id = name.asset_id AND NOT asset.is_temporary
        WHERE access.is_output AND access.activity_id = CASE
            WHEN run.has_outputs OR run.state <> 'failed' THEN run.id
            ELSE (
                SELECT id
                FROM (
                    SELECT id, has_outputs, happened_at FROM catalog_run
                    WHERE job_id = run.job_id AND happened_at <= run.happened_at
                    ORDER BY happened_at DESC
                    LIMIT 1000
                ) AS earlier
                WHERE has_outputs
                ORDER BY happened_at DESC
                LIMIT 1
            )
        END
    ) AS output
    ORDER BY run.happened_at, run.id
"""


class Ended(NamedTuple):
    job_id: str
    id: str
    state: str
    at: datetime
    error: str
    outputs: list[int]
    never_loaded: list[int]


def monitor(
    since: dict[str, datetime], dismissals: Dismissals, now: datetime
) -> dict[Series, Iterable[Span]]:
    by_job = defaultdict(list)
    for run in map(Ended._make, sql.query(RUNS, jobs=list(since), since=list(since.values()))):
        by_job[run.job_id].append(run)
    return {
        series: streaks([*seen, *dismissals.get(series, ())])
        for runs in by_job.values()
        for series, seen in _observe(runs).items()
    }


def _observe(runs: list[Ended]) -> dict[Series, list[Observation]]:
    observed = defaultdict(list)
    failing: set[int | None] = set()
    # Any success ends these: a job that names a new file each run never writes that one again.
    one_off: set[int | None] = {None}
    for run in runs:
        outputs: set[int | None] = set(run.outputs)
        if run.state == State.FAILED:
            one_off.update(run.never_loaded)
            observation = Observation(run.at, Health.RED.value, run.id, "failed", run.error)
            concerned = outputs or {None}
            failing |= concerned
        else:
            observation = Observation(run.at)
            concerned = failing & (outputs | one_off) if outputs else set(failing)
            failing -= concerned
        for dataset_id in concerned:
            observed[Series(dataset_id, run.job_id)].append(observation)
    return observed
