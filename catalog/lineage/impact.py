from collections.abc import Collection
from dataclasses import dataclass

from accounts.actors import Actor
from catalog.lineage.health import follow_health
from catalog.lineage.walking import Direction, walk
from catalog.models import Asset, Kind, Registration
from catalog.models.assets import AUDIENCES

DATASETS_SHOWN = 50
ENOUGH_TO_COUNT = 1_000


@dataclass(frozen=True)
class Reach:
    """What lies upstream or downstream of some datasets."""

    nearest: list[tuple[Asset, int]]
    dataset_count: int
    is_cut_short: bool
    reports: list[Asset]
    registrations: list[Registration]

    @property
    def count_in_words(self) -> str:
        return f"{'over ' if self.is_cut_short else ''}{self.dataset_count:,}"

    @property
    def has_more(self) -> bool:
        return self.dataset_count > len(self.nearest)


def reach(dataset_ids: Collection[int], direction: Direction, actor: Actor) -> Reach:
    walked = walk(dataset_ids, direction, enough=ENOUGH_TO_COUNT)
    hops, reached = walked.hops, {*walked.hops, *dataset_ids}
    assets = Asset.objects.visible_to(actor)
    audiences = assets.filter(kind__in=AUDIENCES).order_by("leaf").in_bulk()
    if walked.is_cut_short and direction == "downstream":
        # Below a hub lies most of the catalog, but above the audiences only what they read.
        reached |= walk(audiences, "upstream").reversed().reached_from(dataset_ids)

    datasets = [asset_id for asset_id in hops if asset_id not in audiences]
    nearest = assets.filter(id__in=datasets[:DATASETS_SHOWN]).defer("description").with_health()
    follow_health(nearest, actor)
    affected = [asset for asset in audiences.values() if asset.id in reached]
    registrations = Registration.objects.visible_to(actor).filter(consumer__in=affected)
    return Reach(
        nearest=sorted(((a, hops[a.id]) for a in nearest), key=lambda n: (n[1], n[0].name)),
        dataset_count=len(datasets),
        is_cut_short=walked.is_cut_short,
        reports=[asset for asset in affected if asset.kind == Kind.REPORT],
        registrations=[
            registration
            for registration in registrations.select_related("consumer").order_by("consumer__leaf")
            if registration.dataset_id in reached and registration.approved_at
        ],
    )
