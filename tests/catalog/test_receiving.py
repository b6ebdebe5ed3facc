import gzip
import json

import pytest
from django.db import OperationalError

from catalog import sql
from catalog.ingest import applying, bodies
from catalog.models import Event, QueuedEvent, Run
from headwater.limits import MAX_EVENT_BYTES, MAX_NESTING, MAX_REQUEST_BYTES, MAX_VALUES
from tests.factories import dataset, load, minutes, run_event, run_id, schema


def post(api, body, path="lineage", **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return api.client.post(f"/api/v1/{path}", body, "application/json", headers=headers)


def post_gzipped(api, body, path="lineage"):
    return post(api, gzip.compress(body, 1), path, **{"Content-Encoding": "gzip"})


def with_raw_facet(raw):
    return json.dumps(run_event(custom="RAW")).encode().replace(b'"RAW"', raw)


def test_an_acknowledged_event_is_pending_until_applied_and_judged(api):
    assert post(api, load("orders")).status_code == 201
    assert api.get("ingestion")["pending"] == 1
    applying.apply_pending()
    assert api.get("ingestion")["pending"] > 0
    api.settle()
    assert api.get("ingestion")["pending"] == 0


def test_a_raw_event_can_be_read_back(api):
    api.post(event := load("orders"))
    assert api.get(f"events/{Event.objects.get().id}") == event


def test_a_gzipped_event_sent_twice_is_stored_once(api):
    body = json.dumps(run_event()).encode()
    assert [post_gzipped(api, body).status_code, post(api, body).status_code] == [201, 201]
    assert Event.objects.count() == 1


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"eventTime": "yesterday"}, "eventTime"),
        ({"eventTime": "0001-01-01T00:00:00+14:00"}, "eventTime"),
        ({"eventTime": None}, "eventTime"),
        ({"eventType": "DONE"}, "eventType"),
        ({"run": {"runId": "7"}}, "run.runId"),
        ({"run": {}}, "run.runId"),
        ({"job": {"namespace": "n"}}, "job.name"),
        ({"job": {"namespace": "n", "name": "x" * 10_001}}, "job.name"),
        ({"job": None}, "job"),
        ({"inputs": {}}, "inputs"),
        ({"outputs": [dataset("a"), {"name": "b"}]}, "outputs[1].namespace"),
    ],
)
def test_a_bad_event_gets_400_naming_the_field(api, change, field):
    response = post(api, run_event() | change)
    assert response.status_code == 400
    assert response.json()["detail"].startswith(f"{field}: ")
    assert not Event.objects.exists()


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"7", b'{"a": "\xff"}', b"\x1f\x8b", b"1e999"])
def test_a_body_that_is_no_event_gets_400(api, body):
    assert post(api, body).status_code == 400
    assert post(api, body, **{"Content-Encoding": "gzip"}).status_code == 400


def test_a_batch_keeps_its_good_events(api):
    answer = post(api, [load("a"), {"eventTime": 1}, "text", load("b")], "lineage/batch").json()
    assert answer["status"] == "partial_success"
    assert [answer["summary"][key] for key in ("received", "successful", "failed")] == [4, 2, 2]
    assert [failed["index"] for failed in answer["failed_events"]] == [1, 2]
    api.settle()
    assert api.get("datasets")["count"] == 2


@pytest.mark.parametrize("raw", [b"NaN", b"[-Infinity]", b'"cut \\ud83d"', b'"\\u0000"', b"1" * 30])
def test_what_real_encoders_write_is_accepted(api, raw):
    assert post(api, with_raw_facet(raw)).status_code == 201
    assert post(api, b"[%s]" % with_raw_facet(raw), "lineage/batch").json()["status"] == "success"
    api.settle()
    assert len([api.page(run.get_absolute_url()) for run in Run.objects.all()]) == 2


def test_mending_leaves_strings_alone(api):
    post(api, with_raw_facet(rb'[NaN, "NaN \\ud83d \ud83d\ude9a \\u0000"]'))
    stored = json.loads(Event.objects.get().body)["run"]["facets"]["custom"]
    assert stored == [None, "NaN \\ud83d \N{DELIVERY TRUCK} \\u0000"]


