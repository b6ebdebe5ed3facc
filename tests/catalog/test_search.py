import pytest
from django.http import QueryDict

from accounts.actors import OPERATOR
from catalog.search.searching import Search
from tests.factories import dataset, run_event, schema


def described(name, owner, *tags, namespace="postgres://warehouse.example", text="", **facets):
    return dataset(
        name,
        namespace,
        ownership={"owners": [{"name": owner}]},
        tags={"tags": [{"key": tag} for tag in tags]},
        documentation={"description": text},
        **facets,
    )


@pytest.fixture(autouse=True)
def _catalog(api):
    outputs = [
        described("shop.order_items", "Sales", text="The orders' lines."),
        described("shop.orders", "Sales", "core", text="One row per completed checkout."),
        described("shop.DeliveryWindow", "Supply", "core", schema=schema("carrier_id")),
        described("lake/résumé", "People", namespace="s3://lake"),
        described("shop.orders", "Sales", namespace="postgres://dev.warehouse.example"),
    ]
    api.send(run_event(outputs=outputs))


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("orders", ["shop.orders", "shop.order_items"]),
        ("order", ["shop.orders", "shop.order_items"]),
        ("window", ["shop.DeliveryWindow"]),
        ("deliverywindow", ["shop.DeliveryWindow"]),
        ("carrier", ["shop.DeliveryWindow"]),
        ("completing CHECKOUTS", ["shop.orders"]),
        ("checko", ["shop.orders"]),
        ("resume", ["lake/résumé"]),
        ("orders supply", []),
        ("') | !&:*", []),
    ],
)
def test_words_find_datasets(api, words, names):
    assert [found["name"] for found in api.get("datasets", q=words)["results"]] == names


def test_each_facet_is_counted_under_the_others_filters():
    search = Search(OPERATOR, QueryDict("owner=Sales&tag=core"))
    counts = {facet.name: {c.value: c.count for c in facet.choices} for facet in search.facets()}
    assert len(search.results()) == 1
    assert counts["owner"] == {"Sales": 1, "Supply": 1}
    assert counts["tag"] == {"core": 1}


def test_other_environments_are_left_out_until_asked_for(api):
    assert api.get("datasets")["count"] == 4
    assert api.get("datasets", environment="development")["count"] == 1


def test_lists_are_paged(api):
    first = api.get("datasets", limit=3)
    assert len(first["results"]) == 3
    assert len(api.client.get(first["next"]).json()["results"]) == 1
