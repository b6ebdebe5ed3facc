"""What facets mean for loads, lineage and the catalog."""

from math import inf

import pytest

from catalog.ingest.applying import replay_log
from catalog.models import Access, Asset, Edge, Run
from tests.factories import (
    NOON,
    WAREHOUSE,
    column_lineage,
    dataset,
    load,
    minutes,
    run_event,
    run_id,
    schema,
)


def loaded_minute(api, name="orders"):
    loaded_at = Asset.objects.get(id=api.id_of(name)).last_loaded_at
    return loaded_at and (loaded_at - NOON).total_seconds() / 60


def interval(minute):
    return {"nominalStartTime": minutes(minute).isoformat()}


@pytest.mark.parametrize(("second", "loaded"), [(-120, 0), (-60, 30), (0, 30)])
def test_a_backfill_of_an_older_interval_does_not_renew(api, second, loaded):
    api.send(load("orders", nominalTime=interval(-60)))
    api.send(load("orders", minutes(30), nominalTime=interval(second)))
    assert loaded_minute(api) == loaded


def test_a_run_for_a_future_interval_does_not_make_backfills_of_the_rest(api):
    api.send(
        load("orders", nominalTime=interval(9000)),
        load("orders", minutes(30), nominalTime=interval(0)),
    )
    assert loaded_minute(api) == 30


@pytest.mark.parametrize(
    ("rows", "loaded"),
    [([5, 5, 5, 0], 2), ([5] * 3 + [0] * 30, 2), ([5, 0, 0, 5, 0], 4), ([0, 0], 1), ([5, -1], 1)],
)
def test_no_rows_renew_only_where_that_is_usual(api, rows, loaded):
    api.send(*(load("orders", minutes(minute), rows=count) for minute, count in enumerate(rows)))
    assert loaded_minute(api) == loaded


def _nights(hour):
    return hour % 24 < 4


def _sundays(hour):
    return hour // 24 % 7 == 6


def _outage(hour):
    return 24 * 21 <= hour < 24 * 30


@pytest.mark.parametrize(
    ("step", "is_empty", "broken_from", "until", "loaded"),
    [
        (1, _nights, None, 24 * 5 + 3, 24 * 5 + 3),
        (0.25, _nights, None, 24 * 3 + 3, 24 * 3 + 3),
        (24, _sundays, None, 24 * 27, 24 * 27),
        (1, _nights, None, 24 + 3, 23),  # One night is no habit.
        (1, _nights, 24 * 5, 24 * 5 + 9, 24 * 5 + 3),  # The rows do not come back in the morning.
        (1, _nights, 24 * 5, 24 * 6 + 3, 24 * 5 + 3),  # Nor does the next night excuse that.
        (24, _sundays, 24 * 27, 24 * 29, 24 * 27),
        (1, _outage, 24 * 31, 24 * 34, 24 * 32 - 2),  # Nine empty days excuse one more at most.
    ],
)
def test_no_rows_renew_at_a_time_that_is_always_quiet(
    api, step, is_empty, broken_from, until, loaded
):
    hours = [number * step for number in range(int(until / step) + 1)]
    rows = [0 if is_empty(hour) or hour >= (broken_from or inf) else 500 for hour in hours]
    loads = zip(hours, rows, strict=True)
    api.send(*(load("orders", minutes(60 * (hour - until)), rows=count) for hour, count in loads))
    assert loaded_minute(api) == 60 * (loaded - until)


@pytest.mark.parametrize(
    ("change", "loaded"), [("DROP", 0), ("TRUNCATE", 0), ("ALTER", 0), ("OVERWRITE", 5)]
)
def test_only_new_data_is_a_load(api, change, loaded):
    changed = dataset("orders", lifecycleStateChange={"lifecycleStateChange": change})
    api.send(load("orders"), run_event(at=minutes(5), outputs=[changed]))
    assert loaded_minute(api) == loaded
    assert bool(api.dataset("orders")["dropped_at"]) == (change == "DROP")


def test_a_rename_is_an_edge_from_the_old_name(api):
    old = {"namespace": WAREHOUSE, "name": "old"}
    renamed = dataset(
        "new", lifecycleStateChange={"lifecycleStateChange": "RENAME", "previousIdentifier": old}
    )
    api.send({"eventTime": NOON.isoformat(), "dataset": renamed})
    assert api.lineage("new", "upstream") == ["old"]


def test_column_lineage_narrows_but_leaves_no_input_feeding_nothing(api):
    outputs = [
        dataset(name, columnLineage=column_lineage(x=f"{source}.x"))
        for name, source in ("pa", "qb")
    ]
    start = run_event("START", inputs=["a", "b", "filter"], outputs=["p", "q"])
    api.send(start)
    api.send(run_event(at=minutes(1), outputs=outputs, run_id=run_id(start)))
    assert api.lineage("p", "upstream") == ["a", "filter"]
    assert api.lineage("q", "upstream") == ["b", "filter"]
    assert Edge.objects.count() == 4


def test_the_lineage_facet_states_edges_exactly(api):
    source = {"namespace": WAREHOUSE, "name": "a", "type": "DATASET"}
    entry = {"namespace": WAREHOUSE, "name": "p", "type": "DATASET", "inputs": [source]}
    api.send(run_event(inputs=["b"], job_facets={"lineage": {"entries": [entry]}}))
    assert api.lineage("p", "upstream") == ["a"]


