"""Stores which datasets each project lists, from which follows which it has removed."""

from datetime import datetime

from catalog import sql
from catalog.parsing.facts import Listing

ADVANCE_SCOPES = """
    INSERT INTO catalog_scope AS scope (key, listed_at)
    SELECT key, max(listed_at)
    FROM unnest(%(scopes)s::uuid[], %(times)s::timestamptz[]) AS sent (key, listed_at)
    GROUP BY key
    ON CONFLICT (key) DO UPDATE SET listed_at = greatest(scope.listed_at, excluded.listed_at)
"""
ADVANCE_NAMES = """
    INSERT INTO catalog_listed AS listed (scope_id, name_id, listed_at)
    SELECT scope_id, name_id, max(listed_at)
    FROM json_populate_recordset(NULL::catalog_listed, %(rows)s::json)
    GROUP BY scope_id, name_id
    ON CONFLICT (scope_id, name_id) DO UPDATE
    SET listed_at = greatest(listed.listed_at, excluded.listed_at)
"""
EVER_LISTED = """
    SELECT name_id, min((SELECT listed_at FROM catalog_scope WHERE key = scope_id))
    FROM catalog_listed
    WHERE scope_id = ANY(%(scopes)s::uuid[])
    GROUP BY name_id
"""


def write_listings(listings: set[Listing]) -> dict[str, datetime]:
    """Returns the names that may have been removed, or have come back, and when."""
    if not listings:
        return {}
    scopes = [listing.scope for listing in listings]
    times = [listing.at for listing in listings]
    rows = [
        {"scope_id": listing.scope, "name_id": name, "listed_at": listing.at}
        for listing in listings
        for name in listing.names
    ]
    sql.execute(ADVANCE_SCOPES, scopes=scopes, times=times)
    sql.execute(ADVANCE_NAMES, rows=sql.as_json(rows))
    return dict(sql.query(EVER_LISTED, scopes=scopes))
