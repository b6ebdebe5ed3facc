"""Finds the ended faults whose effects may still lie in what a dataset was built from."""

from collections import defaultdict
from collections.abc import Mapping

from catalog import sql
from catalog.lineage.ordering import in_stages
from incidents.detection.intervals import Interval
from incidents.status.supply import Supply

ORIGINS = """
    SELECT asked.id FROM unnest(%(ids)s::bigint[]) AS asked (id)
    WHERE (
        SELECT true FROM incidents_finding
        WHERE dataset_id = asked.id AND ended_at IS NOT NULL AND dismissed_at IS NULL
        LIMIT 1
    )
"""
# For each dataset and the time in which it was read: when its own inputs were read, to make what
# it then held; and the faults that touched that. A check's fault can begin up to the next load.
STEP = """
    SELECT
        read.id, coalesce(built.since, read.since), coalesce(built.until, read.until),
        ARRAY(
            SELECT id FROM incidents_finding
            WHERE dataset_id = read.id AND ended_at > read.since AND dismissed_at IS NULL
                AND started_at <= coalesce(built.next_at, 'infinity')
        )
    FROM unnest(%(ids)s::bigint[], %(since)s::timestamptz[], %(until)s::timestamptz[])
        AS read (id, since, until),
    LATERAL (
        SELECT
            max((
                SELECT least(first_at, loaded_at) FROM catalog_access
                WHERE name_id = name.key AND loaded_at <= read.since AND renews AND NOT is_stream
                ORDER BY loaded_at DESC LIMIT 1
            )) AS since,
            max((
                SELECT max(loaded_at) FROM catalog_access
                WHERE name_id = name.key AND loaded_at <= read.until
            )) AS until,
            min((
                SELECT loaded_at FROM catalog_access
                WHERE name_id = name.key AND loaded_at > read.until AND renews
                ORDER BY loaded_at LIMIT 1
            )) AS next_at
        FROM catalog_datasetname AS name
        WHERE name.asset_id = read.id
            AND NOT (SELECT is_view OR is_temporary FROM catalog_asset WHERE id = read.id)
    ) AS built
"""


def lingering_faults(supply: Supply, read_in: Mapping[int, Interval]) -> set[int]:
    """The ids of findings. It follows the loads back, so a fault's age does not matter."""
    above = supply.upstream.reached_from(read_in)
    origins = [asset_id for (asset_id,) in sql.query(ORIGINS, ids=list(above))] if above else []
    between = above & supply.downstream.reached_from(origins)
    reads: dict[int, set[Interval]] = defaultdict(set, {k: {v} for k, v in read_in.items()})
    # Readers first, and a cycle from where it is read.
    ordered = sorted(between, key=lambda each: (each not in read_in, each))
    found = set()
    for stage in in_stages({each: supply.downstream.neighbours.get(each, ()) for each in ordered}):
        if not (asked := [(each, *interval) for each in stage for interval in reads[each]]):
            continue
        ids, since, until = map(list, zip(*asked, strict=True))
        for asset_id, began_at, ended_at, faults in sql.query(
            STEP, ids=ids, since=since, until=until
        ):
            found.update(faults)
            for source in supply.upstream.neighbours[asset_id]:
                reads[source].add((began_at, ended_at))
    return found
