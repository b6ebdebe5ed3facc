import pytest

from tests.factories import check_run, failure, load, minutes


@pytest.fixture(autouse=True)
def _revenue(api, clock):
    api.send(load("raw_orders"), load("fct_revenue", inputs=["raw_orders"]), load("elsewhere"))
    api.apply("""
        - {dataset: fct_revenue, freshness: {warn_after: 2h, error_after: 4h}}
        - {report: Revenue, datasets: [fct_revenue], target: 99%}
    """)


def signals(api, name="Revenue"):
    report = api.report(name)
    return report["status"], report["timeliness"], report["quality"]


def test_an_unmonitored_signal_reads_not_checked_and_does_not_count(api):
    assert signals(api) == ("green", "green", "unknown")
    assert api.report("Revenue")["not_checked"] == ["quality"]
    assert "Not checked" in api.page("/status/")


def test_with_nothing_monitored_or_a_part_unwatched_it_is_unknown(api):
    api.apply(
        "- {report: A, datasets: elsewhere}\n- {report: B, datasets: [fct_revenue, elsewhere]}"
    )
    assert signals(api, "A")[0] == signals(api, "B")[0] == "unknown"


def test_the_worst_signal_decides(api, clock):
    clock(130)
    assert signals(api) == ("yellow", "yellow", "unknown")
    api.send(check_run("fct_revenue", id=False))
    assert signals(api) == ("red", "yellow", "red")


def test_a_fault_upstream_reaches_it_and_one_elsewhere_does_not(api):
    api.send(failure("elsewhere", minutes(1)))
    assert signals(api)[0] == "green"
    api.send(failure("raw_orders", minutes(1)), check_run("raw_orders", id=False))
    assert signals(api) == ("yellow", "yellow", "yellow")


def test_health_upstream_is_no_evidence_for_it(api):
    api.send(check_run("raw_orders", id=True), failure("raw_orders", minutes(1)))
    assert signals(api) == ("yellow", "yellow", "unknown")


def test_a_stopped_worker_cannot_confirm(api, clock):
    clock(2, settle=False)
    assert api.report("Revenue")["message"] == "We can't confirm this right now."


def test_stakeholders_see_no_table_name_or_error(api, clock, signed_in):
    clock(250)
    api.send(failure("fct_revenue", minutes(200)))
    page = signed_in("viewer").get("/status/").content.decode()
    assert "overdue" in page
    assert not any(text in page for text in ("fct_revenue", "connection refused", "/incidents/"))


def test_a_report_set_by_yaml_is_read_only_until_released(api, signed_in):
    browser, path = signed_in("editor"), f"/reports/{api.report('Revenue')['id']}/"
    change = {"name": "Takings", "datasets": "fct_revenue"}
    assert "Set by YAML" in browser.post(path, change).content.decode()
    browser.post(f"{path}release/")
    browser.post(path, change)
    assert [report["name"] for report in api.get("reports")["results"]] == ["Takings"]
    assert "exists" in browser.post("/reports/new/", change | {"name": "takings"}).content.decode()
    browser.post(f"{path}delete/")
    assert api.get("reports")["count"] == 0
