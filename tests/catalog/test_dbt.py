"""What dbt's artifacts mean."""

from itertools import permutations

import pytest

from catalog.ingest.applying import replay_log
from catalog.models import Artifact, Asset, Event, Release, Run
from tests.dbt_artifacts import (
    catalog,
    manifest,
    node,
    post,
    result,
    run_results,
    send,
    source_results,
)
from tests.factories import WAREHOUSE, dataset, minutes, run_event

ORDERS = "shop.public.orders"
RAW = "shop.public.raw"
orders = node("model.orders")
HOURLY = {"warn_after": {"count": 1, "period": "hour"}, "error_after": {"count": None}}
not_null = node(
    "test.not_null_orders_id",
    "model.orders",
    test_metadata={"name": "not_null", "kwargs": {"column_name": "id"}},
)


@pytest.fixture(autouse=True)
def _afternoon(clock):
    clock(30)


def columns(api):
    return [(c["name"], c["type"], c["description"]) for c in api.dataset(ORDERS)["columns"]]


def test_documentation_owners_groups_tags_and_meta_are_read(api):
    group = node("group.sales", owner={"name": "Sales"})
    meta = {"tier": "gold", "pii": False, "nested": {"a": 1}}
    described = orders | {"description": "Checkouts.", "group": "sales", "tags": ["daily"]}
    owned = node("model.fees", group="sales", config={"meta": {"owner": "Ana"}})
    send(api, manifest(group, described | {"meta": meta}, owned))
    found = api.dataset(ORDERS)
    assert (found["description"], found["owner"]) == ("Checkouts.", "Sales")
    assert found["tags"] == ["daily", "group:sales", "pii:false", "tier:gold"]
    assert api.dataset("shop.public.fees")["owner"] == "Ana"


def test_lineage_passes_through_ephemeral_and_semantic_models(api):
    nodes = [
        node("source.raw"),
        node("model.step", "source.raw", config={"materialized": "ephemeral"}),
        node("model.orders.v2", "model.step", alias="orders_v2"),
        node("semantic_model.sales", "model.orders.v2"),
        node("metric.revenue", "semantic_model.sales"),
        node("exposure.board", "metric.revenue"),
    ]
    send(api, manifest(*nodes))
    assert api.lineage(RAW, "downstream", depth=1) == [f"{ORDERS}_v2"]
    assert api.lineage("exposure.board", "upstream") == ["revenue", f"{ORDERS}_v2", RAW]


def test_a_source_is_one_dataset_under_its_identifier_and_dbt_ols_name(api):
    api.send(run_event(inputs=[dataset(RAW)]))
    send(api, manifest(node("source.raw", identifier="raw_export")))
    assert api.dataset(RAW)["name"] == f"{RAW}_export"


def test_a_source_named_like_a_model_stays_apart_from_it(api):
    send(
        api,
        manifest(node("source.orders", identifier="raw"), node("model.orders", "source.orders")),
    )
    assert api.lineage(ORDERS, "upstream") == [RAW]


def test_the_catalogs_columns_outlast_a_manifests_and_take_its_descriptions(api):
    def documented(text, at):
        return manifest(orders | {"columns": {"id": {"name": "id", "description": text}}}, at=at)

    send(api, documented("Key.", 0))
    assert columns(api) == [("id", "", "Key.")]
    stats = {"row_count": {"value": 1234.0}, "num_bytes": {"value": True}}
    seen = catalog("model.orders", at=1, stats=stats, ID="int", TOTAL="numeric")
    send(api, documented("Key.", 1), catalog=seen)
    send(api, documented("Key.", 2), run_results=run_results(result("model.orders"), at=2))
    assert columns(api) == [("ID", "int", "Key."), ("TOTAL", "numeric", "")]
    page = api.page(f"/datasets/{api.id_of(ORDERS)}/")
    assert ("1,234" in page, "<dt>Size" in page) == (True, False)
    for at in range(3, 8):
        send(api, documented(f"Take {at}.", at), catalog=seen)
        assert columns(api)[0] == ("ID", "int", f"Take {at}.")


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_removals_hold_in_any_order_and_after_a_replay(api, order):
    raw, old = node("source.raw"), node("model.old")
    before = (raw, old, node("model.orders", "source.raw", "model.old"), node("exposure.board"))
    ran = run_results(result("model.orders"), result("model.old"))
    imports = [
        {"manifest": manifest(*before), "run_results": ran},
        {"manifest": manifest(*before, at=1)},
        # The first results are still in target/.
        {"manifest": manifest(raw, node("model.orders", "source.raw"), at=2), "run_results": ran},
    ]
    for index in order:
        send(api, **imports[index])
    for _ in range(2):
        assert api.lineage(ORDERS, "upstream") == [RAW]
        removed = Asset.objects.filter(is_removed=True).values_list("name", flat=True)
        assert sorted(removed) == ["board", "shop.public.old"]
        assert Run.objects.count() == 3
        list(replay_log())
    assert "removed from its dbt project" in api.page(f"/datasets/{api.id_of('shop.public.old')}/")
    send(api, manifest(*before, at=3))
    assert not Asset.objects.filter(is_removed=True)


