from collections.abc import Collection
from dataclasses import dataclass

from accounts.actors import Actor
from catalog.lineage.walking import Direction, walk
from catalog.models import Asset, Kind, Registration
from catalog.models.assets import AUDIENCES

DATASETS_SHOWN = 50


@dataclass(frozen=True)
class Reach:
    """What lies upstream or downstream of some datasets."""

    nearest: list[tuple[Asset, int]]
    dataset_count: int
    reports: list[Asset]
    registrations: list[Registration]

    @property
    def hidden_count(self) -> int:
        return self.dataset_count - len(self.nearest)

    @property
    def consumer_count(self) -> int:
        return len({registration.consumer_id for registration in self.registrations})


def reach(dataset_ids: Collection[int], direction: Direction, actor: Actor) -> Reach:
    hops = walk(dataset_ids, direction).hops
    assets = Asset.objects.visible_to(actor)
    audiences = [asset for asset in assets.filter(kind__in=AUDIENCES) if asset.id in hops]
    audience_ids = {asset.id for asset in audiences}
    datasets = [asset_id for asset_id in hops if asset_id not in audience_ids]
    nearest = assets.filter(id__in=datasets[:DATASETS_SHOWN]).defer("description").with_health()
    registrations = Registration.objects.visible_to(actor).filter(consumer__in=audience_ids)
    return Reach(
        nearest=sorted(((a, hops[a.id]) for a in nearest), key=lambda n: (n[1], n[0].name)),
        dataset_count=len(datasets),
        reports=sorted((a for a in audiences if a.kind == Kind.REPORT), key=lambda a: a.name),
        registrations=[
            registration
            for registration in registrations.select_related("consumer").order_by("consumer__leaf")
            if registration.dataset_id in hops or registration.dataset_id in dataset_ids
        ],
    )
