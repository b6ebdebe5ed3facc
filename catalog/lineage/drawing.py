"""Turns a graph into what its template draws: boxes, paths, and a link for each next view."""

from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict
from django.urls import reverse
from django.utils.text import capfirst

from catalog.assets.refreshing import details_of
from catalog.lineage.coverage import columns_of
from catalog.lineage.graphs import DIRECTIONS, Graph, Node, View
from catalog.lineage.layout import CARD_WIDTH, Layout, curve, lay_out
from catalog.lineage.paths import Place
from catalog.models import DatasetName, Edge, Kind, Origin
from catalog.models.assets import AUDIENCES
from catalog.parsing.facts import value_of

HEAD_HEIGHT = 72
ROW_HEIGHT = 22
MAX_ROWS = 24
MAX_LISTED = 12
MARGIN = 64


@dataclass
class Row:
    name: str
    label: str
    state: str  # `value`, `shapes` or empty.
    link: str


@dataclass
class Card:
    node: Node
    title: str
    subtitle: str
    links: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    rows_left_out: int = 0
    buttons: list[dict[str, Any]] = field(default_factory=list)
    x: int = 0
    y: int = 0

    @property
    def height(self) -> int:
        rows = len(self.rows) + bool(self.rows_left_out)
        return (
            HEAD_HEIGHT + ROW_HEIGHT * bool(self.node.gap) + (ROW_HEIGHT * rows + 6 if rows else 0)
        )

    def middle_of(self, column: str | None = None) -> int:
        names = [row.name.casefold() for row in self.rows]
        if column is None or column.casefold() not in names:
            return self.y + HEAD_HEIGHT // 2
        return (
            self.y + HEAD_HEIGHT + 2 + names.index(column.casefold()) * ROW_HEIGHT + ROW_HEIGHT // 2
        )


class Links:
    """Addresses that differ from the present one in a single way."""

    def __init__(self, query: QueryDict) -> None:
        self.query = QueryDict(mutable=True)
        for name, values in query.lists():
            self.query.setlist(name, [value for value in values if value])

    def _with(self, name: str, values: list[str]) -> str:
        query = self.query.copy()
        query.setlist(name, values)
        return f"?{query.urlencode()}"

    def add(self, name: str, value: str) -> str:
        return self._with(name, [*self.query.getlist(name), value])

    def remove(self, name: str, value: str) -> str:
        return self._with(name, [each for each in self.query.getlist(name) if each != value])

    def toggle(self, name: str, value: str) -> str:
        return (self.remove if value in self.query.getlist(name) else self.add)(name, value)

    def focus(self, asset_id: int, column: str = "") -> str:
        query = QueryDict(mutable=True)
        for name in ("hops", "as_of", "group", "view"):
            query.setlist(name, self.query.getlist(name))
        query.update({"focus": str(asset_id)} | ({"column": column} if column else {}))
        return f"?{query.urlencode()}"


def draw(graph: Graph, view: View, query: QueryDict) -> dict[str, Any]:
    links = Links(query)
    metrics = [n.asset.id for n in graph.nodes.values() if n.asset and n.asset.kind == Kind.METRIC]
    names = DatasetName.objects.filter(asset__id__any=metrics)
    formulas = {n.asset_id: value_of(details_of([n.details]).definition) or "" for n in names}
    nodes = sorted(graph.nodes.values(), key=lambda node: (node.hops, not node.asset, node.title))
    cards = {node.key: _card(node, view, links, formulas) for node in nodes}
    layout = lay_out({key: card.height for key, card in cards.items()}, graph.lines)
    for key, card in cards.items():
        card.x, card.y = layout.corners[key]

    lit = {(str(up.asset_id), str(down.asset_id)) for up, down, _ in graph.steps}
    lines = [
        {"path": _path(cards, layout, *ends), **_provenance(ends, edges)}
        for ends, edges in graph.lines.items()
        if ends not in lit
    ]
    for up, down, is_direct in dict.fromkeys(graph.steps):
        if (ends := (str(up.asset_id), str(down.asset_id))) in graph.lines:
            path = _path(cards, layout, *ends, (up, down))
            state = "value" if is_direct else "shapes"
            lines.append({"path": path, "state": state, **_provenance(ends, graph.lines[ends])})
    top = min(card.y for card in cards.values()) - MARGIN
    bottom = max(card.y + card.height for card in cards.values()) + MARGIN
    width = max(card.x for card in cards.values()) + CARD_WIDTH + 2 * MARGIN
    return {
        "cards": list(cards.values()),
        "lines": lines,
        "box": f"{-MARGIN} {top} {width} {bottom - top}",
        "feeders": {key: [cards[up] for up, down in graph.lines if down == key] for key in cards}
        if query.get("view") == "list"
        else {},
        "regroup": [(name, links.remove("apart", name)) for name in view.apart if view.group],
    }