def test_a_partial_run_or_another_target_removes_nothing(api):
    fees = node("model.fees")
    send(api, manifest(orders, fees))
    send(api, manifest(orders, fees, at=1), run_results=run_results(result("model.fees"), at=1))
    send(api, manifest(orders | {"schema": "ana"}, fees | {"deferred": True}, at=2))
    assert not Asset.objects.filter(is_removed=True)


@pytest.mark.parametrize(
    ("ran", "note"),
    [
        (run_results(result("model.orders"), which="generate"), "`generate` runs nothing"),
        (run_results(result("model.orders"), which="compile"), "`compile` runs nothing"),
        (run_results(result("model.orders"), empty=True), ""),
        (run_results(result("model.orders", "skipped")), ""),
        (run_results(result("model.orders", "error")), ""),
        (run_results(result("model.orders", "partial success")), ""),
        (run_results(result("model.orders", "splendid")), "'splendid' is unknown"),
        (run_results(result("model.orders", relation_name="ana.orders")), "not a node of this"),
    ],
)
def test_these_are_not_loads(api, ran, note):
    answer = send(api, manifest(orders | {"relation_name": ORDERS}), run_results=ran)
    assert api.dataset(ORDERS)["last_loaded_at"] is None
    assert [note in each for each in answer["notes"]] == ([True] if note else [])


def test_a_built_model_is_a_load_with_its_rows_and_never_in_the_future(api):
    timing = [{"started_at": minutes(1).isoformat(), "completed_at": "2099-01-01T00:00:00Z"}]
    built = result("model.orders", timing=timing, adapter_response={"rows_affected": 12})
    send(api, manifest(orders), run_results=run_results(built))
    assert Asset.objects.get().last_loaded_at == minutes(30)
    assert "12 rows" in api.page(f"/datasets/{api.id_of(ORDERS)}/")


@pytest.mark.parametrize("status", ["fail", "error", "warn"])
@pytest.mark.parametrize("materialized", ["table", "ephemeral"])
def test_a_failed_test_opens_one_incident_and_a_pass_closes_it(api, status, materialized):
    def test(status, at, which="test"):
        ran = run_results(result(not_null["unique_id"], status), at=at, which=which)
        model = orders | {"config": {"materialized": materialized}}
        send(api, manifest(model, not_null, at=at), run_results=ran)

    expected = 0 if (status, materialized) == ("warn", "ephemeral") else 1
    test(status, 0)
    test(status, 1)
    test("success", 2, which="generate")
    assert len(api.incidents()) == expected
    test("pass", 3)
    assert api.incidents() == []


def test_a_relationship_is_a_check_of_the_table_that_declares_it(api):
    arguments = {"column_name": "id", "model": "{{ get_where_subquery(source('app', 'raw')) }}"}
    test_metadata = {"name": "relationships", "kwargs": arguments}
    test = node("test.related", "source.raw", "model.orders", test_metadata=test_metadata)
    ran = run_results(result("test.related", "fail", failures=3))
    send(api, manifest(node("source.raw"), orders, test), run_results=ran)
    assert [incident["datasets"] for incident in api.incidents()] == [[api.id_of(RAW)]]


def test_a_sources_rule_holds_until_a_person_writes_one(api, clock):
    project = manifest(node("source.raw", freshness=HOURLY))
    send(api, project, sources=source_results("source.raw", "0001-01-01T00:00:00+00:00"))
    assert api.dataset(RAW)["timeliness"] == "unknown"
    send(api, project, sources=source_results("source.raw", minutes(5).isoformat(), at=10))
    page = api.page(f"/datasets/{api.id_of(RAW)}/")
    assert "Delayed after 1 h" in page
    clock(64)
    assert api.dataset(RAW)["timeliness"] == "green"
    clock(66)
    assert (api.dataset(RAW)["timeliness"], len(api.incidents())) == ("yellow", 1)
    api.apply("dataset: raw\nfreshness: {error_after: 4h}")
    assert (api.dataset(RAW)["timeliness"], api.incidents()) == ("green", [])


@pytest.mark.parametrize("later", [node("source.raw"), node("source.other")])
def test_a_rule_ends_when_it_or_its_source_leaves_the_project(api, later):
    measured = source_results("source.raw", minutes(-90).isoformat())
    send(api, manifest(node("source.raw", freshness=HOURLY)), sources=measured)
    assert len(api.incidents()) == 1
    send(api, manifest(later, at=1))
    assert (api.dataset(RAW)["timeliness"], api.incidents()) == ("unknown", [])


def test_files_without_a_manifest_use_the_stored_one(api):
    ran = run_results(result("model.orders"), at=1)
    assert "manifest.json: is required" in post(api, run_results=ran).json()["detail"]
    send(api, manifest(orders))
    assert send(api, namespace="", run_results=ran)["namespace"] == WAREHOUSE
    send(api, catalog=catalog("model.orders", id="int"))
    send(api, catalog=catalog("model.orders", at=2, schema="ana", draft="text"))
    assert (Asset.objects.get().last_loaded_at, columns(api)) == (minutes(1), [("id", "int", "")])
    send(api, manifest(orders), namespace="postgres://dev")
    assert "to tell apart" in post(api, namespace="", run_results=ran).json()["detail"]


