"""Chooses what a lineage graph shows: its cards, and the lines between them."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from accounts.actors import Actor
from catalog.lineage.coverage import LAYERS, layer_of
from catalog.lineage.edges import Direction, neighbour_counts
from catalog.lineage.health import follow_health, healths_of
from catalog.lineage.paths import Place, walk_columns
from catalog.lineage.walking import neighbours
from catalog.models import Asset, Derivation, Edge, Health, Kind
from catalog.models.status import worst

NEIGHBOURS_SHOWN = 8
UNFOLDED_AT_ONCE = 24
MAX_CARDS = 300
DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")
RANKS = {health: rank for rank, health in enumerate(Health.values)}


@dataclass(frozen=True)
class View:
    """All that a graph's address says. A side is `u` or `d` and an asset's id, such as `u12`."""

    focus: int
    hops: int = 2
    column: str | None = None
    as_of: datetime | None = None
    group: str = ""
    open: tuple[str, ...] = ()  # Sides expanded beyond the hops.
    more: tuple[str, ...] = ()  # Sides unfolded, once for each time.
    cols: tuple[str, ...] = ()  # Assets whose columns are listed.
    apart: tuple[str, ...] = ()  # Groups shown as their members.


@dataclass
class Node:
    key: str
    title: str
    health: str
    hops: int  # Negative upstream.
    asset: Asset | None = None  # None for a fold or a group.
    members: int = 0
    unhealthy: int = 0
    side: str = ""  # For a fold, the side that it is folded from.
    layer: str = ""
    hidden: dict[str, int] = field(default_factory=dict)  # Neighbours not shown, by direction.
    is_source: bool = False
    gap: str = ""  # Why knowledge of its columns ends here.
    lit: dict[str, bool] = field(default_factory=dict)  # Columns on the path; whether by value.

    @property
    def word(self) -> str:
        return "Quarantined" if self.asset and self.asset.quarantined_at else ""

    @property
    def signal(self) -> str:
        """The one that is at fault, so that a card can say "Late" or "Failing"."""
        if self.asset and self.health in (Health.RED, Health.YELLOW):
            for name in ("timeliness", "quality"):
                if getattr(self.asset, name) == self.health:
                    return name
        return "health"

    @property
    def group(self) -> dict[str, str]:
        asset = self.asset
        if not asset or asset.kind != Kind.DATASET:
            return {"layer": self.layer, "schema": f"{asset.get_kind_display()}s" if asset else ""}
        return {"layer": self.layer, "schema": asset.name.rpartition(".")[0] or asset.namespace}


@dataclass
class Graph:
    nodes: dict[str, Node] = field(default_factory=dict)
    lines: dict[tuple[str, str], list[Edge]] = field(default_factory=lambda: defaultdict(list))
    steps: list[tuple[Place, Place, bool]] = field(default_factory=list)  # From upstream down.
    is_cut_short: bool = False


class _ColumnPath:
    """Followed only from the cards that are shown: below a hub, it reaches most of the catalog."""

    def __init__(self, view: View, direction: Direction) -> None:
        self.direction, self.as_of = direction, view.as_of
        self.waiting = [Place(view.focus, view.column)] if view.column else []
        self.seen = {place.folded for place in self.waiting}
        self.steps: list[tuple[Place, Place, bool]] = []
        self.pairs: set[tuple[int, int]] = set()  # Near and far.
        self.dead_ends: set[int] = set()

    def follow(self, shown: Collection[int]) -> set[int]:
        """One hop on. Returns the assets that it went on from."""
        starts = [place for place in self.waiting if place.asset_id in shown]
        path = walk_columns(starts, self.direction, 1, self.as_of)
        new = [place for place in path.columns if place.folded not in self.seen]
        self.seen.update(place.folded for place in new)
        self.waiting = [place for place in self.waiting if place.asset_id not in shown] + new
        self.dead_ends |= path.dead_ends
        for near, far, is_direct in path.steps:
            self.pairs.add((near.asset_id, far.asset_id))
            ends = (near, far) if self.direction == "downstream" else (far, near)
            self.steps.append((*ends, is_direct))
        return {place.asset_id for place in starts}


def graph_of(view: View, actor: Actor) -> Graph:
    graph, assets = Graph(), Asset.objects.visible_to(actor).with_health()
    dead_ends: set[int] = set()
    hops = {view.focus: 0}
    for direction in DIRECTIONS:
        path = _ColumnPath(view, direction)
        _spread(graph, view, actor, direction, hops, path)
        graph.steps += path.steps
        dead_ends |= path.dead_ends if direction == "upstream" else set()
    shown = assets.defer("description").in_bulk(hops)
    follow_health(shown.values(), actor)
    for asset_id, count in hops.items():
        asset = shown[asset_id]
        graph.nodes[str(asset_id)] = Node(str(asset_id), asset.name, asset.health, count, asset)
    _connect(graph, view, shown)
    _light(graph, view, dead_ends)
    if view.group:
        _group(graph, view)
    return graph


def _spread(
    graph: Graph,
    view: View,
    actor: Actor,
    direction: Direction,
    hops: dict[int, int],
    path: _ColumnPath,
) -> None:
    """Hop by hop from the focus. A column's path is followed to its end."""
    sign = 1 if direction == "downstream" else -1
    on_path = path.pairs
    level, done = [view.focus], set[int]()
    while (path_starts := path.follow(hops)) | (set(level) - done):
        level = [id_ for id_ in level if id_ not in done]
        done.update(level)
        wide = {
            id_
            for id_ in level
            if sign * hops[id_] < view.hops or f"{direction[0]}{id_}" in view.open
        }
        found = neighbours(wide | path_starts, direction, view.as_of)
        reached = {far for each in found.values() for far in each}
        healths = healths_of(reached, actor)
        level = []
        for near, around in sorted(found.items()):
            wanted = [f for f in around if f in healths and (near in wide or (near, f) in on_path)]
            level += [far for far in wanted if far in hops]
            new = sorted(
                (far for far in wanted if far not in hops),
                key=lambda far: ((near, far) not in on_path, RANKS[healths[far]], far),
            )
            side = f"{direction[0]}{near}"
            room = NEIGHBOURS_SHOWN + UNFOLDED_AT_ONCE * view.more.count(side)
            if f"more-{side}" in graph.nodes:
                continue  # A second column's path through a card that is already folded.
            if min(len(new), room) > (left := max(MAX_CARDS - len(hops), 0)):
                room, graph.is_cut_short = left, True
            hops |= dict.fromkeys(new[:room], hops[near] + sign)
            level += new[:room]
            if room and (folded := [healths[far] for far in new[room:]]):
                fold = _summary(f"more-{side}", f"{len(folded):,} more", folded, hops[near] + sign)
                fold.side = side
                graph.nodes[fold.key] = fold
                graph.lines[(str(near), fold.key) if sign > 0 else (fold.key, str(near))] = []