def test_an_old_edge_is_closed_and_kept(api):
    api.send(load("p", inputs=["old"]), load("p", minutes(5), inputs=["new"]))
    edges = Edge.objects.values_list("upstream__name", "is_current", "origin", "reporter")
    assert sorted(edges) == [
        ("new", True, "observed", "https://producer.example"),
        ("old", False, "observed", "https://producer.example"),
    ]


def test_lineage_is_walked_by_depth_and_by_column_through_temporary_tables(api):
    def step(name, source):
        output = dataset(
            name, columnLineage=column_lineage(amount=f"{source}.AMOUNT", id=f"{source}.id")
        )
        return run_event(job=name, inputs=[source], outputs=[output])

    api.send(step("b__dbt_tmp", "a"), step("b", "b__dbt_tmp"), step("c", "b"))
    assert api.lineage("a", "downstream", depth=1) == ["b"]
    assert api.lineage("c", "upstream") == ["a", "b"]
    assert api.get("datasets")["count"] == 3
    found = api.get(f"datasets/{api.id_of('a')}/lineage", direction="downstream", column="amount")
    assert found["columns"] == [{"dataset": api.id_of(name), "name": "amount"} for name in "bc"]


def test_a_merged_id_redirects_and_what_people_wrote_follows(api):
    api.send(load("first"))
    api.send(load("second"))
    old_id = api.id_of("second")
    api.apply("- {dataset: second, owner: Sales}\n- {report: R, datasets: second}")
    api.apply("{consumer: C, reads: second, contact: c@example.com}")
    link = {"identifiers": [{"namespace": WAREHOUSE, "name": "second"}]}
    api.send(run_event(inputs=[dataset("first", symlinks=link)]))

    merged = api.get(f"datasets/{old_id}")
    assert (merged["id"], merged["owner"]) == (api.id_of("first"), "Sales")
    assert api.request("GET", f"/datasets/{old_id}/").url == f"/datasets/{merged['id']}/"
    assert "c@example.com" in api.page(f"/datasets/{merged['id']}/")
    assert api.apply("{report: R, datasets: second}") == ["report R: unchanged"]


def test_a_reported_description_follows_its_source_unless_a_person_wrote_one(api):
    def report(text, minute):
        api.send(
            run_event(
                at=minutes(minute), outputs=[dataset("t", documentation={"description": text})]
            )
        )
        return api.dataset("t")["description"]

    assert [report("one", 1), report("two", 2), report("", 3)] == ["one", "two", "two"]
    api.apply("{dataset: t, description: mine}")
    list(replay_log())
    assert report("three", 4) == "mine"


def test_standard_facets_reach_the_pages_and_unknown_ones_are_kept(api):
    output = dataset(
        "orders",
        schema={"fields": [{"name": "address", "fields": [{"name": "city", "type": "text"}]}]},
        ownership={"owners": [{"name": "team:sales"}]},
        tags={"tags": [{"key": "tier", "value": "gold"}, {"key": "pii", "field": "address"}]},
        version={"datasetVersion": "snap-41"},
        outputStatistics={"rowCount": 12408},
        storage={"storageLayer": "iceberg"},
    )
    job = {
        "sql": {"query": "select 41"},
        "sourceCodeLocation": {"url": "https://git.example/a", "version": "abc123"},
    }
    event = run_event(outputs=[output], job_facets=job, ourOwnFacet={"colour": "teal"})
    api.send(event)

    found = api.dataset("orders")
    assert [column["name"] for column in found["columns"]] == ["address", "address.city"]
    assert (found["owner"], found["tags"]) == ("sales", ["tier:gold"])
    assert all(
        text in api.page(f"/datasets/{found['id']}/") for text in ("Iceberg", "pii", "12,408")
    )
    page = api.page(f"/runs/{run_id(event)}/")
    for text in ("version=snap-41", "select 41", 'href="https://git.example/a"', "abc123", "teal"):
        assert text in page


def test_a_runs_own_tests_count_for_its_one_dataset(api):
    tests = [
        {
            "name": "a",
            "type": "unique",
            "status": "fail",
            "severity": "warn",
            "expected": "0",
            "actual": "3",
        },
        {"name": "b", "status": "skip"},
    ]
    api.send(run_event(inputs=["orders"], test={"tests": tests}))
    [check] = api.get(f"datasets/{api.id_of('orders')}/checks")
    assert (check["kind"], check["result"], check["failure_count"]) == ("unique", "warn", 3)


def test_attempts_at_one_task_are_one_execution(api):
    def attempt(number, dag_run):
        return run_event(
            airflow={"dagRun": {"run_id": dag_run}, "taskInstance": {"try_number": number}}
        )

    events = attempt(1, "monday"), attempt(2, "monday"), attempt(1, "tuesday")
    api.send(*events)
    first, second, other = (Run.objects.get(id=run_id(event)).execution for event in events)
    assert first == second != other


def test_replay_repairs_the_catalog_in_place(api):
    api.send(run_event(inputs=["a"], outputs=[dataset("b", schema=schema("id"))]))
    before = api.dataset("b")
    for model in (Access, Edge, Run):
        model.objects.all().delete()
    Asset.objects.update(schema=None, last_loaded_at=None)
    list(replay_log())
    assert (api.dataset("b"), api.lineage("b", "upstream")) == (before, ["a"])
