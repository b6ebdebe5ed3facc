"""A table that is dropped, emptied or rebuilt with no rows is never green."""

import pytest

from tests.factories import check_run, dataset, failure, load, minutes, run_event


def said_of(name, minute, **facets):
    return {
        "eventTime": minutes(minute).isoformat(),
        "producer": "crawl",
        "dataset": dataset(name, **facets),
    }


def change(kind):
    return {"lifecycleStateChange": {"lifecycleStateChange": kind}}


def dropped(name, minute=0):
    return said_of(name, minute, **change("DROP"))


def counted(name, minute=0, rows=0):
    return said_of(name, minute, dataQualityMetrics={"rowCount": rows})


def written(minute, rows, **facets):
    table = dataset("revenue", outputStatistics={"rowCount": rows}, **facets)
    return run_event("COMPLETE", minutes(minute), "build", outputs=[table])


def opened(api):
    return [(each["title"], each["level"]) for each in api.incidents()]


def report_health(api):
    [report] = api.get("reports")["results"]
    return report["status"]


@pytest.fixture(autouse=True)
def _checked(api, on_call):
    api.send(check_run("revenue", minutes(-40), id=True))
    assert report_health(api) == "green"


@pytest.mark.parametrize(
    ("event", "how", "level"), [(dropped, "dropped", "page"), (counted, "emptied", "ticket")]
)
def test_a_reports_table_that_stays_away_is_told_of(api, on_call, at, event, how, level):
    api.send(event("revenue"))
    at(9)
    assert (report_health(api), opened(api)) == ("unknown", [])
    assert api.get("gate", dataset="revenue")["answer"] != "yes"
    at(10)
    at(11)
    assert (report_health(api), opened(api)) == ("red", [(f"revenue was {how}", level)])
    assert api.get("gate", dataset="revenue")["answer"] == "no"
    [incident] = api.incidents()
    assert "Revenue (Report) still reads it." in api.page(f"/incidents/{incident['id']}/")
    at(20)
    api.send(load("revenue", minutes(20), ["orders"], rows=7))
    at(21)
    assert (report_health(api), opened(api)) == ("green", [])
    assert on_call.types == ["incident.opened", "incident.resolved"]


@pytest.mark.parametrize("event", [dropped, counted])
def test_one_that_is_soon_back_or_that_only_jobs_read_is_not(api, at, event):
    api.send(event("revenue"), event("orders"))
    at(5)
    api.send(load("revenue", minutes(5), ["orders"], rows=7))
    at(30)
    assert (report_health(api), opened(api), api.incidents("resolved")) == ("green", [], [])
    assert api.get("gate", dataset="revenue")["answer"] == "yes"


def view_of(name, table, minute=-30):
    view = dataset(name, datasetType={"datasetType": "VIEW"})
    return run_event("COMPLETE", minutes(minute), f"define_{name}", [table], [view])


@pytest.mark.parametrize("is_checked", [True, False])
@pytest.mark.parametrize(("read", "health"), [("stock", "red"), ("top", "yellow")])
def test_a_table_counts_through_views_and_with_no_check(api, at, read, health, is_checked):
    api.send(load("stock", minutes(-35), rows=9), view_of("mid", "stock"), view_of("top", "mid"))
    api.send(*[check_run(read, minutes(-20), id=True)] * is_checked)
    api.apply("{dataset: stock, freshness: {error_after: 9h}}")
    api.apply(f"{{report: Revenue, datasets: {read}}}")

    def state():
        return report_health(api), api.get("gate", dataset=read)["answer"]

    assert state() == ("green", "yes")
    api.send(counted("stock"))
    assert state() == ("unknown", "unknown")
    assert len(api.get("gate", dataset=read)["reasons"]) == 1
    at(10)
    at(11)
    assert (state(), opened(api)) == ((health, "no"), [("stock was emptied", "ticket")])
    at(20)
    api.send(load("stock", minutes(20), rows=7))
    at(21)
    assert (state(), opened(api)) == (("green", "yes"), [])


def test_it_ends_when_its_reader_leaves(api, at):
    api.send(dropped("revenue"))
    at(11)
    api.apply("{report: Revenue, datasets: orders}")
    at(17)
    assert opened(api) == []


@pytest.mark.parametrize(
    "reader", ["{report: Orders, datasets: orders}", "{dashboard: Orders, datasets: orders}"]
)
def test_it_begins_when_a_reader_comes(api, at, reader):
    api.send(counted("orders"))
    at(30)
    assert opened(api) == []
    api.apply(reader)
    at(31)
    assert [title for title, _ in opened(api)] == ["orders was emptied"]


def test_the_lateness_that_follows_is_the_same_incident(api, at):
    api.apply("{dataset: revenue, freshness: {error_after: 2h}}")
    api.send(dropped("revenue"))
    for minute in (11, 71, 72):
        at(minute)
    assert opened(api) == [("revenue was dropped", "page")]


def test_a_build_that_fails_after_dropping_it_pages_once(api, on_call, at):
    api.send(dropped("revenue", -1), failure("orders"))
    for minute in (1, 11, 12):
        at(minute)
    assert (len(opened(api)), on_call.types) == (1, ["incident.opened"])


def test_an_emptying_that_was_normal_is_not_told_of_again(api, at):
    api.send(counted("revenue"))
    at(11)
    [finding] = api.get("findings")["results"]
    assert "for 90 days" in api.page(f"/findings/{finding['id']}/")
    assert api.request("POST", f"/api/v1/findings/{finding['id']}/normal").status_code < 300
    at(21)
    api.send(load("revenue", minutes(20), rows=7), counted("revenue", 21))
    at(40)
    assert (opened(api), api.get("gate", dataset="revenue")["answer"]) == ([], "yes")


DBT_TABLE = {"dbt_model": {"config": {"materialized": "table"}}}


@pytest.mark.parametrize(
    ("counts", "facets", "is_fault"),
    [
        ([5_000, 0], change("OVERWRITE"), True),
        ([40, 90, 5_000, 0, 0], DBT_TABLE, True),
        ([5_000, 5_000, 5_001, 0], {}, True),
        ([40, 90, 5_000, 0], {}, False),  # It may add only what is new.
        ([50, 50, 50, 0, 50, 0], DBT_TABLE, True),
        ([50, 0, 50, 0], DBT_TABLE, False),
        ([2, 0], DBT_TABLE, False),
        ([0, 0], DBT_TABLE, False),
    ],
)
def test_a_full_copy_of_no_rows_needs_no_history(api, at, counts, facets, is_fault):
    at(30)
    api.send(*(written(n, rows, **facets) for n, rows in enumerate(counts)))
    at(31)
    assert [title.partition(",")[0] for title, _ in opened(api)] == (
        ["revenue loaded no rows"] * is_fault
    )
    assert report_health(api) == ("red" if is_fault else "green")
    api.page(f"/datasets/{api.id_of('revenue')}/?tab=monitors")
    api.send(written(31, 60, **facets))
    assert (opened(api), report_health(api)) == ([], "green")
