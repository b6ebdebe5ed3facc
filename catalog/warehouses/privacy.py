"""How much of a column's values Headwater may keep."""

import hmac
from collections.abc import Callable, Collection
from enum import Enum
from typing import Any

from django.conf import settings

from catalog.models import Curation, DriftMeasure, Profile
from catalog.models.assets import Sensitivity

HIDDEN = {Sensitivity.CONFIDENTIAL, Sensitivity.RESTRICTED}
COUNTS_ONLY = ("name", "family", "nulls", "distinct", "error")
WITHOUT_VALUES = "without values"


class Keep(Enum):
    NO_VALUES = 0
    FINGERPRINTS = 1  # Of text. Not classified.
    VALUES = 2


def fingerprint(*values: object) -> str:
    """Keyed, so that nobody with only the database can test a guess."""
    key = f"fingerprints {settings.ENCRYPTION_KEY}".encode()
    return hmac.digest(key, "\0".join(map(str, values)).encode(), "sha256")[:8].hex()


def keeping(name_key: str) -> Callable[[str], Keep]:
    """By column. The stricter of its own class and its dataset's counts."""
    curation = Curation.objects.filter(asset__names__key=name_key).first() or Curation()
    written = {name.casefold(): fields for name, fields in curation.columns.items()}

    def keep(column: str) -> Keep:
        classes = {curation.sensitivity, written.get(column.casefold(), {}).get("sensitivity", "")}
        if classes & HIDDEN:
            return Keep.NO_VALUES
        return Keep.VALUES if any(classes) else Keep.FINGERPRINTS

    return keep


def stripped(column: dict[str, Any], keep: Keep) -> dict[str, Any]:
    """A column's profile, without what may not be kept."""
    if keep == Keep.NO_VALUES:
        return {key: column[key] for key in COUNTS_ONLY if key in column} | {"is_hidden": True}
    if keep == Keep.FINGERPRINTS and column["family"] == "text" and "top" in column:
        return column | {"top": [[mark, None, count] for mark, _, count in column["top"]]}
    return column


def purge_values(asset_ids: Collection[int]) -> None:
    """Call, under the catalog's lock, whenever these datasets' classes may have changed."""
    for model in (Profile, DriftMeasure):
        stored = model.objects.filter(name__asset__in=asset_ids)
        for key in stored.values_list("name_id", flat=True).distinct():
            (_purge_profiles if model is Profile else _purge_drift)(str(key), keeping(str(key)))


def _purge_profiles(name_key: str, keep: Callable[[str], Keep]) -> None:
    for profile in Profile.objects.filter(name__key=name_key).iterator(100):
        kept = [stripped(column, keep(column["name"])) for column in profile.columns]
        if kept != profile.columns:
            Profile.objects.filter(id=profile.id).update(columns=kept)


def _purge_drift(name_key: str, keep: Callable[[str], Keep]) -> None:
    measures = DriftMeasure.objects.filter(name__key=name_key)
    for column in measures.values_list("column", flat=True).distinct():
        own = measures.filter(column=column)
        if keep(column) == Keep.NO_VALUES:  # A number's bins are values.
            numbers = own.filter(basis__startswith="number").exclude(basis__contains=WITHOUT_VALUES)
            numbers.update(distribution={}, bins=[], basis="purged")
        if keep(column) != Keep.VALUES:
            for measure in own.filter(basis__startswith="text", bins__icontains='"='):
                own.filter(id=measure.id).update(bins=unlabelled(measure.bins))


def unlabelled(bins: list[list[Any]]) -> list[list[Any]]:
    """A category's own text is stored after `=`."""
    return [
        [fingerprint(label[1:]) if str(label).startswith("=") else label, *counts]
        for label, *counts in bins
    ]
