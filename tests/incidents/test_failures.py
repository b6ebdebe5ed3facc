"""Failed runs and failed checks, and how they group."""

from itertools import permutations
from uuid import UUID

import pytest
from django.db import transaction

from incidents.models import Finding
from tests.factories import (
    WAREHOUSE,
    assertions,
    check_run,
    dataset,
    failure,
    load,
    minutes,
    parent,
    run_event,
    run_id,
)


@pytest.fixture(autouse=True)
def _an_hour_later(clock):
    clock(60)


def titles(api, state="open"):
    return sorted(incident["title"] for incident in api.incidents(state))


def declare(api, **warn_after):
    for name, allowance in warn_after.items():
        api.apply(
            f"{{dataset: {name}, namespace: '{WAREHOUSE}', freshness: {{warn_after: {allowance}}}}}"
        )


def test_repeated_failures_are_one_incident_until_a_success(api):
    for minute in range(3):
        api.send(failure("orders", minutes(minute)))
    [incident] = api.incidents()
    assert incident["datasets"] == [incident["root_dataset"]] == [api.id_of("orders")]
    assert api.dataset("orders")["timeliness"] == "yellow"
    api.send(load("orders", minutes(9)))
    assert (titles(api), titles(api, "resolved")) == ([], ["build_orders failed"])


@pytest.mark.parametrize("ids", [(1, 2), (2, 1)])
def test_a_failure_at_the_instant_of_a_success_stands_until_the_next(api, ids):
    first, second = (str(UUID(int=number)) for number in ids)
    api.send(failure("orders", run_id=first), load("orders", run_id=second))
    assert titles(api) == ["build_orders failed"]
    api.send(load("orders", minutes(1)))
    assert titles(api) == []


def test_an_older_success_that_arrives_late_is_no_recovery(api):
    api.send(failure("orders", minutes(5)))
    api.send(load("orders", minutes(1)))
    assert titles(api) == ["build_orders failed"]


def test_a_success_at_another_output_is_no_recovery(api):
    api.send(run_event(outputs=["a"]), run_event("FAIL", minutes(1), outputs=["a"]))
    api.send(run_event(at=minutes(2), outputs=["b"]))
    assert titles(api) == ["build failed"]


def test_a_job_that_names_a_new_file_each_run_recovers(api):
    api.send(run_event("FAIL", outputs=["export-1.csv"]))
    api.send(run_event(at=minutes(2), outputs=["export-2.csv"]))
    assert titles(api) == []


def test_a_failure_that_names_nothing_holds_up_the_jobs_usual_outputs(api):
    failed = run_event("FAIL", minutes(5), "build_orders")
    api.send(load("orders"), load("revenue", inputs=["orders"]), failed)
    assert api.incidents()[0]["datasets"] == [api.id_of("orders")]
    page = api.page(f"/runs/{run_id(failed)}/")
    assert "Holds up" in page
    assert "revenue" in page


def command(minute, *tables, last="COMPLETE"):
    """A run that names nothing itself, two levels above those that each build on the last."""
    outer = run_event(last, minutes(minute + 5), "nightly")
    whole = run_event(last, minutes(minute + 4), "dbt", parent=parent(outer))
    kinds = ["COMPLETE"] * (len(tables) - 1) + [last]
    inner = [
        run_event(kind, minutes(minute + n), name, tables[:n], [name], parent=parent(whole))
        for n, (kind, name) in enumerate(zip(kinds, tables, strict=True))
    ]
    return [outer, whole, *inner]


def test_a_command_that_fails_before_it_runs_anything_holds_up_what_it_last_built(api):
    api.send(*command(0, "orders", "revenue"))
    declare(api, revenue="9h")
    api.apply("{report: Sales, datasets: [revenue]}")
    api.send(*(run_event("FAIL", minutes(minute), "nightly") for minute in (10, 11)))
    [incident] = api.incidents()
    assert incident["title"] == "nightly failed"
    assert sorted(incident["datasets"]) == sorted(map(api.id_of, ("orders", "revenue")))
    assert api.report("Sales")["status"] == "yellow"
    api.send(*command(20, "orders", "revenue"))
    assert (titles(api), api.report("Sales")["status"]) == ([], "green")


def test_a_command_that_fails_later_holds_up_only_what_failed_inside_it(api):
    api.send(*command(0, "orders", "revenue"))
    outer, *inside = command(10, "orders", "revenue")
    api.send(outer | {"eventType": "FAIL"}, *inside)
    assert [incident["datasets"] for incident in api.incidents()] == [[]]
    api.send(*command(20, "orders", "revenue"), *command(30, "orders", "revenue", last="FAIL"))
    assert [incident["datasets"] for incident in api.incidents()] == [[api.id_of("revenue")]]


