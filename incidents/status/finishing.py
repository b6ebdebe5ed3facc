"""When a report will be built, at its jobs' usual pace."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from catalog import sql
from incidents.monitors.jobs import usual_durations
from incidents.status.supply import Supply

# Each dataset's last two loads, the job that made the last, and that job's run if one is going.
LATEST = """
    SELECT asset.id, load.times[1], load.times[1] - load.times[2], job.key, job.name, (
        SELECT max(coalesce(started_at, happened_at)) FROM catalog_run
        WHERE job_id = job.key AND happened_at > load.times[1] AND state = 'running' AND NOT is_lost
    )
    FROM catalog_asset AS asset,
    LATERAL (
        SELECT
            array_agg(loaded_at ORDER BY loaded_at DESC) AS times,
            (array_agg(job_id ORDER BY loaded_at DESC))[1] AS job_id
        FROM catalog_datasetname AS name,
        LATERAL (
            SELECT loaded_at, job_id FROM catalog_access
            WHERE name_id = name.key AND loaded_at IS NOT NULL AND renews
            ORDER BY loaded_at DESC
            LIMIT 2
        ) AS latest
        WHERE name.asset_id = asset.id
    ) AS load
    LEFT JOIN LATERAL (SELECT * FROM catalog_job WHERE key = load.job_id LIMIT 1) AS job ON true
    WHERE asset.id = ANY(%(ids)s::bigint[]) AND load.times IS NOT NULL AND NOT asset.is_view
"""


class Stored(NamedTuple):
    asset_id: int
    loaded_at: datetime
    last_gap: timedelta | None
    job_id: str | None
    job: str | None
    running_since: datetime | None


class Finish(NamedTuple):
    at: datetime
    first: Stored  # The job in the way: the first on the longest path.
    is_under_way: bool  # Each path begins with a run that is going, and within its usual time.


def finish_of(
    supply: Supply, report_id: int, is_pending: Callable[[Stored], bool], now: datetime
) -> Finish | None:
    """If all that is pending were built from now on, each as soon as its inputs are."""
    pending: dict[int, Stored | None] = {report_id: None}  # None stores nothing, and takes no time.
    level, seen = {report_id}, {report_id}
    while level := {up for each in level for up in supply.upstream.neighbours[each]} - seen:
        seen |= level
        stored = {row[0]: Stored(*row) for row in sql.query(LATEST, ids=list(level))}
        level = {id_ for id_ in level if id_ not in stored or is_pending(stored[id_])}
        pending |= {id_: stored.get(id_) for id_ in level}

    usual = usual_durations({each.job_id for each in pending.values() if each and each.job_id})
    finishes: dict[int, Finish] = {}
    for asset_id in supply.in_order(pending):
        before = [finishes[up] for up in supply.upstream.neighbours[asset_id] if up in finishes]
        own = pending[asset_id]
        takes = usual[own.job_id].p50 if own and own.job_id in usual else timedelta(0)
        if before:
            last = max(before, key=lambda each: each.at)
            is_under_way = all(each.is_under_way for each in before)
            finishes[asset_id] = Finish(last.at + takes, last.first, is_under_way)
        elif own:
            ends_at = (own.running_since or now) + takes
            is_under_way = own.running_since is not None and ends_at > now
            finishes[asset_id] = Finish(max(ends_at, now), own, is_under_way)
    return finishes.get(report_id)
