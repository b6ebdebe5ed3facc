"""Saves what people write about a dataset."""

from collections.abc import Collection

from django import forms
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit_each
from catalog import sql
from catalog.assets.names import write_names
from catalog.assets.owning import speaks_for
from catalog.assets.refreshing import refresh_assets
from catalog.assets.restricting import closed_to
from catalog.assets.written import Values, set_values, split_key, values_of
from catalog.history.recording import Author
from catalog.ingest.rejudging import judge_assets_again
from catalog.models import Asset, Curation
from catalog.models.assets import Sensitivity
from catalog.parsing.facts import DatasetDetails
from catalog.parsing.names import ENVIRONMENTS, dataset_name
from catalog.warehouses.privacy import purge_values

ONLY_ITS_OWNER = (
    "Only its owner or an admin may change the owner, class or queries of a restricted dataset."
)


def environment_from(text: str) -> str:
    if text and text.lower() not in ENVIRONMENTS:
        # A misspelt "production" would silence the dataset's incidents.
        raise forms.ValidationError("Give production, staging or development.")
    return ENVIRONMENTS.get(text.lower(), "")


def may_change(actor: Actor, dataset: Asset, keys: Collection[str]) -> bool:
    """Or any editor could open a restricted dataset, by owning it or by lowering its class."""
    if dataset.sensitivity != Sensitivity.RESTRICTED:
        return True
    if "sample_queries" in keys and closed_to(actor).filter(id=dataset.id).exists():
        return False  # They would overwrite what they cannot see.
    is_guarded = any(key == "owner" or split_key(key)[1] == "sensitivity" for key in keys)
    return not is_guarded or speaks_for(actor, dataset)


def curation_of(dataset: Asset) -> Curation:
    return getattr(dataset, "curation", None) or Curation(asset=dataset)


def save_curation(curation: Curation, keys: list[str], actor: Actor, via: str = "") -> None:
    save_curations([(curation, keys)], actor, via)


@transaction.atomic
def save_curations(changed: list[tuple[Curation, list[str]]], actor: Actor, via: str = "") -> None:
    """Save only the values with these keys, so that what others saved meanwhile stays."""
    sql.take_lock(sql.Lock.CATALOG)
    stored = Curation.objects.in_bulk([curation.asset_id for curation, _ in changed])
    curations: list[Curation] = []
    audited: list[tuple[str, dict[str, object]]] = []
    for edited, keys in changed:
        if not may_change(actor, edited.asset, keys):
            raise PermissionDenied(f"{edited.asset.name}: {ONLY_ITS_OWNER}")
        curations.append(stored.get(edited.asset_id) or Curation(asset_id=edited.asset_id))
        if "set_by_yaml" in keys:
            curations[-1].set_by_yaml = edited.set_by_yaml
        said = values_of(edited)
        values = {key: said.get(key) for key in keys if key != "set_by_yaml"}
        if _restricts(edited.asset, values) and not values.get("owner", curations[-1].owner):
            values["owner"] = edited.asset.owner  # From now on, tools cannot name its owner.
        set_values(curations[-1], values)
        audited.append((edited.asset.address, {k: str(v or "") for k, v in values.items()}))
    fields = [field.name for field in Curation._meta.concrete_fields if not field.primary_key]
    Curation.objects.bulk_create(
        curations, update_conflicts=True, unique_fields=["asset"], update_fields=fields
    )
    ids, now = {curation.asset_id for curation in curations}, timezone.now()
    refresh_assets(assets=ids, reindex=ids, cause=Author.of(actor, via))
    purge_values(ids)
    judge_assets_again(ids, now)
    audit_each(actor, "dataset.curated", audited)


def _restricts(dataset: Asset, values: Values) -> bool:
    classes = [value for key, value in values.items() if split_key(key)[1] == "sensitivity"]
    return dataset.sensitivity != Sensitivity.RESTRICTED and Sensitivity.RESTRICTED in classes


@transaction.atomic
def declare_dataset(namespace: str, name: str, actor: Actor) -> Asset:
    """Add a dataset that no pipeline has reported yet."""
    sql.take_lock(sql.Lock.CATALOG)
    stored = dataset_name(namespace, name)
    write_names({stored.key: stored}, {stored.key: DatasetDetails()})
    ids = refresh_assets(names=[stored.key], cause=Author.of(actor, "YAML"))
    return Asset.objects.get(id=ids[stored.key])
