import re

import pytest

from accounts.models import Team, User
from tests.contracts import FINANCE, contract, orders_load
from tests.factories import (
    check_run,
    dataset,
    failure,
    load,
    minutes,
    parent,
    run_event,
    run_id,
    schema,
    timed_run,
)


def jobs(api, **query):
    """The same from the API and from the page."""
    found = [run["job"]["name"] for run in api.get("runs", **query)["results"]]
    link = r'<a href="/runs/[^"]+" title="[^"]*"><span class="name">([^<]+)'
    assert re.findall(link, api.page("/runs/", **query)) == found
    return "".join(found)


def on(revision):
    return {"sourceCodeLocation": {"version": revision}}


def test_each_filter_of_the_runs_list(api, clock):
    staging = {"environment": "uat", "host": "worker-1", "retryCount": 2}
    listed = dataset("t", headwater_usage={"partitions": [{"key": "dt=2026-03-01/country=DE"}]})
    tags = {"tags": [{"key": "nightly"}]}
    owned = {"tags": tags, "ownership": {"owners": [{"name": "team:Sales"}]}}
    api.send(
        run_event("FAIL", minutes(-1), "a", ["t"], job_facets=on("abc123"), tags=tags),
        run_event(at=minutes(-2), job="b", outputs=[listed], headwater_context=staging),
        run_event("START", minutes(-3), "c", job_facets=on("abd456") | owned),
        run_event("START", minutes(-90_000), "d", [dataset("lake/dt=2026-03-01", "s3://b")]),
    )
    for query, expected in (
        ({}, "abcd"),
        ({"state": "failed"}, "a"),
        ({"state": "running"}, "cd"),
        ({"state": "lost"}, "d"),
        ({"job": "B"}, "b"),
        ({"job": api.get("jobs", q="c")["results"][0]["key"]}, "c"),
        ({"dataset": "t"}, "ab"),
        ({"dataset": api.id_of("t"), "use": "read"}, "a"),
        ({"since": minutes(-3).isoformat(), "until": minutes(-1).isoformat()}, "bc"),
        ({"environment": "staging"}, "b"),
        ({"host": "worker-1"}, "b"),
        ({"revision": "abc"}, "a"),
        ({"revision": "ab"}, "ac"),
        ({"revision": "ff"}, ""),
        ({"tag": "nightly"}, "ac"),
        ({"partition": "dt=2026-03-01"}, "bd"),
        ({"partition": "dt=2026-03-01/country=DE"}, "b"),
        ({"retries": 2}, "b"),
        ({"retries": 3}, ""),
        ({"team": "Sales"}, "c"),
        ({"tag": "nightly", "state": "failed", "host": ""}, "a"),
    ):
        assert jobs(api, **query) == expected, query
    assert api.get("runs", limit=1) | {"results": None, "next": None} == {
        "count": 4,
        "is_count_exact": True,
        **dict.fromkeys(("results", "next", "previous")),
    }


def test_a_datasets_runs_are_all_there_page_by_page(api, clock):
    api.send(
        *(load("t", minutes(-n), inputs=["t"]) for n in range(110)), failure("t", minutes(-200))
    )
    pages = [api.page("/runs/", dataset="t", page=n) for n in (1, 2, 3)]
    assert [page.count(">build_t<") for page in pages] == [50, 50, 11]
    assert [">Next<" in page for page in pages] == [True, True, False]
    assert jobs(api, dataset="t", state="failed") == "build_t"


def test_a_bad_filter_is_named(api):
    api.send(load("orders"))
    assert "since" in api.request("GET", "/api/v1/runs", since="soon").json()
    assert "The since filter was left out" in api.page("/runs/", since="soon")
    assert "dataset" in api.request("GET", "/api/v1/runs", dataset="nothing").json()
    assert "build_orders" not in api.page("/runs/", dataset="nothing")


def test_runs_whose_schema_a_consumer_does_not_expect(api, clock):
    def declaring(version, at):
        written = dataset("orders", headwater_usage={"schemaVersion": version})
        return run_event(at=minutes(at), job=version, outputs=[written])

    api.send(orders_load(minutes(-9)))
    api.apply(contract())
    api.apply(FINANCE + "version: 1.0.0")
    api.send(declaring("v1", -3), declaring("1.1", -2), declaring("10", -1))
    assert jobs(api, schema_mismatch="true") == "101.1"
    api.apply(contract(version="2.0.0", amount_cents="text"))
    clock(5)
    api.send(changed := orders_load(minutes(4), amount_cents="text"))
    found = api.get("runs", schema_mismatch="true", job="build_orders")["results"]
    assert [run["id"] for run in found] == [run_id(changed)]


