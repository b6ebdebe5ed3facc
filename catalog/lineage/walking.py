"""Walks current edges, one query a level: a recursive query revisits nodes to carry the depth."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from catalog import sql
from catalog.parsing.facts import ColumnLink

Direction = Literal["upstream", "downstream"]

LINKS = msgspec.json.Decoder(list[ColumnLink])
_NEIGHBOURS = """
    SELECT edge.{near}_id, edge.{far}_id, far.is_temporary {more}
    FROM catalog_edge AS edge
    JOIN catalog_asset AS far ON far.id = edge.{far}_id
    WHERE edge.{near}_id = ANY(%(ids)s::bigint[]) AND edge.is_current
"""
_LINKS = ", (SELECT body FROM catalog_content WHERE digest = edge.column_links_id)"


@dataclass
class Walk:
    hops: dict[int, int] = field(default_factory=dict)
    """Each asset reached and how far it is, without the starting ones and temporary tables."""

    neighbours: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    is_cut_short: bool = False

    def reversed(self) -> "Walk":
        turned = Walk()
        for near, neighbours in self.neighbours.items():
            for far in neighbours:
                turned.neighbours[far].add(near)
        return turned

    def reached_from(self, starts: Iterable[int]) -> set[int]:
        """What the walk reached from some of its starting assets, with those assets."""
        seen = set(starts)
        frontier = list(seen)
        while frontier:
            new = self.neighbours.get(frontier.pop(), set()) - seen
            seen |= new
            frontier += new
        return seen


def walk(
    starts: Iterable[int], direction: Direction, depth: int | None = None, enough: int | None = None
) -> Walk:
    """`enough` ends the walk after the level at which it has reached that many assets."""
    result = Walk()
    seen = set(starts)
    level, hop = list(seen), 1
    while level and (depth is None or hop <= depth):
        if enough and len(result.hops) >= enough:
            result.is_cut_short = True
            break
        following: list[int] = []
        while level:  # A temporary table passes lineage on, and is no hop.
            rows, level = sql.query(_statement(direction), ids=level), []
            for near, far, is_temporary in rows:
                result.neighbours[near].add(far)
                if far not in seen:
                    seen.add(far)
                    (level if is_temporary else following).append(far)
        result.hops |= dict.fromkeys(following, hop)
        level, hop = following, hop + 1
    return result


def walk_column(
    asset_id: int, column: str, direction: Direction, depth: int | None = None
) -> list[tuple[int, str]]:
    """The columns that a column's values come from or go to, nearest first."""
    seen = {(asset_id, column.casefold())}
    found: list[tuple[int, str]] = []
    level, hop = set(seen), 1
    while level and (depth is None or hop <= depth):
        following: set[tuple[int, str]] = set()
        while level:
            rows = sql.query(_statement(direction, _LINKS), ids=[asset for asset, _ in level])
            current, level = level, set()
            for near, far, is_temporary, links in rows:
                for link in LINKS.decode(links) if links else ():
                    ends = (link.source, link.target)
                    here, there = ends if direction == "downstream" else ends[::-1]
                    # Tools disagree on a column's case, Snowflake's above all.
                    step = (far, there.casefold())
                    if link.is_direct and (near, here.casefold()) in current and step not in seen:
                        seen.add(step)
                        (level if is_temporary else following).add(step)
                        found += [] if is_temporary else [(far, there)]
        level, hop = following, hop + 1
    return found


def _statement(direction: Direction, more: str = "") -> str:
    near = "downstream" if direction == "upstream" else "upstream"
    return _NEIGHBOURS.format(near=near, far=direction, more=more)
