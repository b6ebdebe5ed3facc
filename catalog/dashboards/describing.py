"""What the page of a metric, a dashboard, an ML model or an API shows."""

from typing import Any

from accounts.actors import Actor
from catalog.assets.refreshing import details_of
from catalog.models import Asset
from catalog.parsing.facts import value_of


def describe(asset: Asset, actor: Actor) -> dict[str, Any]:
    details = details_of([name.details for name in asset.names.all()])
    return {"asset": asset, "definition": value_of(details.definition)}
