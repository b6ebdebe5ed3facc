from collections.abc import Collection, Iterable
from itertools import chain, combinations, groupby, islice

from django.db.models import Count, F, Max, Min, Q

from accounts.actors import Actor
from catalog import sql
from catalog.models import Asset, DatasetName, Namesake, NamespaceAlias, Source
from catalog.parsing.names import PRODUCTION, Name, environment_of, leaf_of, platform_of
from headwater.naming import NO_NAMESPACE

# A name in more places than this is a pattern, such as a table for each tenant.
MOST_NAMESAKES = 4
NAMES_READ = 1_000
SUGGESTIONS_SHOWN = 50
NAMES_SAMPLED = 100

NOTE_NAMESAKES = """
    INSERT INTO catalog_namesake (asset_id)
    SELECT id FROM catalog_asset AS asset
    WHERE id = ANY(%(ids)s::bigint[]) AND EXISTS (
        SELECT FROM catalog_asset WHERE leaf = asset.leaf AND namespace <> asset.namespace OFFSET 0
    )
    ON CONFLICT DO NOTHING
"""


def note_namesakes(asset_ids: Collection[int]) -> None:
    """Call it for assets that may have a new name, under the catalog's lock."""
    if asset_ids:
        sql.execute(NOTE_NAMESAKES, ids=sql.as_array(asset_ids))


def likely_pairs(actor: Actor) -> list[tuple[Asset, Asset]]:
    """Datasets that may be one, seen by two tools at two addresses."""
    datasets = Asset.objects.visible_to(actor).datasets().filter(is_temporary=False)
    shared = datasets.filter(leaf__in=Namesake.objects.values("asset__leaf")).values("leaf")
    counted = shared.annotate(one=Min("namespace"), other=Max("namespace"), all=Count("*"))
    few = counted.filter(one__lt=F("other"), all__lte=MOST_NAMESAKES)
    leaves = list(few.values_list("leaf", flat=True)[:NAMES_READ])
    namesakes = datasets.filter(leaf__in=leaves).defer("description").order_by("leaf", "id")
    pairs = (
        pair
        for _, group in groupby(namesakes, key=lambda dataset: dataset.leaf)
        for pair in combinations(group, 2)
    )
    return [pair for pair in pairs if _are_alike(*pair)][:SUGGESTIONS_SHOWN]


def twin_namespaces(namespace: str, names: Iterable[Name | DatasetName]) -> list[str]:
    """The other addresses at which production has these tables, and which may be this warehouse."""
    sample = [
        each
        for each in islice(names, NAMES_SAMPLED)
        if environment_of(namespace, each.name) == PRODUCTION
    ]
    own = DatasetName.objects.filter(key__in=[each.key for each in sample])
    aliases = NamespaceAlias.objects.filter(Q(alias=namespace) | Q(namespace=namespace))
    settled = {namespace, *chain(*aliases.values_list("alias", "namespace"))}
    for one, others in Source.objects.values_list("namespace", "differs_from"):
        if one == namespace:
            settled.update(others)
        elif namespace in others:
            settled.add(one)
    twins = (
        DatasetName.objects.filter(
            leaf__in={leaf_of(each.name) for each in sample},
            name__in=[each.name for each in sample],
            namespace__startswith=f"{platform_of(namespace)}:",
            asset__environment=PRODUCTION,
        )
        .exclude(namespace__in=settled)
        .exclude(asset__in=own.values("asset"))
        .exclude(name__in=own.exclude(asset__environment=PRODUCTION).values("name"))
    )
    others = sorted(twins.values_list("namespace", flat=True).distinct()[:MOST_NAMESAKES])
    return others if len(others) < MOST_NAMESAKES else []


def warn_of_twins(others: list[str]) -> str:
    return (
        f"Tables of the same names are also known at {' and '.join(others)}. If that is this "
        "warehouse, a fault seen at one address does not reach reports on the other: "
        "alias them under Settings, Dataset names."
    )


def _are_alike(one: Asset, other: Asset) -> bool:
    if one.environment != other.environment or one.namespace == other.namespace:
        return False
    shorter, longer = sorted((f".{one.name}".casefold(), f".{other.name}".casefold()), key=len)
    if NO_NAMESPACE in (one.namespace, other.namespace):
        return longer.endswith(shorter)
    return one.platform == other.platform and shorter == longer