def test_a_job_has_its_rate_percentiles_and_revisions(api, clock):
    runs = [
        timed_run("j", minutes(n - 30), 60 + n, "FAIL" if n == 9 else "COMPLETE", job_facets=on(r))
        for n, r in enumerate("aaaabbbaaa")
    ]
    api.send(*(event for run in runs for event in run))
    key = api.get("jobs")["results"][0]["key"]
    job = api.get(f"jobs/{key}")
    assert (job["success_rate"], job["p50_seconds"], job["p95_seconds"]) == (0.9, 64, 67)
    stretches = [(r["revision"], r["run_count"], r["failed_count"]) for r in job["revisions"]]
    assert stretches == [("a", 3, 1), ("b", 3, 0), ("a", 4, 0)]
    page = api.page(f"/jobs/{key}/")
    assert "90%" in page
    assert f"/runs/{run_id(runs[4][0])}/compare/?base={run_id(runs[3][0])}" in page


def test_a_run_page_shows_all_that_the_run_said(api, clock):
    position = {"partition": "3", "start": "0/16B3748", "end": "0/16B9999"}
    read = dataset(
        "raw", inputStatistics={"rowCount": 1200}, headwater_usage={"offsets": [position]}
    )
    totals = {"assertion": "reconciliation", "success": False, "expected": "90", "actual": "88"}
    written = dataset(
        "orders",
        version={"datasetVersion": "snap-77"},
        outputStatistics={"rowCount": 1188},
        headwater_usage={"rejectedRows": 12, "partitions": [{"key": "dt=2026-03-01"}]},
        dataQualityAssertions={"assertions": [totals]},
    )
    trace = "first frame\n" + "a frame\n" * 100_000 + "the cause"
    events = timed_run(
        "build",
        minutes(0),
        90,
        "FAIL",
        inputs=[read],
        outputs=[written],
        job_facets=on("c0ffee") | {"sql": {"query": "select 41 + 1"}},
        errorMessage={"message": "disk full", "stackTrace": trace},
        headwater_context={"host": "worker-9", "configRelease": "cfg-3", "config": {"k": "v"}},
        headwater_process={"command": "./go", "exitCode": 137, "lastLines": {"stderr": "bye"}},
        headwater_measures={"stages": [{"name": "extract", "seconds": 61}]},
        headwater_links={"logsUrl": "https://logs.example/1"},
    )
    api.send(*events, load("report", inputs=["orders"]))
    page = api.page(f"/runs/{run_id(events[0])}/")
    in_order = ("disk full", "first frame", "the cause", "expected 90, found 88", "bye", "41 + 1")
    assert sorted(in_order, key=page.index) == list(in_order)
    for text in (
        *("1,200 rows read", "1,188 rows written", "12 rejected", "snap-77", "0/16B3748", "137"),
        *("dt=2026-03-01", "worker-9", "c0ffee", "cfg-3", "k = v", "extract", "1 min 1 s"),
        *("https://logs.example/1", "Holds up", "/events/"),
    ):
        assert text in page, text
    assert len(page) < 300_000


def test_very_many_children_are_paged_with_failures_first(api, clock):
    whole = run_event(job="dag")
    tasks = [run_event(at=minutes(-n), job=f"task_{n}", parent=parent(whole)) for n in range(90)]
    api.send(whole, *tasks, failure("odd", parent=parent(whole)))
    path = f"/runs/{run_id(whole)}/"
    pages = [re.findall(r'data-state="(\w+)', api.page(path, page=n))[1:] for n in (1, 2, 3)]
    assert (pages[0][0], list(map(len, pages))) == ("failed", [40, 40, 11])
    assert api.page(path, state="failed").count("data-state") == 2


def test_a_version_leads_to_the_run_that_made_it_and_those_that_read_it(api, clock):
    def at(version):
        return dataset("dim", version={"datasetVersion": version})

    made = [run_event(at=minutes(-n), job="m", outputs=[at(v)]) for n, v in ((50, "1"), (30, "2"))]
    unnamed = load("dim", minutes(-10))
    reads = {"a": (-40, at("1")), "b": (-20, at("1")), "c": (-45, "dim"), "d": (-15, "dim")}
    reads |= {"e": (-5, "dim"), "f": (-60, at("0"))}
    readers = {job: run_event(at=minutes(n), job=job, inputs=[d]) for job, (n, d) in reads.items()}
    api.send(*made, unnamed, *readers.values())
    versions = api.get(f"datasets/{api.id_of('dim')}/versions")["results"]
    assert [(each["version"], each["made_by"]) for each in versions] == [
        (None, run_id(unnamed)),
        ("2", run_id(made[1])),
        ("1", run_id(made[0])),
        ("0", None),
    ]
    for version, expected in {"1": "bac", "2": "d", run_id(unnamed): "e", "0": "f"}.items():
        assert jobs(api, dataset="dim", version=version, use="read") == expected
    for job, (version, is_inferred, maker) in {"b": ("1", False, 0), "d": ("2", True, 1)}.items():
        [read] = api.get(f"runs/{run_id(readers[job])}/manifest")["inputs"]
        found = (read["version"], read["is_inferred"], read["made_by"])
        assert found == (version, is_inferred, run_id(made[maker]))


