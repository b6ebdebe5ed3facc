"""Follows a column: to where its values come from or go, and to all that a fault in it reaches."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from catalog.lineage.edges import Direction, Flow, flows_from
from catalog.models import Asset
from catalog.parsing.facts import ANY_COLUMN

ALL_ROWS = ""  # In place of a column: which rows there are, and so every column.


class Place(NamedTuple):
    asset_id: int
    column: str

    @property
    def folded(self) -> "Place":
        """Tools disagree on a column's case, Snowflake's above all."""
        return Place(self.asset_id, self.column.casefold())


@dataclass
class Path:
    columns: list[Place] = field(default_factory=list)
    """Where its values come from or go, nearest first, without temporary tables."""

    steps: list[tuple[Place, Place, bool]] = field(default_factory=list)
    """Near, far, and whether a value passes. If none does, one only filters, joins or sorts."""

    dead_ends: set[int] = field(default_factory=set)
    """Assets beyond which some edge has no column lineage."""

    @property
    def indirect(self) -> list[Place]:
        return list(dict.fromkeys(far for _, far, is_direct in self.steps if not is_direct))


def walk_column(
    asset_id: int,
    column: str,
    direction: Direction,
    depth: int | None = None,
    as_of: datetime | None = None,
) -> Path:
    return walk_columns([Place(asset_id, column)], direction, depth, as_of)


def walk_columns(
    starts: Collection[Place], direction: Direction, depth: int | None, as_of: datetime | None
) -> Path:
    path, seen, hop = Path(), {start.folded for start in starts}, 1
    # Each place that is looked at, with the last one before it that is no temporary table.
    level = {(start, start) for start in starts}
    passed: set[tuple[Place, Place]] = set()
    while level and (depth is None or hop <= depth):
        following = set()
        while level:
            flows: dict[int, dict[int, Flow]] = defaultdict(dict)
            asked = {place.asset_id for place, _ in level}
            for (near, far), flow in sorted(flows_from(asked, direction, as_of).items()):
                flows[near][far] = flow
            current, level = sorted(level), set()
            for place, origin in current:
                for far, flow in flows[place.asset_id].items():
                    if flow.is_unknown:
                        path.dead_ends.add(origin.asset_id)
                    for name, is_direct in _across(place.column, flow, direction):
                        there = Place(far, name)
                        if flow.is_temporary:
                            if is_direct and (there, origin) not in passed:
                                passed.add((there, origin))
                                level.add((there, origin))
                            continue
                        path.steps.append((origin, there, is_direct))
                        if is_direct and there.folded not in seen:
                            seen.add(there.folded)
                            path.columns.append(there)
                            following.add((there, there))
        level, hop = following, hop + 1
    return path


def _across(column: str, flow: Flow, direction: Direction) -> Iterator[tuple[str, bool]]:
    folded, is_down = column.casefold(), direction == "downstream"
    for link in flow.links:
        if not link.is_certain:
            continue
        here, there = (link.source, link.target) if is_down else (link.target, link.source)
        if here == there == ANY_COLUMN:
            if not flow.fills(column):
                yield column, True
        elif here.casefold() == folded or (here == ALL_ROWS and not is_down):
            yield there, link.is_direct


@dataclass
class Spread:
    """What a fault in one column reaches."""

    hops: dict[int, int] = field(default_factory=dict)
    columns: dict[int, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    """By asset, each column reached, and whether lineage shows that or only cannot rule it out."""


def spread_of(
    asset_id: int, column: str, as_of: datetime | None = None, within: set[int] | None = None
) -> Spread:
    """Unlike a walk, it follows filters and joins, and every edge whose columns are unknown."""
    spread = Spread()
    spread.columns[asset_id][column] = True
    level, hop = {asset_id: {column: True}}, 1
    while level:
        following: dict[int, dict[str, bool]] = defaultdict(dict)
        flows = flows_from(level, "downstream", as_of)
        if within is not None:
            flows = {ends: flow for ends, flow in flows.items() if ends[1] in within}
        doubtful = {
            far
            for (near, far), flow in flows.items()
            if flow.is_only_reported and not all(flow.fills(c) for c in level[near] if c)
        }
        untraced = _untraced(doubtful, as_of)
        for (near, far), flow in flows.items():
            for name, is_sure in _reached(level[near], flow, untraced.get(far, set())):
                if spread.columns[far].get(name, -1) < is_sure:
                    spread.columns[far][name] = following[far][name] = is_sure
                if not flow.is_temporary and far != asset_id:
                    spread.hops.setdefault(far, hop)
        level, hop = following, hop + 1
    return spread


def _reached(faulty: dict[str, bool], flow: Flow, untraced: set[str]) -> Iterator[tuple[str, bool]]:
    for column, is_sure in faulty.items():
        if column == ALL_ROWS:
            yield ALL_ROWS, is_sure
            continue
        if flow.is_unknown:
            yield ALL_ROWS, False
        if column.casefold() in untraced:
            yield column, False
        for link in flow.links:
            if link.source == ANY_COLUMN or is_same_data(link.source, column):
                target = column if link.target == ANY_COLUMN else link.target
                yield target, is_sure and link.is_certain


def is_same_data(one: str, other: str) -> bool:
    """The same column, or a record and one of its fields."""
    one, other = one.casefold(), other.casefold()
    if "." not in one and "." not in other:
        return one == other
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _untraced(asset_ids: set[int], as_of: datetime | None) -> dict[int, set[str]]:
    """The columns that a tool's column lineage leaves out. Their namesakes may well feed them."""
    if not asset_ids:
        return {}
    assets = Asset.objects.filter(id__any=asset_ids).select_related("schema").only("schema__body")
    untraced = {asset.id: {column.name.casefold() for column in asset.columns} for asset in assets}
    for (near, _), flow in flows_from(asset_ids, "upstream", as_of).items():
        untraced[near] -= {link.target.casefold() for link in flow.links}
    return untraced
