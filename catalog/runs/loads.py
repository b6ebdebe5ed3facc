"""Loads: which of them renew a dataset's freshness, and when they came."""

from collections import defaultdict
from datetime import datetime

from catalog import sql

# A backfill: a later interval, which had begun by then, is already loaded. Jobs differ in the
# length of their intervals, so another job's must be later by over a day.
# No rows where rows are usual: of the 20 loads up to the last one with rows, over three in four
# had some. Counting from there keeps a long run of empty loads from becoming the usual.
# A time column overrules what runs report, from when it was named.
MARK_RENEWING = """
    WITH judged AS (
        SELECT load.row, NOT (
            load.interval_start IS NOT NULL AND EXISTS (
                SELECT FROM catalog_access AS earlier
                WHERE earlier.name_id = load.name_id
                    AND (
                        earlier.job_id = load.job_id
                        OR earlier.interval_start - interval '1 day'
                            > coalesce(load.interval_end, load.interval_start)
                    )
                    AND earlier.interval_start > load.interval_start
                    AND earlier.interval_start <= earlier.loaded_at
                    AND earlier.loaded_at + interval '0' < load.loaded_at
                OFFSET 0
            )
            OR load.job_id IS NOT NULL AND coalesce(load.loaded_at >= timed.since, false)
            OR load.row_count IS NOT DISTINCT FROM 0 AND (
                SELECT coalesce(avg((row_count > 0)::int) > 0.75, false)
                FROM (
                    SELECT row_count
                    FROM catalog_access
                    WHERE name_id = load.name_id AND row_count IS NOT NULL AND loaded_at <= (
                        SELECT loaded_at
                        FROM catalog_access
                        WHERE name_id = load.name_id AND row_count > 0
                            AND loaded_at < load.loaded_at
                        ORDER BY loaded_at DESC
                        LIMIT 1
                    )
                    ORDER BY loaded_at DESC, row_count
                    LIMIT 20
                ) AS usual
            )
        ) AS renews, load.renews AS was_renewing
        FROM unnest(%(names)s::uuid[], %(since)s::timestamptz[]) AS changed (name_id, since),
        LATERAL (
            SELECT min(timed_since) AS since
            FROM catalog_datasetname AS own
            JOIN catalog_datasetname AS other USING (asset_id)
            JOIN catalog_scanplan ON catalog_scanplan.name_id = other.key
            WHERE own.key = changed.name_id AND EXISTS (SELECT FROM catalog_scanplan)
        ) AS timed,
        LATERAL (
            SELECT ctid AS row, * FROM catalog_access
            WHERE name_id = changed.name_id AND loaded_at >= changed.since
                AND (interval_start IS NOT NULL OR row_count = 0 OR timed.since IS NOT NULL)
            OFFSET 0
        ) AS load
    )
    UPDATE catalog_access
    SET renews = NOT renews
    WHERE ctid = ANY(ARRAY(SELECT row FROM judged WHERE renews <> was_renewing))
"""

# For each name, the last load before `since` and all after it. A stream's heartbeats are loads.
HISTORY = """
    SELECT name.asset_id, moment.loaded_at
    FROM unnest(%(assets)s::bigint[], %(since)s::timestamptz[]) AS asked (asset_id, since),
    LATERAL (SELECT * FROM catalog_datasetname WHERE asset_id = asked.asset_id OFFSET 0) AS name,
    LATERAL (
        (
            SELECT activity_id, loaded_at, is_stream
            FROM catalog_access
            WHERE name_id = name.key AND renews AND loaded_at < asked.since
            ORDER BY loaded_at DESC
            LIMIT 1
        )
        UNION ALL
        SELECT activity_id, loaded_at, is_stream
        FROM catalog_access
        WHERE name_id = name.key AND renews AND loaded_at >= asked.since
    ) AS load,
    LATERAL (
        SELECT load.loaded_at
        UNION ALL
        (
            SELECT happened_at
            FROM catalog_heartbeat
            WHERE load.is_stream AND run_id = load.activity_id AND happened_at < asked.since
            ORDER BY happened_at DESC
            LIMIT 1
        )
        UNION ALL
        SELECT happened_at
        FROM catalog_heartbeat
        WHERE load.is_stream AND run_id = load.activity_id AND happened_at >= asked.since
    ) AS moment
"""


def mark_renewing_loads(names_since: dict[str, datetime]) -> None:
    if names_since:
        sql.execute(MARK_RENEWING, names=list(names_since), since=list(names_since.values()))


def load_times(assets_since: dict[int, datetime]) -> dict[int, list[datetime]]:
    """For each asset, in order: its last renewing load before the time, and each one since."""
    earlier: dict[int, datetime] = {}
    later: dict[int, set[datetime]] = defaultdict(set)
    rows = sql.query(HISTORY, assets=list(assets_since), since=list(assets_since.values()))
    for asset_id, loaded_at in rows:
        if loaded_at >= assets_since[asset_id]:
            later[asset_id].add(loaded_at)
        else:
            earlier[asset_id] = max(earlier.get(asset_id, loaded_at), loaded_at)
    for asset_id, loaded_at in earlier.items():
        later[asset_id].add(loaded_at)
    return {asset_id: sorted(times) for asset_id, times in later.items()}
