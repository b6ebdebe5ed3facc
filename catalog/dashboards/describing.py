"""What the page of a metric, a dashboard, an ML model or an API shows."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from accounts.actors import Actor
from catalog.assets.refreshing import details_of
from catalog.assets.restricting import may_see_sql_of
from catalog.dashboards.versions import query_edits
from catalog.lineage.coverage import coverage_of
from catalog.lineage.health import follow_health, health_beneath
from catalog.lineage.impact import reach
from catalog.lineage.paths import Place, walk_column
from catalog.lineage.walking import neighbours
from catalog.models import Access, Asset, DatasetName, Kind, Reader, Run
from catalog.parsing.facts import value_of

CHAINS_SHOWN = 20
LINKS_SHOWN = 40
EDITS_SHOWN = 30
RUNS_SHOWN = 5


@dataclass(frozen=True)
class Link:
    """One step of a chain from a chart down to its sources."""

    asset: Asset
    column: str
    depth: int
    formula: str


@dataclass(frozen=True)
class InputVersion:
    dataset: Asset
    version: str  # As reported or defined, or else empty.
    loaded_at: datetime | None  # The last load before it was read.
    run: Run | None = None

    @property
    def is_behind(self) -> bool:
        newest = self.dataset.last_loaded_at
        return bool(self.loaded_at and newest and newest > self.loaded_at)


def describe(asset: Asset, actor: Actor) -> dict[str, Any]:
    details = details_of([name.details for name in asset.names.all()])
    assets = Asset.objects.visible_to(actor).defer("description")
    coverage = coverage_of(asset)
    sources, readers = (
        assets.filter(id__any=neighbours([asset.id], direction)[asset.id]).order_by("kind", "leaf")
        for direction in ("upstream", "downstream")
    )
    follow_health(sources := sources.with_health(), actor)
    return {
        "asset": asset,
        "health": health_beneath({asset.id: asset.health}, actor)[asset.id],
        "definition": value_of(details.definition),
        "url": value_of(details.url),
        "coverage": coverage,
        "chains": [(name, _chain(asset, name, actor)) for name in coverage.columns[:CHAINS_SHOWN]],
        "sources": sources,
        "readers": [each for each in readers if each.kind not in (Kind.REPORT, Kind.CONSUMER)],
        "report": next((each for each in readers if each.kind == Kind.REPORT), None),
        "downstream": reach([asset.id], "downstream", actor),
        "edits": query_edits([asset.id])[:EDITS_SHOWN] if may_see_sql_of(actor, asset) else [],
        "versions": input_versions(asset, actor),
    }


def _chain(asset: Asset, column: str, actor: Actor) -> list[Link]:
    """Depth first, so that each column stands beneath the one that it feeds."""
    path = walk_column(asset.id, column, "upstream")
    feeding: dict[Place, list[Place]] = {}
    for near, far, is_direct in path.steps:
        feeding.setdefault(near.folded, []).extend([far] if is_direct else [])
    assets = Asset.objects.visible_to(actor).defer("description").prefetch_related("names")
    found = assets.in_bulk({place.asset_id for place in path.columns})
    links: list[Link] = []
    waiting, seen = [(Place(asset.id, column), -1)], set()
    while waiting and len(links) < LINKS_SHOWN:
        place, depth = waiting.pop()
        if place.folded in seen:
            continue
        seen.add(place.folded)
        if depth >= 0:
            source = found[place.asset_id]
            details = details_of([name.details for name in source.names.all()])
            links.append(
                Link(source, place.column, min(depth, 8), value_of(details.definition) or "")
            )
        waiting += [(far, depth + 1) for far in reversed(feeding.get(place.folded, []))]
    return links


def input_versions(asset: Asset, actor: Actor) -> list[InputVersion]:
    """What an ML model's or an API's latest runs read, and the versions that a person pinned."""
    if asset.kind not in (Kind.ML_MODEL, Kind.API):
        return []
    reader = Reader.objects.filter(asset=asset).first()
    read: list[tuple[str, str, Run | None]] = [
        (key, version, None) for key, version in (reader.versions if reader else {}).items()
    ]
    loads = Access.objects.filter(name__in=list(asset.names.all()), loaded_at__isnull=False)
    run_ids = list(loads.order_by("-loaded_at").values_list("activity_id", flat=True)[:RUNS_SHOWN])
    for each in Run.objects.visible_to(actor).filter(id__in=run_ids).order_by("-happened_at"):
        inputs = list(each.activity.inputs.items())[:LINKS_SHOWN]
        read += [(key, value_of(use.version or use.partition) or "", each) for key, use in inputs]
    names = DatasetName.objects.filter(key__in={key for key, *_ in read}).select_related("asset")
    datasets = {str(name.key): name.asset for name in names}
    versions = []
    for key, version, run in read:
        loaded_at = None
        if run:
            earlier = Access.objects.filter(
                name__key=key, loaded_at__lte=run.started_at or run.happened_at
            )
            loaded_at = earlier.order_by("-loaded_at").values_list("loaded_at", flat=True).first()
        versions.append(InputVersion(datasets[key], version, loaded_at, run))
    return versions
