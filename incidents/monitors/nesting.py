"""Tells what a run loads through the runs inside it, as a dbt command does through its models."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from catalog import sql

LAST_SUCCESS_BEFORE_A_FALSE_START = """
    SELECT failed.id, success.id
    FROM catalog_run AS failed,
    LATERAL (
        SELECT id
        FROM (
            SELECT id, state, happened_at FROM catalog_run
            WHERE job_id = failed.job_id AND happened_at <= failed.happened_at
            ORDER BY happened_at DESC
            LIMIT 1000
        ) AS earlier
        WHERE state = 'succeeded'
        ORDER BY happened_at DESC
        LIMIT 1
    ) AS success
    WHERE failed.id = ANY(%(runs)s::uuid[])
        AND NOT EXISTS (SELECT FROM catalog_run WHERE parent_id = failed.id OFFSET 0)
"""
WRITTEN_INSIDE = """
    WITH RECURSIVE inside (outermost, id) AS (
        SELECT id, id FROM unnest(%(runs)s::uuid[]) AS id
        UNION
        SELECT inside.outermost, child.id
        FROM inside,
        LATERAL (SELECT id FROM catalog_run WHERE parent_id = inside.id OFFSET 0) AS child
    )
    SELECT inside.outermost, asset.id, asset.name, max(access.happened_at)
    FROM inside,
    LATERAL (
        SELECT * FROM catalog_access WHERE activity_id = inside.id AND is_output OFFSET 0
    ) AS access,
    LATERAL (SELECT * FROM catalog_datasetname WHERE key = access.name_id OFFSET 0) AS name,
    LATERAL (SELECT * FROM catalog_asset WHERE id = name.asset_id OFFSET 0) AS asset
    WHERE asset.environment = 'production' AND NOT asset.is_temporary
    GROUP BY 1, 2, 3
"""


class Written(NamedTuple):
    name: str
    at: datetime


def written_inside(run_ids: set[str]) -> dict[str, dict[int, Written]]:
    """Production's datasets, by run and dataset."""
    written: dict[str, dict[int, Written]] = defaultdict(dict)
    if run_ids:
        for run_id, dataset_id, name, at in sql.query(WRITTEN_INSIDE, runs=list(run_ids)):
            written[run_id][dataset_id] = Written(name, at)
    return written


def left_unwritten(failed_ids: list[str]) -> dict[str, dict[int, Written]]:
    """For each run that failed before any began inside it: what its job's last success wrote."""
    if not failed_ids:
        return {}
    successes = dict(sql.query(LAST_SUCCESS_BEFORE_A_FALSE_START, runs=failed_ids))
    written = written_inside(set(successes.values()))
    return {failed: written[success] for failed, success in successes.items() if written[success]}
