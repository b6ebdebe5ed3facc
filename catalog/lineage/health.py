"""A metric, a dashboard or a report is as healthy as the datasets that it rests on."""

from collections.abc import Iterable
from typing import Any

from accounts.actors import Actor
from catalog.lineage.walking import datasets_beneath, walk
from catalog.models import Asset, Health, Kind, Status
from catalog.models.status import worst


def healths_of(asset_ids: set[int], actor: Actor) -> dict[int, str]:
    assets: Any = Asset.objects.visible_to(actor).filter(id__any=asset_ids).with_health()
    return dict(assets.values_list("id", "health"))


def follow_health(assets: Iterable[Asset], actor: Actor) -> None:
    """Sets `health` on those that are no dataset. They must come `with_health`."""
    readers = [asset for asset in assets if asset.kind != Kind.DATASET]
    healths = health_beneath({asset.id: asset.health for asset in readers}, actor)
    for asset in readers:
        asset.health = healths[asset.id]


def health_beneath(own: dict[int, str], actor: Actor) -> dict[int, str]:
    """`own` is what each reader's own monitors say."""
    if not own:
        return {}
    beneath = datasets_beneath(own)
    healths = healths_of(set().union(*beneath.values()), actor)
    found: dict[int, str] = {}
    for reader, health in own.items():
        parts = [healths[id_] for id_ in beneath[reader]]
        health = worst([health, *parts])
        is_partly_known = health == Health.GREEN and Health.UNMONITORED in parts
        found[reader] = Health.UNKNOWN if is_partly_known else health
    # As on the status page, a fault further up may have reached it.
    green = [id_ for id_, health in found.items() if health == Health.GREEN]
    upstream = walk(green, "upstream")
    above = Status.objects.filter(
        asset__id__any=upstream.hops, health__in=(Health.RED, Health.YELLOW)
    )
    faults = set(above.values_list("asset_id", flat=True))
    found |= {id_: Health.YELLOW for id_ in green if upstream.reached_from([id_]) & faults}
    return found
