"""What a dataset's Consumers tab shows."""

from typing import Any, NamedTuple

from accounts.actors import Actor
from catalog.assets.owning import speaks_for
from catalog.consumers.registering import shortfalls
from catalog.contracts.drafting import promised_age
from catalog.models import Advisory, Asset, Edge
from catalog.models.assets import AUDIENCES
from catalog.schemas.compatibility import DEFAULT_MODE, WITHOUT_NOTICE
from catalog.warehouses.connecting import tables_of

READERS_SHOWN, ADVISORIES_SHOWN = 50, 20


class Reader(NamedTuple):
    name: str
    seen_as: str
    url: str = ""


def promise_panel(dataset: Asset) -> dict[str, Any]:
    promise = getattr(dataset, "promise", None)
    return {
        "promise": promise,
        "promised_age": promised_age(dataset),
        "without_notice": promise.contract.without_notice
        if promise
        else WITHOUT_NOTICE[DEFAULT_MODE],
    }


def consumers_panel(dataset: Asset, actor: Actor) -> dict[str, Any]:
    registrations = list(dataset.registrations.select_related("consumer").order_by("id"))
    registered = {each.consumer.name.casefold() for each in registrations}
    advisories = Advisory.objects.filter(registration__dataset=dataset).select_related(
        "registration__consumer"
    )
    return promise_panel(dataset) | {
        "registrations": registrations,
        "shortfalls": [
            (each, text)
            for each in registrations
            for text in shortfalls(dataset, each.max_age, each.min_rows)
        ],
        "may_approve": speaks_for(actor, dataset),
        "unregistered": [
            each for each in _readers(dataset) if each.name.casefold() not in registered
        ],
        "advisories": advisories.order_by("-id")[:ADVISORIES_SHOWN],
    }


def _readers(dataset: Asset) -> list[Reader]:
    edges = Edge.objects.filter(upstream=dataset, is_current=True, downstream__is_temporary=False)
    outside = edges.exclude(downstream__kind__in=AUDIENCES).exclude(downstream=dataset)
    assets = Asset.objects.filter(id__in=outside.values("downstream")[:READERS_SHOWN]).order_by(
        "leaf"
    )
    accounts = [name for table in tables_of(dataset) for name, _ in table.readers]
    return [
        *(
            Reader(each.name, f"{each.get_kind_display()} in lineage", each.get_absolute_url())
            for each in assets
        ),
        *(Reader(name, "Account in the warehouse's query statistics") for name in accounts),
    ]