def test_an_abort_and_a_fault_outside_production_open_no_incident(api):
    in_dev = dataset("orders", "postgres://dev.example.com")
    api.send(run_event("ABORT", outputs=["orders"]), run_event("FAIL", job="dev", outputs=[in_dev]))
    assert titles(api) == []


def test_a_failure_that_climbs_through_parent_runs_is_one_incident(api):
    dag = run_event("FAIL", minutes(3), "dag")
    task = run_event("FAIL", minutes(2), "task", outputs=["orders"], parent=parent(dag))
    kind = {"jobType": {"integration": "DBT", "jobType": "SQL"}}
    step = run_event("FAIL", minutes(1), "step", job_facets=kind, parent=parent(task))
    for events in permutations([dag, task, step]):
        with transaction.atomic():
            for event in events:
                api.send(event)
            assert (titles(api), titles(api, "resolved")) == (["task failed"], [])
            transaction.set_rollback(True)


def test_a_failed_assertion_opens_one_incident_and_a_pass_closes_it(api):
    tested = dataset("orders", dataQualityAssertions=assertions(id=False, total=True))
    api.send(
        run_event("FAIL", job="test", inputs=[tested]), check_run("orders", minutes(1), id=False)
    )
    assert (titles(api), api.dataset("orders")["quality"]) == (
        ["orders: not_null on id failed"],
        "red",
    )
    api.send(check_run("orders", minutes(2), total=True))
    assert api.dataset("orders")["quality"] == "red"
    api.send(check_run("orders", minutes(3), id=True))
    assert (titles(api), api.dataset("orders")["quality"]) == ([], "green")


@pytest.mark.parametrize(
    ("sent", "result"),
    [({"success": False, "severity": "warn"}, "warn"), ({"success": None}, "error")],
)
def test_a_warning_or_a_check_with_no_verdict_is_yellow(api, sent, result):
    facet = {"assertions": [{"assertion": "unique", **sent}]}
    api.send(run_event(inputs=[dataset("orders", dataQualityAssertions=facet)]))
    assert api.dataset("orders")["quality"] == "yellow"
    assert api.get(f"datasets/{api.id_of('orders')}/checks")[0]["result"] == result


@pytest.mark.parametrize(("loads_after", "days"), [(False, 8), (True, 2)])
def test_an_old_pass_stops_being_evidence(api, clock, loads_after, days):
    api.send(check_run("orders", id=True), load("orders", minutes(1 if loads_after else -1)))
    clock(days * 1440 - 1)
    assert api.dataset("orders")["quality"] == "green"
    clock(days * 1440)
    assert api.dataset("orders")["quality"] == "unknown"


@pytest.mark.parametrize("fault", [failure, lambda name, at: check_run(name, at, id=False)])
def test_a_dismissed_fault_returns_if_it_happens_again(api, clock, signed_in, fault):
    api.send(fault("orders", minutes(5)))
    signed_in("editor").post(f"/findings/{Finding.objects.get().id}/dismiss/")
    assert titles(api) == []
    api.send(fault("orders", minutes(1)))
    assert titles(api) == []
    clock(70)
    api.send(fault("orders", minutes(65)))
    assert (len(titles(api)), len(titles(api, "resolved"))) == (1, 1)


def test_lateness_downstream_joins_its_cause_even_when_seen_first(api, clock):
    declare(api, raw="4h", mart="2h")
    api.send(load("raw"), load("staging", inputs=["raw"]), load("mart", inputs=["staging"]))
    clock(130)
    [first] = api.incidents()
    clock(250)
    [incident] = api.incidents()
    assert (incident["id"], incident["root_dataset"]) == (first["id"], api.id_of("raw"))
    assert incident["datasets"] == sorted(map(api.id_of, ("raw", "mart")))


def test_unrelated_faults_stay_apart_where_they_meet(api, clock):
    declare(api, mart="2h")
    api.send(load("a"), load("b"), load("mart", inputs=["a", "b"]))
    api.send(failure("a", minutes(10)), failure("b", minutes(20)))
    clock(130)
    assert titles(api) == ["build_a failed", "build_b failed"]


