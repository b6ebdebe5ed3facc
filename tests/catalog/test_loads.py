import json

import pytest

from catalog.ingest.applying import replay_log
from catalog.models import Event
from tests.factories import WAREHOUSE, dataset, load, run_event

LOAD = {
    "dataset": "orders_raw",
    "source": "mysql.orders",
    "ingestion_time": "2026-01-20T10:00Z",
    "schema_version": "v3",
    "record_count": 102345,
}


def post(api, body):
    response = api.request("POST", "/api/v1/loads", json.dumps(body))
    api.settle()
    return response


def test_five_fields_make_a_load_and_an_edge(api):
    assert [post(api, LOAD).status_code, post(api, [LOAD]).status_code] == [201, 201]
    found = api.dataset("orders_raw", "default")
    assert found["last_loaded_at"] == "2026-01-20T10:00:00Z"
    assert api.lineage("orders_raw", "upstream", "default") == ["mysql.orders"]
    assert "102,345 rows" in api.page(f"/datasets/{found['id']}/")
    assert "schema_version:v3" in api.page(f"/runs/{Event.objects.get().run_id}/")


def test_a_schema_version_of_zero_is_kept(api):
    post(api, LOAD | {"schema_version": 0})
    assert "schema_version:0" in api.page(f"/runs/{Event.objects.get().run_id}/")


def test_an_address_is_a_namespace_and_a_name(api):
    post(api, LOAD | {"dataset": f"{WAREHOUSE}/shop.orders"})
    assert api.dataset("shop.orders")["last_loaded_at"]


def test_two_sources_both_keep_their_edge(api):
    post(api, [LOAD | {"namespace": WAREHOUSE, "source": source} for source in "ab"])
    assert api.lineage("orders_raw", "upstream") == ["a", "b"]


def test_a_bare_name_means_the_one_known_dataset_even_after_a_replay(api):
    in_dev = dataset("shop.raw.orders_raw", "postgres://dev.example.com")
    api.send(run_event(inputs=["shop.raw.orders_raw", in_dev]))
    post(api, LOAD)
    api.send(load("other.raw.orders_raw"))
    list(replay_log())
    assert api.dataset("shop.raw.orders_raw")["last_loaded_at"] == "2026-01-20T10:00:00Z"
    assert "could be several datasets" in post(api, LOAD).json()["detail"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ingestion_time": "20/01/2026"}, "[1] ingestion_time: expected ISO 8601"),
        ({"record_count": -1}, "[1] record_count: "),
        ({"dataset": " "}, "[1] dataset: "),
        ({"records": 3}, "[1] records: is not a known field"),
    ],
)
def test_one_bad_load_stores_none(api, change, message):
    response = post(api, [LOAD, LOAD | change])
    assert (response.status_code, Event.objects.count()) == (400, 0)
    assert response.json()["detail"].startswith(message)
