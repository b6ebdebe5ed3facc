from datetime import timedelta

import msgspec

from accounts.models import AuditEntry
from metadata_app.demo.closing import closing_between
from tests import dbt_artifacts as dbt
from tests.factories import (
    NOON,
    assertions,
    check_run,
    dataset,
    failure,
    load,
    minutes,
    run_event,
    run_id,
    schema,
    timed_run,
)


def changes(comparison):
    return {
        aspect["name"]: [(c["subject"], c["before"], c["after"]) for c in aspect["changes"]]
        for aspect in comparison["different"]
    }


def build(at, version, revision, sql, batch, columns, rows, rejected, passes, seconds):
    written = dataset(
        "fct",
        schema=schema(*columns),
        outputStatistics={"rowCount": rows},
        headwater_usage={"rejectedRows": rejected},
        dataQualityAssertions=assertions(x=passes),
    )
    return timed_run(
        "build",
        minutes(at),
        seconds,
        inputs=[dataset("dim", version={"datasetVersion": version}), "unversioned"],
        outputs=[written],
        job_facets={"sourceCodeLocation": {"version": revision}, "sql": {"query": sql}},
        executionParameters={"parameters": [{"key": "batch", "value": batch}]},
    )


def test_every_difference_is_found_causes_first(api, clock):
    good = build(-60, "1", "aaa", "select x\nfrom dim", "5", "xy", 100, 0, True, 60)
    alike = build(-30, "1", "aaa", "select x\nfrom dim", "5", "xy", 100, 0, True, 63)
    bad = build(0, "2", "bbb", "select 2 * x\nfrom dim", "9", "x", 80, 7, False, 600)
    api.send(*good, *alike, *bad)
    comparison = api.get(f"runs/{run_id(bad[0])}/comparison", base=run_id(good[0]))["comparison"]
    found = changes(comparison)
    assert list(found) == [
        *("Input versions", "Code", "SQL", "Config", "Output schemas", "Counts", "Rejections"),
        *("Checks", "Duration"),
    ]
    assert found["Input versions"] == [("dim", "version 1", "version 2")]
    assert ("batch", "5", "9") in found["Config"]
    assert found["Checks"] == [("fct not_null x", "passed", "failed")]
    page = api.page(f"/runs/{run_id(bad[0])}/compare/")
    for text in ("<del>-select x</del>", "<ins>+select 2 * x</ins>", "y was removed", "-20.0%"):
        assert text in page

    same = api.get(f"runs/{run_id(alike[0])}/comparison")["comparison"]
    assert same["different"] == []
    assert "The version of unversioned" in same["unknown"]


def test_what_a_failed_run_had_no_time_to_report_is_no_cause(api, clock):
    def config(*keys):
        return {"parameters": [{"key": key, "value": "1"} for key in keys]}

    read = [dataset(name, version={"datasetVersion": "1"}, schema=schema("x")) for name in "abc"]
    said = {"job_facets": {"sql": {"query": "select 1"}}, "executionParameters": config("k", "url")}
    api.send(
        run_event(at=minutes(-9), inputs=read, **said),
        silent := run_event("FAIL", minutes(-5)),
        partial := run_event("FAIL", inputs=[read[0], "b"], executionParameters=config("k")),
    )
    first, second = (
        api.get(f"runs/{run_id(run)}/comparison")["comparison"] for run in (silent, partial)
    )
    assert list(changes(first)) == ["Outcome"]
    assert {"Input versions", "SQL", "Config", "Input schemas"} <= set(first["unknown"])
    assert list(changes(second)) == ["Config", "Outcome"]  # A setting that is gone is a change.
    assert {"The version of b", "Input versions (in part)", "SQL"} <= set(second["unknown"])


def test_the_baseline_passed_its_later_tests_or_was_marked(api, clock, signed_in):
    good, tested_bad, failed = (
        load("t", minutes(-50)),
        load("t", minutes(-30)),
        failure("t", minutes(-10)),
    )
    tests = [check_run("t", minutes(at), id=at != -29) for at in (-49, -29, -1)]
    api.send(good, tested_bad, failed, latest := load("t", minutes(-2)), *tests)

    def baseline():
        response = api.request("GET", f"/api/v1/runs/{run_id(latest)}/comparison")
        return response.json().get("before", {}).get("id")

    def mark(event, is_good):
        path = f"/api/v1/runs/{run_id(event)}/mark"
        assert (
            api.request("POST", path, msgspec.json.encode({"is_good": is_good})).status_code == 200
        )

    assert baseline() == run_id(good)
    signed_in("editor").post(f"/runs/{run_id(tested_bad)}/mark/", {"mark": "good"})
    assert baseline() == run_id(tested_bad)
    assert "editor marked it good" in api.page(f"/runs/{run_id(tested_bad)}/")
    mark(tested_bad, None)
    mark(good, False)
    assert baseline() is None
    assert "No earlier run of this job is verified" in api.page(f"/runs/{run_id(latest)}/compare/")
    assert AuditEntry.objects.filter(action="verification.marked").count() == 3