def _card(node: Node, view: View, links: Links, formulas: dict[int, str]) -> Card:
    if not (asset := node.asset):
        action = links.add("more", node.side) if node.side else links.add("apart", node.title)
        title = node.title.capitalize() if node.layer else node.title
        return Card(
            node,
            title,
            "Show more" if node.side else f"Show its {node.members:,}",
            {"open": action},
        )
    title, subtitle = asset.name, formulas.get(asset.id) or str(asset.get_kind_display())
    if asset.kind == Kind.DATASET:
        schema, _, title = asset.name.rpartition("/" if "/" in asset.name.strip("/") else ".")
        subtitle = " · ".join(filter(None, (schema, asset.namespace)))
    card = Card(node, title or asset.name, subtitle, {"page": asset.get_absolute_url()})
    if asset.kind not in AUDIENCES:
        card.links |= {"focus": links.focus(asset.id), "columns": links.toggle("cols", node.key)}
    is_listed = node.key in view.cols[:MAX_LISTED]
    lit = {
        name.casefold(): "value" if by_value else "shapes" for name, by_value in node.lit.items()
    }
    names = [name for name in node.lit if name]
    if is_listed:
        names = [*names, *(n for n in columns_of(asset, view.as_of) if n.casefold() not in lit)]
    for name in names[:MAX_ROWS]:
        label = formulas.get(asset.id) or name
        card.rows.append(
            Row(name, label, lit.get(name.casefold(), ""), links.focus(asset.id, name))
        )
    card.rows_left_out = len(names) - len(card.rows)
    if is_listed and not names:
        card.rows.append(Row("", "No columns are known", "", ""))
    for direction in DIRECTIONS:
        side = f"{direction[0]}{node.key}"
        button = {"side": side, "direction": direction}
        if count := node.hidden.get(direction):
            card.buttons.append(button | {"count": count, "link": links.add("open", side)})
        elif side in view.open or side in view.more:
            name = "more" if side in view.more else "open"
            card.buttons.append(button | {"link": links.remove(name, side)})
    return card


def _path(
    cards: dict[str, Card],
    layout: Layout,
    up: str,
    down: str,
    places: tuple[Place, Place] | None = None,
) -> str:
    source, target = cards[up], cards[down]
    start = source.x + CARD_WIDTH, source.middle_of(places[0].column if places else None)
    end = target.x, target.middle_of(places[1].column if places else None)
    return curve(start, end, layout.lanes.get((up, down), []))


def _provenance(ends: tuple[str, str], edges: list[Edge]) -> dict[str, str]:
    if not edges:
        return {"origin": "folded"}
    origins = {edge.origin for edge in edges}
    first, last = min(e.first_seen_at for e in edges), max(e.last_seen_at for e in edges)
    known = ", ".join(sorted(str(Origin(origin).label) for origin in origins))
    is_pair = all(end.isdecimal() for end in ends)
    # Past a temporary table, the edge that is shown is the last one.
    pair = [edges[0].upstream_id, edges[0].downstream_id]
    return {
        "origin": origins.pop() if len(origins) == 1 else "",
        "title": f"{capfirst(known)}. First seen {first:%d %b %Y}, last {last:%d %b %Y}.",
        "link": reverse("edge", args=pair) if is_pair else "",
    }
