"""Which loads renew a dataset's freshness."""

from datetime import datetime

from catalog import sql

# Of the 20 loads up to the last one with rows, over three in four had some. Counting from there
# keeps a long run of empty loads from becoming the usual.
_ROWS_ARE_USUAL = """(
    SELECT coalesce(avg((row_count > 0)::int) > 0.75, false)
    FROM (
        SELECT row_count FROM catalog_access
        WHERE name_id = load.name_id AND row_count IS NOT NULL AND loaded_at <= filled.loaded_at
        ORDER BY loaded_at DESC, row_count
        LIMIT 20
    ) AS usual
)"""

# A quiet night or weekend: the nearest load was empty on most of the last 14 days, or of the last
# 5 weeks. A lull is shorter than its cycle, so one outage cannot excuse the next for long.
_IS_A_LULL = """EXISTS (
    SELECT
    FROM (VALUES (interval '24 hours', 14), (interval '168 hours', 5)) AS cycle (length, count),
    LATERAL (
        SELECT load.loaded_at - back * length AS moment FROM generate_series(1, count) AS back
    ) AS earlier,
    LATERAL (
        SELECT row_count FROM (
            (
                SELECT row_count, moment - loaded_at AS distance FROM catalog_access
                WHERE name_id = load.name_id AND row_count IS NOT NULL
                    AND loaded_at BETWEEN moment - interval '12 hours' AND moment
                ORDER BY loaded_at DESC, row_count DESC
                LIMIT 1
            ) UNION ALL (
                SELECT row_count, loaded_at - moment FROM catalog_access
                WHERE name_id = load.name_id AND row_count IS NOT NULL
                    AND loaded_at BETWEEN moment AND moment + interval '12 hours'
                ORDER BY loaded_at, row_count DESC
                LIMIT 1
            )
        ) AS either_side
        ORDER BY distance, row_count DESC
        LIMIT 1
    ) AS nearest
    WHERE load.loaded_at - filled.loaded_at < length
    GROUP BY length
    HAVING count(*) FILTER (WHERE row_count = 0) > greatest(count(*) / 2, 1)
)"""

# A backfill: a later interval, which had begun by then, is already loaded. Jobs differ in the
# length of their intervals, so another job's must be later by over a day.
# A time column overrules what runs report, from when it was named.
MARK_RENEWING = f"""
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
            OR load.row_count IS NOT DISTINCT FROM 0 AND EXISTS (
                SELECT FROM (
                    SELECT loaded_at FROM catalog_access
                    WHERE name_id = load.name_id AND row_count > 0 AND loaded_at < load.loaded_at
                    ORDER BY loaded_at DESC
                    LIMIT 1
                ) AS filled
                WHERE CASE WHEN {_ROWS_ARE_USUAL} THEN NOT {_IS_A_LULL} END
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


def mark_renewing_loads(names_since: dict[str, datetime]) -> None:
    if names_since:
        sql.execute(MARK_RENEWING, names=list(names_since), since=list(names_since.values()))