def test_incidents_merge_and_split_as_late_events_correct_the_past(api, clock):
    declare(api, left="2h", right="2h")
    api.send(load("raw"), load("left", inputs=["raw"]), load("right", inputs=["raw"]))
    clock(130)
    ids = [incident["id"] for incident in api.incidents()]
    api.send(failure("raw", minutes(-10)), failure("raw", minutes(30)))
    assert titles(api) == ["build_raw failed"]
    assert api.request("GET", f"/incidents/{max(ids)}/").url == f"/incidents/{min(ids)}/"
    api.send(load("left", minutes(-300), ["raw"]))
    assert titles(api, "resolved") == ["left was delayed"]


def test_a_cycle_of_late_datasets_is_one_incident(api, clock):
    declare(api, a="1h", b="1h")
    api.send(load("a", inputs=["b"]), load("b", inputs=["a"]))
    assert len(titles(api)) == 1


def attempt(kind, minute, dag, dag_run="today", map_index=-1, **facets):
    airflow = {"dagRun": {"run_id": dag_run}, "taskInstance": {"map_index": map_index}}
    return run_event(kind, minutes(minute), "task", airflow=airflow, parent=parent(dag), **facets)


def test_a_mapped_tasks_sibling_is_no_recovery_but_the_next_dag_run_is(api):
    dag = run_event("FAIL", minutes(3), "dag")
    api.send(attempt("FAIL", 1, dag, map_index=0), attempt("COMPLETE", 2, dag, map_index=1), dag)
    assert titles(api) == ["task failed"]
    api.send(attempt("COMPLETE", 9, run_event(), "tomorrow", map_index=1))
    assert titles(api) == []


def test_a_dag_that_fails_after_its_task_recovered_is_its_own_fault(api):
    dag = run_event("FAIL", minutes(3), "dag")
    api.send(attempt("FAIL", 1, dag), dag)
    api.send(attempt("COMPLETE", 2, dag))
    assert titles(api) == ["dag failed"]


@pytest.mark.parametrize(
    ("failed", "succeeded", "interval"),
    [
        ("trips", ["trips"], -9000),
        ("trips/country=DE/dt=1", ["trips/country=FR/dt=1"], 0),
        ("new_table", ["other_table"], 0),
        ("trips", [], 0),
    ],
)
def test_other_work_is_no_recovery(api, failed, succeeded, interval):
    def covering(minute):
        return {"nominalStartTime": minutes(minute).isoformat()}

    api.send(run_event("FAIL", outputs=[failed], nominalTime=covering(0)))
    api.send(run_event(at=minutes(1), outputs=succeeded, nominalTime=covering(interval)))
    assert titles(api) == ["build failed"]
    api.send(
        run_event(at=minutes(2), outputs=[failed.replace("=1", "=2")], nominalTime=covering(1))
    )
    assert titles(api) == []


def test_a_test_that_could_not_run_ends_the_green(api):
    kind = {"jobType": {"jobType": "TEST"}}
    api.send(check_run("orders", id=True))
    api.send(run_event("FAIL", minutes(1), "test_orders", ["orders"], job_facets=kind))
    found = api.dataset("orders")
    assert (found["quality"], found["timeliness"]) == ("yellow", "unknown")
    api.send(run_event(at=minutes(2), job="test_orders", inputs=["orders"], job_facets=kind))
    assert api.dataset("orders")["quality"] == "green"


def test_a_failure_is_not_hidden_by_an_odd_entry_or_by_another_jobs_pass(api):
    def tested(*entries):
        return [dataset("orders", dataQualityAssertions={"assertions": entries})]

    odd = {"assertion": "accepted_values", "success": "true", "expected": ["EUR"], "column": ["a"]}
    api.send(
        run_event(
            job="one", inputs=tested({"assertion": "expression", "success": False}, odd, None)
        )
    )
    api.send(
        run_event(
            at=minutes(1), job="two", inputs=tested({"assertion": "expression", "success": True})
        )
    )
    assert titles(api) == ["orders: expression failed"]


def test_a_run_with_too_many_edges_still_fails(api, monkeypatch):
    monkeypatch.setattr("catalog.runs.meaning.MAX_EDGES_A_RUN", 3)
    failed = run_event("FAIL", inputs=["i", "j"], outputs=["o", "p"])
    api.send(failed)
    assert (titles(api), api.lineage("o", "upstream")) == (["build failed"], [])
    assert "lineage was left out" in api.page(f"/runs/{run_id(failed)}/")


def test_a_failure_that_only_reads_outside_production_opens_no_incident(api):
    api.send(run_event("FAIL", inputs=[dataset("orders", "postgres://dev.example.com")]))
    assert titles(api) == []
