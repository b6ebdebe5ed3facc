"""Reports and consumers: the assets that people name. Names are unique whatever their case."""

from catalog import sql
from catalog.models import Asset, Kind
from catalog.parsing.names import MAX_LEAF_LENGTH

MAX_NAME_LENGTH = 150


def audience_named(kind: Kind, name: str) -> Asset:
    """Get or create it, and hold the catalog's lock so that no merge moves what it reads."""
    sql.take_lock(sql.Lock.CATALOG)
    return Asset.objects.get_or_create(kind=kind, leaf=_folded(name), defaults={"name": name})[0]


def audience_exists(kind: Kind, name: str, but: int | None) -> bool:
    return Asset.objects.filter(kind=kind, leaf=_folded(name)).exclude(id=but or 0).exists()


def rename_audience(asset: Asset, name: str) -> None:
    Asset.objects.filter(id=asset.id).update(name=name, leaf=_folded(name))


def _folded(name: str) -> str:
    return name.casefold()[:MAX_LEAF_LENGTH]
