from itertools import combinations, groupby

from django.db.models import Count

from accounts.actors import Actor
from catalog.models import Asset
from headwater.naming import NO_NAMESPACE

# A name in more places than this is a pattern, such as a table for each tenant.
MOST_NAMESAKES = 4
NAMES_READ = 1_000
SUGGESTIONS_SHOWN = 50


def likely_pairs(actor: Actor) -> list[tuple[Asset, Asset]]:
    """Datasets that may be one, seen by two tools at two addresses."""
    datasets = Asset.objects.visible_to(actor).datasets().filter(is_temporary=False)
    shared = datasets.values("leaf").annotate(
        places=Count("namespace", distinct=True), all=Count("*")
    )
    leaves = shared.filter(places__gt=1, all__lte=MOST_NAMESAKES).values("leaf")[:NAMES_READ]
    namesakes = datasets.filter(leaf__in=leaves).defer("description").order_by("leaf", "id")
    pairs = (
        pair
        for _, group in groupby(namesakes, key=lambda dataset: dataset.leaf)
        for pair in combinations(group, 2)
    )
    return [pair for pair in pairs if _are_alike(*pair)][:SUGGESTIONS_SHOWN]


def _are_alike(one: Asset, other: Asset) -> bool:
    if one.environment != other.environment or one.namespace == other.namespace:
        return False
    shorter, longer = sorted((f".{one.name}".casefold(), f".{other.name}".casefold()), key=len)
    if NO_NAMESPACE in (one.namespace, other.namespace):
        return longer.endswith(shorter)
    return one.platform == other.platform and shorter == longer
