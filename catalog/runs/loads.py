"""Which loads renew a dataset's freshness."""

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


def mark_renewing_loads(names_since: dict[str, datetime]) -> None:
    if names_since:
        sql.execute(MARK_RENEWING, names=list(names_since), since=list(names_since.values()))