def test_a_namespace_is_matched_only_where_one_fits(api):
    def attempt():
        return post(api, namespace="", manifest=manifest(orders)).json()

    api.send(run_event(outputs=[dataset(ORDERS, "mysql://other")]))
    assert "--namespace" in attempt()["detail"]
    api.send(run_event(outputs=[dataset(ORDERS)]))
    assert attempt()["namespace"] == WAREHOUSE
    api.send(run_event(outputs=[dataset(ORDERS, "postgres://dev")]))
    assert f"known in postgres://dev:5432 and {WAREHOUSE}" in attempt()["detail"]


def test_a_release_is_kept_once_and_downloads_as_it_was_sent(api):
    project = manifest(node("model.orders", raw_code="select 1"))
    first = send(api, project, revision="abc123")
    again = send(api, project, revision="def456")
    assert (first["is_new"], again["is_new"], again["release"]) == (True, False, first["release"])
    send(api, project, catalog=catalog("model.orders", id="int"))
    assert [model.objects.count() for model in (Release, Event, Artifact)] == [2, 2, 2]
    path = f"/releases/{first['release']}/manifest.json"
    assert all(text in api.page("/releases/") for text in ("abc123", path))
    assert api.request("GET", path).json()["nodes"]["model.orders"]["raw_code"] == "select 1"
    assert api.request("GET", path.replace("manifest", "catalog")).status_code == 404


def test_secrets_are_removed_but_names_like_theirs_are_not(api):
    documented = {"password": {"name": "password", "description": "A hash."}}
    tokens = node("model.tokens", columns=documented, raw_code="attach 'postgres://a:hunter2@b'")
    failed = result("model.tokens", "error", message="password=hunter2\0")
    ran = run_results(failed, vars={"api_key": "hunter2"})
    release = send(api, manifest(tokens), run_results=ran, namespace="postgres://a:hunter2@b")
    assert api.dataset("shop.public.tokens", "postgres://b")["columns"][0]["name"] == "password"
    files = [f"/releases/{release['release']}/{kind}.json" for kind in ("manifest", "run_results")]
    for path in (*files, "/releases/", f"/events/{Event.objects.get().id}/"):
        assert "hunter2" not in api.page(path)


@pytest.mark.parametrize(
    ("fields", "detail"),
    [
        ({}, "expected at least one of manifest"),
        ({"manifests": {}}, "manifests: is not a known field"),
        ({"manifest": []}, "manifest.json: expected `object`, got `array`"),
        ({"manifest": {"nodes": {}}}, "manifest.json: metadata: is required"),
        ({"manifest": catalog("model.orders")}, "is another kind of artifact"),
        ({"manifest": manifest(orders | {"name": 7})}, "manifest.json: nodes[...].name: expected"),
        (
            {"manifest": manifest(orders), "run_results": run_results({"status": "pass"})},
            "run_results.json: results[0].unique_id: is required",
        ),
        (
            {"manifest": {"metadata": manifest()["metadata"] | {"generated_at": "noon"}}},
            "manifest.json: metadata.generated_at: expected an ISO 8601 time",
        ),
    ],
)
def test_bad_artifacts_are_refused_whole(api, fields, detail):
    response = post(api, **fields)
    assert (response.status_code, detail in response.json()["detail"]) == (400, True), (
        response.json()
    )
    assert [model.objects.count() for model in (Release, Event, Artifact)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("target", "schema", "incidents"),
    [("dev", "dbt_ana", 0), ("prod", "pr_17", 0), ("dev", "public", 2), ("prod", "dbt_marts", 2)],
)
def test_a_developers_target_opens_no_incident(api, target, schema, incidents):
    project = manifest(node("model.orders", schema=schema), node("test.of_nothing"))
    ran = run_results(result("model.orders", "error"), result("test.of_nothing", "fail"))
    send(api, project, run_results=ran, target=target)
    assert len(api.incidents()) == incidents


@pytest.mark.parametrize(("materialized", "timeliness"), [("view", "red"), ("table", "green")])
def test_building_a_view_over_stale_data_renews_nothing(api, clock, materialized, timeliness):
    orders = node("model.orders", "source.raw", config={"materialized": materialized})
    send(
        api,
        manifest(node("source.raw"), orders),
        sources=source_results("source.raw", minutes(-300).isoformat()),
        run_results=run_results(result("model.orders")),
    )
    api.apply("{dataset: orders, freshness: {error_after: 4h}}")
    assert api.dataset("shop.public.orders")["timeliness"] == timeliness


def test_a_test_shows_as_not_run_until_it_has(api):
    project = manifest(node("model.orders"), node("test.has_rows", "model.orders"))
    send(api, project)
    page = f"/datasets/{api.id_of('shop.public.orders')}/"
    assert "Not run yet" in api.page(page, tab="checks")
    assert api.dataset("shop.public.orders")["quality"] == "unknown"
    send(api, project, run_results=run_results(result("test.has_rows", "pass")))
    assert "Not run yet" not in api.page(page, tab="checks")