@pytest.mark.parametrize(
    ("depth", "status"), [(MAX_NESTING, 201), (MAX_NESTING + 1, 400), (10**6, 400)]
)
def test_nesting_is_limited(api, depth, status):
    inside = depth - 3
    raw = b"[" * inside + b'"token [[[ \\" {{{"' + b"]" * inside
    assert post(api, with_raw_facet(raw)).status_code == status
    api.send()


@pytest.mark.parametrize("depth", [MAX_NESTING, MAX_NESTING + 1, 10**6])
def test_nesting_is_limited_in_the_other_calls_too(api, depth):
    answer = api.request("POST", "/api/v1/definitions", "[" * depth + "]" * depth)
    assert (answer.status_code, b"nested" in answer.content) == (400, depth > MAX_NESTING)


def test_size_is_limited_after_decompression(api):
    room = MAX_EVENT_BYTES - len(with_raw_facet(b'""'))
    assert post_gzipped(api, with_raw_facet(b'"%s"' % (b"x" * room))).status_code == 201
    too_large = with_raw_facet(b'"%s"' % (b"x" * (room + 1)))
    assert post_gzipped(api, too_large).status_code == post(api, too_large).status_code == 413
    in_batch = post(api, b"[%s,%s]" % (too_large, with_raw_facet(b"1")), "lineage/batch").json()
    assert (in_batch["summary"]["successful"], in_batch["summary"]["failed"]) == (1, 1)
    assert post_gzipped(api, b" " * (MAX_REQUEST_BYTES + 1), "lineage/batch").status_code == 413


@pytest.mark.parametrize("path", ["lineage", "lineage/batch"])
def test_millions_of_tiny_values_are_refused_before_they_are_built(api, path):
    assert post(api, b"[" + b"[]," * (MAX_VALUES + 1) + b"0]", path).status_code == 413


def test_overload_gets_503(api):
    with bodies._large_body:
        response = post(api, b" " * (bodies.SMALL_BYTES + 1))
        assert post(api, run_event()).status_code == 201
    assert (response.status_code, response["Retry-After"]) == (503, "5")


def test_a_time_in_the_future_counts_as_its_arrival_and_is_flagged(api, clock):
    ahead, far_ahead = load("a", minutes(5)), load("b", minutes(6))
    api.send(ahead, far_ahead)
    assert api.dataset("a")["last_loaded_at"] == "2026-03-02T12:05:00Z"
    assert api.dataset("b")["last_loaded_at"] == "2026-03-02T12:00:00Z"
    assert "in the future" in api.page(f"/runs/{run_id(far_ahead)}/")


def test_a_malformed_facet_is_noted_and_the_rest_counts(api):
    event = run_event(outputs=[dataset("orders", schema=schema("id"), ownership={"owners": 7})])
    api.send(event)
    assert api.dataset("orders")["columns"][0]["name"] == "id"
    assert "ownership facet was not read" in api.get(f"runs/{run_id(event)}")["notes"][0]


def test_an_event_that_cannot_be_applied_is_set_aside_and_can_be_retried(
    api, signed_in, monkeypatch
):
    def parse_all_but_one(body, *arguments):
        if b'"name":"o"' in body:
            raise RuntimeError("a bug in the parser")
        return parse(body, *arguments)

    parse = applying.PARSERS["openlineage"]
    monkeypatch.setitem(applying.PARSERS, "openlineage", parse_all_but_one)
    api.post(load("a"), run_event(inputs=["i", "j"], outputs=["o", "p"]), load("b"))
    api.settle()
    assert (api.get("ingestion")["failed"], api.get("datasets")["count"]) == (1, 2)
    page = api.page("/ingestion/")
    assert "a bug in the parser" in page
    assert "producer.example" in page

    monkeypatch.setitem(applying.PARSERS, "openlineage", parse)
    signed_in("editor").post(f"/events/{QueuedEvent.objects.get().event_id}/retry/")
    api.send()
    assert api.lineage("o", "upstream") == ["i", "j"]


def test_a_database_fault_while_applying_sets_nothing_aside(api, monkeypatch):
    def time_out(*_):
        sql.execute("SET LOCAL statement_timeout = 1")
        sql.execute("SELECT pg_sleep(5)")

    api.post(load("a"))
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(applying, "write_facts", time_out)
        applying.apply_pending()
    api.send()
    assert api.dataset("a")["last_loaded_at"]