def test_a_failed_test_that_names_no_dataset_still_counts(api, clock):
    failed = {"tests": [{"name": "totals", "status": "fail"}]}
    runs = [run_event(at=minutes(-2)), run_event(at=minutes(-1), test=failed), run_event()]
    api.send(*runs)
    assert not api.get(f"runs/{run_id(runs[1])}/manifest")["standing"]["is_verified"]
    assert api.get(f"runs/{run_id(runs[2])}/comparison")["before"]["id"] == run_id(runs[0])


def test_a_rerun_is_set_beside_the_run_of_its_own_interval(api, clock):
    def of_day(day, at):
        interval = {"nominalStartTime": (NOON - timedelta(days=day)).isoformat()}
        return load("t", minutes(at), nominalTime=interval)

    api.send(first := of_day(2, -900), of_day(1, -60), rerun := of_day(2, 0))
    assert api.get(f"runs/{run_id(rerun)}/comparison")["before"]["id"] == run_id(first)


def test_the_demos_rerun_is_put_down_to_its_dimension(api, clock):
    api.send(*msgspec.to_builtins(closing_between(NOON - timedelta(days=20), NOON, NOON)))
    [rerun] = api.get("runs", job="book_revenue", retries=1)["results"]
    comparison = api.get(f"runs/{rerun['id']}/comparison")["comparison"]
    assert comparison["summary"].endswith("version 399 of finance.dim_currencies, not version 398.")
    assert [subject for subject, *_ in changes(comparison)["Counts"]] == ["revenue (EUR)"]
    assert {"Code", "SQL", "Config"} <= set(comparison["same"])
    assert api.incidents() == []


def test_a_restricted_datasets_runs_keep_their_details(api, clock, signed_in):
    def run(at, kind):
        return run_event(
            kind,
            minutes(at),
            outputs=["cards"],
            job_facets={"sql": {"query": f"select secret_{at}"}},
            errorMessage={"message": f"secret_{at}"},
            headwater_context={"config": {"filter": f"secret_{at}"}},
            headwater_process={"command": "secret_go", "lastLines": {"stdout": "secret_line"}},
        )

    api.send(run(-9, "COMPLETE"), failed := run(0, "FAIL"))
    api.apply("{dataset: cards, sensitivity: restricted}")
    viewer, own = signed_in("viewer"), f"runs/{run_id(failed)}"
    job = f"/jobs/{api.get('jobs')['results'][0]['key']}/"
    for path in (
        *("/", "/runs/", job, f"/{own}/", f"/{own}/compare/"),
        *("/api/v1/runs", "/api/v1/overview", f"/api/v1/{own}", f"/api/v1/{own}/comparison"),
    ):
        assert "secret_" in api.page(path), path
        response = viewer.get(path)
        assert (response.status_code, b"secret_" in response.content) == (200, False), path
    assert viewer.get(f"/api/v1/{own}/manifest").status_code == 403
    assert api.get(f"{own}/manifest")["sql"] == "select secret_0"


def test_a_release_is_compared_with_the_last_that_passed(api, clock, signed_in):
    def release(at, code, status, rows, **config):
        model = dbt.node("model.orders", raw_code=code, config={"materialized": "table"} | config)
        result = dbt.result("model.orders", status, adapter_response={"rows_affected": rows})
        ran = dbt.run_results(result, at=at)
        return dbt.send(api, dbt.manifest(model, at=at), run_results=ran, revision=f"r{-at}")[
            "release"
        ]

    good, broken = release(-30, "select 1", "success", 10), release(-20, "selec", "error", 0)
    latest = release(-10, "select 2", "success", 15, unique_key="id")
    answer = api.get(f"releases/{latest}/comparison")
    found = changes(answer["comparison"])
    assert (answer["before"], list(found)) == (good, ["Code", "SQL", "Config", "Counts"])
    assert "<ins>+unique_key: id</ins>" in api.page(f"/releases/{latest}/compare/")
    api.request("POST", f"/api/v1/releases/{broken}/mark", '{"is_good": true}')
    assert api.get(f"releases/{latest}/comparison")["before"] == broken

    viewer, paths = (
        signed_in("viewer"),
        [f"/releases/{latest}/{end}" for end in ("compare/", "manifest.json")],
    )
    assert [viewer.get(path).status_code for path in paths] == [200, 200]
    api.apply("{dataset: orders, sensitivity: restricted}")
    assert [viewer.get(path).status_code for path in paths] == [403, 403]
