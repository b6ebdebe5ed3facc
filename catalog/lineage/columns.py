"""Follows a fault in one column to all that it reaches, or cannot be shown not to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from catalog import sql
from catalog.lineage.edges import ALL_ROWS, Flow, When, flows_from
from catalog.parsing.facts import ANY_COLUMN

SCHEMAS = """
    SELECT id, (SELECT body FROM catalog_content WHERE digest = schema_id)
    FROM catalog_asset
    WHERE id = ANY(%(ids)s::bigint[]) AND schema_id IS NOT NULL
"""

Faulty = dict[str, bool]  # Columns, and whether lineage shows the fault or only cannot rule it out.


class _Named(msgspec.Struct, gc=False):
    name: str


NAMES = msgspec.json.Decoder(list[_Named])


@dataclass
class Spread:
    """What a fault in one column reaches."""

    hops: dict[int, int] = field(default_factory=dict)
    columns: dict[int, Faulty] = field(default_factory=lambda: defaultdict(dict))


def spread_of(
    asset_id: int, column: str, as_of: When = None, within: set[int] | None = None
) -> Spread:
    """Unlike a walk, it follows filters and joins, and every edge whose columns are unknown."""
    spread = Spread()
    spread.columns[asset_id][column] = True
    readers: dict[int, list[tuple[int, Flow]]] = {}
    level, hop = {asset_id: {column: True}}, 1
    while level:
        new = level.keys() - readers.keys()
        readers |= {near: [] for near in new}
        for (near, far), flow in flows_from(new, "downstream", as_of).items():
            if within is None or far in within:
                readers[near].append((far, flow))
        steps = [(faulty, *step) for near, faulty in level.items() for step in readers[near]]
        untraced = _untraced(steps, as_of)
        following: dict[int, Faulty] = defaultdict(dict)
        for faulty, far, flow in steps:
            for name, is_sure in _reached(faulty, flow, untraced.get(far, set())):
                if spread.columns[far].get(name, -1) < is_sure:
                    spread.columns[far][name] = following[far][name] = is_sure
                if not flow.is_temporary and far != asset_id:
                    spread.hops.setdefault(far, hop)
        level, hop = following, hop + 1
    return spread


def _reached(faulty: Faulty, flow: Flow, untraced: set[str]) -> Iterator[tuple[str, bool]]:
    for column, is_sure in faulty.items():
        if column == ALL_ROWS:
            yield ALL_ROWS, is_sure
            continue
        if flow.is_unknown:
            yield ALL_ROWS, False
        if column.casefold() in untraced:
            yield column, False
        roots = (_root(column), ANY_COLUMN)
        for link in [link for link in flow.links if _root(link.source) in roots]:
            if link.source == ANY_COLUMN or is_same_data(link.source, column):
                target = column if link.target == ANY_COLUMN else link.target
                yield target, is_sure and link.is_certain


@lru_cache(maxsize=20_000)
def _root(column: str) -> str:
    return column.casefold().partition(".")[0]


def is_same_data(one: str, other: str) -> bool:
    """The same column, or a record and one of its fields."""
    one, other = f"{one.casefold()}.", f"{other.casefold()}."
    return one.startswith(other) or other.startswith(one)


def _untraced(steps: list[tuple[Faulty, int, Flow]], as_of: When) -> dict[int, set[str]]:
    """Readers' columns that a tool's lineage leaves out, and that a faulty namesake may feed."""
    doubts: dict[int, set[str]] = defaultdict(set)
    for faulty, far, flow in steps:
        if flow.is_only_reported:
            doubts[far].update(name.casefold() for name in faulty if name)
    for _, far, flow in steps:
        _strike_off(doubts[far], flow)
    untraced = {}
    asked = sql.as_array(far for far, names in doubts.items() if names)
    for far, body in sql.query(SCHEMAS, ids=asked):
        if found := doubts[far].intersection([each.name.casefold() for each in NAMES.decode(body)]):
            untraced[far] = found
    for (near, _), flow in flows_from(untraced, "upstream", as_of).items():
        _strike_off(untraced[near], flow)
    return untraced


def _strike_off(names: set[str], flow: Flow) -> None:
    for link in flow.links:
        if not names:
            return
        names.discard(link.target.casefold())
