"""Reads the edges that hold now, or that held at a past moment, and their column links."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import msgspec
from django.db.models import Q

from catalog import sql
from catalog.models import Correction, Origin
from catalog.parsing.facts import ColumnLink

Direction = Literal["upstream", "downstream"]

LINKS = msgspec.json.Decoder(list[ColumnLink])
# A dashboard that was deleted reads nothing, but a table that left its project may still be there.
NOW = """
    SELECT edge.{near}_id, edge.{far}_id, far.is_temporary {more}
    FROM catalog_edge AS edge
    JOIN catalog_asset AS far ON far.id = edge.{far}_id,
    LATERAL (SELECT edge.column_links_id AS reported, edge.inferred_links_id AS inferred) AS links
    WHERE edge.{near}_id = ANY(%(ids)s::bigint[]) AND edge.is_current
        AND NOT (far.is_removed AND far.kind <> 'dataset' AND far.id = edge.downstream_id)
"""
# The rule by which `catalog.lineage.writing` marks edges as current, over the runs until then.
THEN = """
    SELECT edge.{near}_id, edge.{far}_id, far.is_temporary {more}
    FROM catalog_edge AS edge
    JOIN catalog_asset AS far ON far.id = edge.{far}_id
    LEFT JOIN LATERAL (
        SELECT sources -> edge.upstream_key::text AS entry
        FROM catalog_access
        WHERE job_id = edge.job_id AND name_id = edge.downstream_key AND sources IS NOT NULL
            AND happened_at <= %(as_of)s
        ORDER BY sources_are_firm DESC, happened_at DESC, activity_id DESC
        LIMIT 1
    ) AS winner ON true,
    LATERAL (
        SELECT
            CASE WHEN edge.upstream_key IS NULL THEN edge.column_links_id
                ELSE (winner.entry #>> '{{}}')::uuid END AS reported,
            (
                SELECT (entry ->> 1)::uuid
                FROM jsonb_array_elements(edge.inferred_history) WITH ORDINALITY AS past (entry, n)
                WHERE (entry ->> 0)::timestamptz <= %(as_of)s
                ORDER BY n DESC
                LIMIT 1
            ) AS inferred
    ) AS links
    WHERE edge.{near}_id = ANY(%(ids)s::bigint[]) AND edge.first_seen_at <= %(as_of)s
        AND CASE WHEN edge.upstream_key IS NULL THEN coalesce(edge.closed_at > %(as_of)s, true)
            ELSE winner.entry IS NOT NULL END
        AND NOT EXISTS (
            SELECT FROM catalog_correction
            WHERE (downstream_id, upstream_id) = (edge.downstream_id, edge.upstream_id)
                AND is_wrong AND source_column = '' AND made_at <= %(as_of)s
                AND coalesce(withdrawn_at > %(as_of)s, true)
        )
"""
COUNTS = "SELECT upstream_id, count(DISTINCT downstream_id) FROM ({edges}) AS edges GROUP BY 1"
WITH_LINKS = ", links.reported, links.inferred, edge.is_whole, edge.origin"
BODIES = "SELECT digest, body FROM catalog_content WHERE digest = ANY(%(digests)s::uuid[])"


@dataclass
class Flow:
    """All that is known of the columns between two assets, from every edge between them."""

    is_temporary: bool  # Its far end.
    links: dict[ColumnLink, str] = field(default_factory=dict)  # With the origin of each.
    has_unknown_edge: bool = False
    is_whole: bool = False
    is_only_reported: bool = True

    def fills(self, column: str) -> bool:
        folded = column.casefold()
        return any(link.target.casefold() == folded for link in self.links)

    @property
    def is_unknown(self) -> bool:
        """Several tools tell of one table, but a second job may also write it another way."""
        return self.has_unknown_edge and not self.is_whole


def edges_from(
    asset_ids: Collection[int], direction: Direction, as_of: datetime | None = None, more: str = ""
) -> list[Any]:
    """Each row has the near asset, the far one, whether that is temporary, and `more`."""
    return sql.query(_statement(direction, as_of, more), ids=list(asset_ids), as_of=as_of)


def neighbour_counts(asset_ids: Collection[int], as_of: datetime | None) -> dict[int, int]:
    """How many assets read each one directly."""
    statement = COUNTS.format(edges=_statement("downstream", as_of, ""))
    return dict(sql.query(statement, ids=list(asset_ids), as_of=as_of))


def _statement(direction: Direction, as_of: datetime | None, more: str) -> str:
    near = "downstream" if direction == "upstream" else "upstream"
    return (THEN if as_of else NOW).format(near=near, far=direction, more=more)


def flows_from(
    asset_ids: Collection[int], direction: Direction, as_of: datetime | None = None
) -> dict[tuple[int, int], Flow]:
    """By near and far asset, with people's corrections."""
    rows = edges_from(asset_ids, direction, as_of, WITH_LINKS)
    digests = list({digest for row in rows for digest in row[3:5] if digest})
    bodies = {digest: LINKS.decode(body) for digest, body in sql.query(BODIES, digests=digests)}
    flows: dict[tuple[int, int], Flow] = {}
    for near, far, is_temporary, reported, inferred, is_whole, origin in rows:
        flow = flows.setdefault((near, far), Flow(is_temporary))
        if inferred:
            flow.links |= dict.fromkeys(bodies[inferred], Origin.INFERRED.value)
            flow.is_whole |= is_whole
            flow.is_only_reported = False
        if reported:
            flow.links |= dict.fromkeys(bodies[reported], origin)
        # A person who adds one column's link says nothing of the others.
        flow.has_unknown_edge |= not (reported or inferred or origin == Origin.ADDED)
    _correct(flows, asset_ids, direction, as_of)
    return flows


def _correct(
    flows: dict[tuple[int, int], Flow],
    asset_ids: Collection[int],
    direction: Direction,
    as_of: datetime | None,
) -> None:
    near = "downstream" if direction == "upstream" else "upstream"
    standing = Q(withdrawn_at=None)
    if as_of:
        standing = (standing | Q(withdrawn_at__gt=as_of)) & Q(made_at__lte=as_of)
    by_pair = defaultdict(list)
    for each in Correction.objects.filter(standing, **{f"{near}__id__any": asset_ids}):
        pair = (each.upstream_id, each.downstream_id)
        by_pair[pair if direction == "downstream" else pair[::-1]].append(each)
    for pair in by_pair.keys() & flows.keys():
        flow = flows[pair]
        for each in by_pair[pair]:
            ends = (each.source_column.casefold(), each.target_column.casefold())
            if not each.source_column:
                flow.has_unknown_edge |= not (each.is_wrong or flow.links)
            elif each.is_wrong:
                flow.links = {
                    link: origin
                    for link, origin in flow.links.items()
                    if (link.source.casefold(), link.target.casefold()) != ends
                }
            else:
                link = ColumnLink(each.source_column, each.target_column, bool(each.target_column))
                flow.links[link] = Origin.ADDED.value
