"""Stores dataset names, and finds the dataset that a person's words mean."""

from difflib import get_close_matches

import msgspec

from catalog import sql
from catalog.models import Asset, DatasetName, Kind
from catalog.models.assets import CONSUMING, AssetQuerySet
from catalog.parsing.facts import DatasetDetails
from catalog.parsing.names import PRODUCTION, Name, address_of, dataset_name, leaf_of

DETAILS = msgspec.json.Decoder(DatasetDetails)
CANDIDATES_SHOWN = 8

STORED = """
    SELECT key, asset_id, details FROM catalog_datasetname WHERE key = ANY(%(keys)s::uuid[])
"""
# The rows are filled in by `refresh_assets`, before the transaction ends.
NEW_ASSETS = (
    "INSERT INTO catalog_asset (name) SELECT '' FROM generate_series(1, %(n)s) RETURNING id"
)


class NoSuchDataset(Exception):
    pass


class AmbiguousDataset(NoSuchDataset):
    pass


def write_names(names: dict[str, Name], details: dict[str, DatasetDetails]) -> dict[str, int]:
    """Give each new name an asset, and add to what is known of each. Returns their asset ids."""
    asset_ids, changed = {}, {}
    for key, asset_id, stored in sql.query(STORED, keys=list(names)):
        asset_ids[key] = asset_id
        known = DETAILS.decode(stored)
        known.absorb(details[key])
        if (merged := sql.as_json(known)) != stored:
            changed[key] = merged
    if new := [key for key in names if key not in asset_ids]:
        for key, (asset_id,) in zip(new, sql.query(NEW_ASSETS, n=len(new)), strict=True):
            asset_ids[key], changed[key] = asset_id, sql.as_json(details[key])
    rows = [
        {
            "key": key,
            "asset_id": asset_ids[key],
            "namespace": names[key].namespace,
            "name": names[key].name,
            "leaf": leaf_of(names[key].name),
            "details": merged,
        }
        for key, merged in changed.items()
    ]
    sql.upsert(DatasetName, rows)
    return asset_ids


def named_exactly(datasets: AssetQuerySet, namespace: str, name: str) -> AssetQuerySet:
    return datasets.filter(names__key=dataset_name(namespace, name).key)


def find_dataset(datasets: AssetQuerySet, reference: str, suggest: bool = True) -> Asset:
    """By whole name or by a unique ending of one, production first; else by a title."""
    names = DatasetName.objects.filter(leaf=leaf_of(reference), asset__in=datasets)
    matches = [name for name in names.select_related("asset") if _ends_with(name, reference)]
    matches = [name for name in matches if name.asset.kind == Kind.DATASET] or matches
    matches = [name for name in matches if name.asset.environment == PRODUCTION] or matches
    matches = [name for name in matches if name.name == reference] or matches
    assets = {name.asset_id: name.asset for name in matches}
    assets = assets or _titled(datasets, reference)
    if len(assets) == 1:
        return next(iter(assets.values()))
    if assets:
        listed = sorted(asset.address for asset in assets.values())
        more = " or others" if len(listed) > CANDIDATES_SHOWN else ""
        are_twins = len({asset.name for asset in assets.values()}) == 1 and bool(matches)
        advice = ". If they are one table, merge them under Settings, Dataset names"
        raise AmbiguousDataset(
            f"'{reference}' could be {' or '.join(listed[:CANDIDATES_SHOWN])}{more}"
            + (advice if are_twins else "")
        )
    suggestion = _suggestion(datasets, reference) if suggest else ""
    raise NoSuchDataset(f"No dataset is named '{reference}'.{suggestion}")


def _titled(datasets: AssetQuerySet, reference: str) -> dict[int, Asset]:
    found = [
        asset
        for asset in datasets.filter(kind__in=CONSUMING, leaf=leaf_of(reference))
        if reference.casefold() in (asset.name.casefold(), asset.address.casefold())
    ]
    found = [asset for asset in found if not asset.is_removed] or found
    return {a.id: a for a in [asset for asset in found if asset.name == reference] or found}


def reference_to(dataset: Asset) -> str:
    """Words by which `find_dataset` finds just this one: its name, if no other has it."""
    namesakes = DatasetName.objects.filter(leaf=dataset.leaf, name=dataset.name)
    is_shared = dataset.kind in CONSUMING or namesakes.exclude(asset=dataset).exists()
    return dataset.address if is_shared else dataset.name


def _ends_with(name: DatasetName, reference: str) -> bool:
    ending = dataset_name(name.namespace, reference).name
    endings = (f".{ending}", f"/{ending}")
    return reference == address_of(name.namespace, name.name) or f".{name.name}".endswith(endings)


def _suggestion(datasets: AssetQuerySet, reference: str) -> str:
    leaf = leaf_of(reference)
    nearby = dict(datasets.filter(leaf__startswith=leaf[:2]).values_list("leaf", "name")[:2_000])
    close = get_close_matches(leaf, nearby, n=1)
    return f" Did you mean {nearby[close[0]]}?" if close else ""
