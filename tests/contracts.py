"""Contracts with defaults, so that a test states only what matters to it."""

import json

import yaml

from tests.factories import NOON, WAREHOUSE, dataset, run_event

ORDERS = {
    "order_id": "text",
    "amount_cents": "int32",
    "currency": "text",
    "placed_at": "timestamp",
    "coupon": "text",
}
FINANCE = """
consumer: Finance
reads: orders
fields: [order_id, amount_cents, currency, placed_at]
contact: finance@example.com
freshness: daily
"""


def columns(**changed):
    """`columns(coupon=None)` leaves one out."""
    return {name: type_ for name, type_ in (ORDERS | changed).items() if type_}


def contract(mode=None, version="1.0.0", more=(), name="orders", **changed):
    """A column's value is its type, or its whole property."""
    properties = [
        {"name": column} | (given if isinstance(given, dict) else {"physicalType": given})
        for column, given in columns(**changed).items()
    ]
    document = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": name,
        "version": version,
        "status": "active",
        "schema": [{"name": name, "properties": properties}],
        "customProperties": [{"property": "compatibility", "value": mode}] if mode else [],
    }
    return yaml.safe_dump(document | dict(more), sort_keys=False)


def orders_load(at=NOON, name="orders", namespace=WAREHOUSE, **changed):
    fields = [{"name": column, "type": type_} for column, type_ in columns(**changed).items()]
    written = dataset(name, namespace, schema={"fields": fields})
    return run_event(at=at, job=f"build_{name}", outputs=[written])


def check(api, status=200, **asked):
    response = api.request("POST", "/api/v1/contracts/check", json.dumps(asked))
    assert response.status_code == status, response.content
    return response.json()