def test_the_overview_is_of_my_team_or_all(api, clock, signed_in):
    for name, team in {"a": "Sales", "b": "Supply"}.items():
        owner = {"ownership": {"owners": [{"name": f"team:{team}"}]}}
        for at, columns in ((-300, "xy"), (-200, "x")):
            written = dataset(name, schema=schema(*columns), **owner)
            api.post(run_event(at=minutes(at), job=f"build_{name}", outputs=[written]))
        api.send(failure(name), check_run(name, id=False), run_event("START", job=f"build_{name}"))
        api.apply(f"{{dataset: {name}, freshness: {{error_after: 1h}}}}")
    api.summarise()
    browser = signed_in("viewer")
    assert b"You are in no team" in browser.get("/?team=mine").content
    User.objects.get().teams.add(Team.objects.create(name="sales"))
    mine, everyone = (browser.get(f"/api/v1/overview?team={t}").json() for t in ("mine", ""))
    for part in ("failed", "running", "late", "failing", "schema_changes"):
        assert (mine[part]["count"], everyone[part]["count"]) == (1, 2), part
    assert {each["owner"] for each in mine["incidents"]["results"]} == {"Sales"}
    page = browser.get("/?team=mine").content.decode()
    assert "build_a" in page
    assert "build_b" not in page


def test_the_overview_is_red_only_until_a_failed_job_succeeds(api, clock):
    def marks():
        page = api.page("/")
        return 'href="#failed-runs" data-health="red"' in page, "Succeeded since" in page

    api.send(load("orders", minutes(-30)), failure("orders", minutes(-20)))
    assert marks() == (True, False)
    api.send(load("orders", minutes(-10)))
    assert marks() == (False, True)


def test_the_box_jumps_to_anything(api, clock):
    api.send(broken := failure("orders"), load("orders_by_day"))
    incident = f"/incidents/{api.incidents()[0]['id']}/"
    for words, path in {
        "orders": f"/datasets/{api.id_of('orders')}/",
        "build_orders": f"/jobs/{api.get('jobs')['results'][0]['key']}/",
        run_id(broken)[:8].upper(): f"/runs/{run_id(broken)}/",
        f" {run_id(broken)} ": f"/runs/{run_id(broken)}/",
        f"#{api.incidents()[0]['id']}": incident,
        "build_orders failed": incident,
    }.items():
        assert api.request("GET", "/jump/", q=words, go="").url == path, words
    kinds = {each["kind"] for each in api.get("jump", q="orders")["results"]}
    assert kinds == {"Dataset", "Job", "Incident"}
    api.send(load("top_987654"))
    assert api.get("jump", q="#987654")["results"] == []


@pytest.mark.slow
@pytest.mark.parametrize("value", ["\0", "-1", "9" * 30, "0001-01-01T00:00", "²", "%", "a" * 3_000])
def test_no_value_of_any_parameter_is_a_server_error(api, value):
    api.send(event := load("orders"))
    dataset_id, key = api.id_of("orders"), api.get("jobs")["results"][0]["key"]
    scope = "team environment namespace tag page"
    for paths, names in {
        "/runs/ /api/v1/runs": f"{scope} job dataset since host revision partition retries offset",
        "/heatmaps/ /api/v1/heatmap": f"{scope} kind until zone",
        "/jump/ /api/v1/jump /api/v1/jobs": "q",
        f"/jobs/{key}/ /api/v1/jobs/{key}": "last",
        f"/runs/{run_id(event)}/compare/": "base",
        f"/datasets/{dataset_id}/results/": "until page",
    }.items():
        for path in paths.split():
            for name in names.split():
                assert api.request("GET", path, **{name: value}).status_code in (200, 400), name


def test_a_job_is_found_by_any_part_of_its_name(api):
    names = ["Shop.load_orders", "shop.loadXorders", "50%", "注文の読込", "ÜBER.Émile"]
    api.send(*(run_event(job=name) for name in names))
    for part in ("d_o", "LOAD", "s", "0%", "%", "文の読", "ordersload", "über", "é", "mILE"):
        found = {each["name"] for each in api.get("jobs", q=part)["results"]}
        assert found == {name for name in names if part.lower() in name.lower()}
