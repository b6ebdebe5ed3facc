"""A first contract for a dataset, from what is known of it."""

from datetime import timedelta
from typing import Any

import yaml

from catalog.assets.curating import curation_of
from catalog.models import Asset
from catalog.parsing.facts import Column
from catalog.schemas.compatibility import DEFAULT_MODE
from catalog.schemas.types import parse_type

LOGICAL_TYPES = {
    **dict.fromkeys(("decimal", "float"), "number"),
    **dict.fromkeys(("struct", "map", "json"), "object"),
    **{family: family for family in ("integer", "boolean", "date", "timestamp", "time", "array")},
}


def draft_of(dataset: Asset) -> str:
    """It promises no more than is true now, and has no rule of its own to run."""
    written = {"name": dataset.name, "description": dataset.description}
    written_object = _present(written) | {"properties": _properties(dataset.columns)}
    document: dict[str, Any] = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": f"headwater-draft-{dataset.id}",
        "name": dataset.name,
        "version": "0.1.0",
        "status": "draft",
        **({"team": {"name": dataset.owner}} if dataset.owner else {}),
        "schema": [written_object],
        "customProperties": [{"property": "compatibility", "value": DEFAULT_MODE}],
    }
    if age := promised_age(dataset):
        minutes = -(-age // timedelta(minutes=1))
        document["slaProperties"] = [{"property": "latency", "value": minutes, "unit": "min"}]
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def promised_age(dataset: Asset) -> timedelta | None:
    """The longest that its owner has said it may go without a load."""
    curation = curation_of(dataset)
    promise = getattr(dataset, "promise", None)
    stated = (
        curation.error_after or curation.warn_after,
        dataset.reported_error_after or dataset.reported_warn_after,
    )
    return next(filter(None, (promise.max_age if promise else None, *stated)), None)


def _properties(columns: list[Column]) -> list[dict[str, Any]]:
    """Columns come in order, each record before its fields."""
    top: dict[str, Any] = {}
    within = [("", top)]
    for column in columns:
        del within[column.depth + 1 :]
        prefix, parent = within[-1]
        family = parse_type(column.type).family
        described = _present(
            {
                "name": column.name.removeprefix(prefix),
                "logicalType": LOGICAL_TYPES.get(family, "string") if family else "",
                "physicalType": column.type,
                "description": column.description,
            }
        )
        holder = parent.setdefault("items", {}) if parent.get("logicalType") == "array" else parent
        holder.setdefault("properties", []).append(described)
        within.append((f"{column.name}.", described))
    return list(top.get("properties", []))


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