def _summary(key: str, title: str, healths: Collection[str], hops: int) -> Node:
    counts = Counter(healths)
    unhealthy = counts[Health.RED] + counts[Health.YELLOW]
    return Node(key, title, worst(counts), hops, members=len(healths), unhealthy=unhealthy)


def _connect(graph: Graph, view: View, shown: dict[int, Asset]) -> None:
    feeding = neighbours(shown, "upstream", view.as_of)
    sources = {far for each in feeding.values() for far in each}
    namespaces = dict(Asset.objects.filter(id__any=sources).values_list("id", "namespace"))
    drawn = {(f, n): ids for n, each in feeding.items() for f, ids in each.items() if f in shown}
    edges = Edge.objects.filter(id__any=[id_ for ids in drawn.values() for id_ in ids])
    by_id = edges.defer("inferred_history").in_bulk()
    for (far, near), ids in drawn.items():
        graph.lines[str(far), str(near)] = [by_id[id_] for id_ in ids]
    readers, drawn_readers = neighbour_counts(shown, view.as_of), Counter(far for far, _ in drawn)
    for asset_id, asset in shown.items():
        node, own = graph.nodes[str(asset_id)], feeding[asset_id].keys() - {asset_id}
        node.is_source = not own
        node.layer = layer_of(asset, {namespaces[id_] for id_ in own})
        hidden = (len(own - shown.keys()), readers.get(asset_id, 0) - drawn_readers[asset_id])
        for direction, count in zip(DIRECTIONS, hidden, strict=True):
            # Only away from the focus, and not where a fold already counts them.
            is_outward = node.hops <= 0 if direction == "upstream" else node.hops >= 0
            side = f"{direction[0]}{asset_id}"
            is_closed = abs(node.hops) >= view.hops and side not in view.open
            if count > 0 and is_outward and is_closed:
                node.hidden[direction] = count


def _light(graph: Graph, view: View, dead_ends: set[int]) -> None:
    ids = [node.asset.id for node in graph.nodes.values() if node.asset]
    unread = Derivation.objects.filter(asset__id__any=ids).exclude(problem="")
    for asset_id, problem in unread.values_list("asset_id", "problem"):
        graph.nodes[str(asset_id)].gap = problem
    for asset_id in dead_ends.intersection(ids):
        node = graph.nodes[str(asset_id)]
        node.gap = node.gap or "Which columns it uses of an input is not known."
    if view.column:
        graph.nodes[str(view.focus)].lit[view.column] = True
    for up, down, is_direct in graph.steps:
        for place in (up, down):
            if str(place.asset_id) in graph.nodes:
                node = graph.nodes[str(place.asset_id)]
                name = next(
                    (n for n in node.lit if n.casefold() == place.folded.column), place.column
                )
                node.lit[name] = node.lit.get(name, False) or is_direct


def _group(graph: Graph, view: View) -> None:
    """One card for the members of each schema or layer, but for the focus."""
    members = defaultdict(list)
    for node in graph.nodes.values():
        name = node.group[view.group]
        if node.asset and node.asset.id != view.focus and name not in view.apart:
            members[name].append(node)
    moved: dict[str, str] = {}
    for number, (name, nodes) in enumerate(sorted(members.items())):
        hops = min((node.hops for node in nodes), key=abs)
        group = _summary(f"group-{number}", name, [node.health for node in nodes], hops)
        group.layer = name if name in LAYERS else ""
        group.lit = {"": True} if any(node.lit for node in nodes) else {}
        graph.nodes[group.key] = group
        moved |= {graph.nodes.pop(node.key).key: group.key for node in nodes}
    lines, graph.lines = graph.lines, defaultdict(list)
    for (up, down), edges in lines.items():
        ends = moved.get(up, up), moved.get(down, down)
        if ends[0] != ends[1] or up not in moved:
            graph.lines[ends] += edges
