"""A view holds no data, so its freshness is that of the stalest table beneath it."""

from collections import defaultdict
from collections.abc import Collection

from catalog import sql

_WALK_DOWN = """
    WITH RECURSIVE beneath (view_id, id, passes_on) AS (
        SELECT id, id, true FROM catalog_asset WHERE id = ANY(%(ids)s::bigint[]) AND is_view
        UNION
        SELECT beneath.view_id, input.id, input.is_view OR input.is_temporary
        FROM beneath
        JOIN catalog_edge AS edge ON edge.downstream_id = beneath.id AND edge.is_current
        JOIN catalog_asset AS input ON input.id = edge.upstream_id
        WHERE beneath.passes_on
    )
"""
INPUTS = f"{_WALK_DOWN} SELECT view_id, id FROM beneath WHERE id <> view_id"
BENEATH = f"""
    {_WALK_DOWN}
    SELECT view_id, input.id, input.last_loaded_at
    FROM beneath
    JOIN catalog_asset AS input ON input.id = beneath.id
    WHERE NOT passes_on AND input.last_loaded_at IS NOT NULL
    ORDER BY view_id, input.last_loaded_at, input.id
"""
ABOVE = """
    WITH RECURSIVE above (id) AS (
        SELECT unnest(%(ids)s::bigint[])
        UNION
        SELECT reader.id
        FROM above,
        LATERAL (
            SELECT downstream_id FROM catalog_edge WHERE upstream_id = above.id AND is_current
            OFFSET 0
        ) AS edge,
        LATERAL (
            SELECT id FROM catalog_asset
            WHERE id = edge.downstream_id AND (is_view OR is_temporary)
            OFFSET 0
        ) AS reader
    )
    SELECT id FROM above
"""


def tables_beneath(asset_ids: Collection[int]) -> dict[int, list[int]]:
    """For each view over tables that have been loaded: those, stalest first."""
    tables = defaultdict(list)
    for view_id, input_id, _ in sql.query(BENEATH, ids=list(asset_ids)) if asset_ids else ():
        tables[view_id].append(input_id)
    return dict(tables)


def inputs_beneath(view_ids: Collection[int]) -> list[tuple[int, int]]:
    """Each view with all that it reads: tables, loaded or not, and the views between."""
    return sql.query(INPUTS, ids=list(view_ids)) if view_ids else []


def with_views_above(asset_ids: Collection[int]) -> list[int]:
    return [asset_id for (asset_id,) in sql.query(ABOVE, ids=list(asset_ids))]
