"""A report's honesty over lineage of every shape, and lineage that changes."""

import pytest

from incidents.models import Impairment
from tests.factories import WAREHOUSE, check_run, dataset, failure, load, minutes, run_event

DAY = 1_440
REPORT = """
    - {dataset: mart, freshness: {warn_after: 30h}}
    - {report: Revenue, datasets: mart, target: 99%}
"""


def status(api):
    return api.report("Revenue")["status"]


def build(name, minute, *inputs):
    return load(name, minutes(minute), inputs)


def view(name, minute, *inputs):
    output = dataset(name, datasetType={"datasetType": "VIEW"})
    return run_event(at=minutes(minute), job=f"build_{name}", inputs=inputs, outputs=[output])


def spoil_raw(api):
    api.send(build("raw", 10), check_run("raw", minutes(11), id=False))


def mend_raw(api):
    api.send(build("raw", 20), check_run("raw", minutes(21), id=True))


def test_bad_data_passes_through_a_view(api, clock):
    api.send(build("raw", -3), view("between", -2, "raw"), build("mart", -1, "between"))
    api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    api.send(build("mart", 13, "between"))
    mend_raw(api)
    assert status(api) == "yellow"
    api.send(build("mart", 23, "between"))
    assert status(api) == "green"


def test_a_cycle_is_clean_once_it_has_been_rebuilt(api, clock):
    def rebuild(minute):
        api.send(build("a", minute, "raw", "mart"), build("mart", minute + 1, "a", "mart"))

    api.send(build("raw", -3))
    rebuild(-2)
    api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    rebuild(13)
    mend_raw(api)
    assert status(api) == "yellow"
    rebuild(23)
    assert status(api) == "green"


def test_a_rebuild_from_bad_data_counts_though_it_is_reported_late(api, clock):
    api.send(build("raw", -3), build("mart", -1, "raw"))
    api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    mend_raw(api)
    assert status(api) == "green"
    api.send(build("mart", 13, "raw"))
    assert status(api) == "yellow"


def test_lineage_that_arrives_after_the_fault_has_ended_carries_it(api, clock):
    api.send(build("raw", -3), build("mart", -1))
    api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    mend_raw(api)
    api.send(build("mart", 13, "raw"))
    assert status(api) == "yellow"


def test_a_new_input_brings_the_bad_data_that_it_still_holds(api, clock):
    api.send(build("raw", -3), build("mart", -1))
    api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    api.send(build("a", 12, "raw"))
    mend_raw(api)
    api.send(build("mart", 40, "a"))
    assert status(api) == "yellow"
    api.send(build("a", 50, "raw"), build("mart", 51, "a"))
    assert status(api) == "green"


@pytest.mark.parametrize("days", [9, 120])
@pytest.mark.parametrize("reader", ["new input", "old input", "new report"])
def test_bad_data_counts_however_long_it_has_lain(api, clock, days, reader):
    api.send(build("raw", -3), build("a", -2, "raw"), build("b", -2, "a"))
    api.send(build("mart", -1, *["b"] * (reader != "new input")))
    if reader != "new report":
        api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    api.send(build("a", 12, "raw"), build("b", 13, "a"))
    mend_raw(api)
    api.send(build("a", 30, "raw"))
    clock(later := days * DAY)
    api.send(build("raw", later - 9), check_run("raw", minutes(later - 8), id=True))
    api.send(build("a", later - 7, "raw"), build("mart", later - 5, "b"))
    api.apply(REPORT)
    assert status(api) == "yellow"
    api.send(build("b", later - 3, "a"), build("mart", later - 2, "b"))
    assert status(api) == "green"
    if reader != "new report":
        *first, held = Impairment.objects.filter(finding__kind="check_failed").order_by("id")
        assert minutes(later - 9) <= held.started_at < held.ended_at
        assert [each.ended_at for each in first] == [minutes(21)] * (reader == "old input")


def test_a_dashboard_that_turns_to_a_spoiled_table_is_not_green(api, clock):
    board = "{{dashboard: Board, queries: {{All: select * from {}}}}}".format
    api.send(build("raw", -3), build("mart", -1))
    api.apply(f"[{board('mart')}, {{report: Revenue, datasets: Board}}]")
    clock(60)
    spoil_raw(api)
    api.send(build("a", 12, "raw"))
    mend_raw(api)
    clock(9 * DAY)
    assert not Impairment.objects.exists()
    api.apply(board("a"))
    clock(9 * DAY + 1)
    assert status(api) == "yellow"


def test_a_faulty_input_that_is_no_longer_read_lets_go(api, clock):
    api.send(build("raw", -3), build("other", -3), build("mart", -1, "raw"))
    api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    for minute in range(13, 50, 3):
        api.send(build("mart", minute, "other"))
    clock(61)
    assert status(api) == "green"


def test_a_change_of_lineage_keeps_the_budget_that_was_spent(api, clock):
    api.send(build("raw", -3), build("other", -3), build("mart", -1, "raw"))
    api.apply(REPORT + "    - {report: Raw, datasets: raw}")
    clock(60)
    api.send(failure("raw", minutes(10)))
    api.send(build("mart", 20, "raw"))
    api.send(build("mart", 30, "other"))
    assert (status(api), api.get("slos")["results"][0]["bad"]) == ("green", 20 * 60)


def test_bad_data_stays_when_a_table_above_changes_its_input(api, clock):
    api.send(build("raw", -3), build("other", -3), build("a", -2, "raw"), build("mart", -1, "a"))
    api.apply(REPORT)
    clock(60)
    spoil_raw(api)
    api.send(build("a", 12, "raw"), build("mart", 13, "a"))
    for minute in range(14, 50, 3):
        api.send(build("a", minute, "other"))
    clock(61)
    assert status(api) == "yellow"
    api.send(build("mart", 55, "a"))
    assert status(api) == "green"


def test_a_table_that_is_seldom_built_is_not_held_up_by_a_delay_it_never_met(api, clock):
    api.send(build("raw", -3), build("lookup", -2, "raw"), build("mart", -1, "lookup"))
    api.apply(REPORT)
    clock(60)
    api.send(failure("raw", minutes(10)))
    api.send(build("raw", 20), build("mart", 25, "lookup"))
    assert status(api) == "green"


@pytest.mark.parametrize("rule", ["", "due: '23:00 UTC'"])
def test_a_dropped_dataset_is_not_on_time(api, clock, rule):
    api.send(build("mart", -1))
    api.apply(f"{{report: Revenue, datasets: mart, {rule}}}" if rule else REPORT)
    assert status(api) == "green"
    dropped = dataset("mart", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    api.send(run_event(job="drop", outputs=[dropped]))
    assert status(api) != "green"


def test_a_due_time_does_not_vouch_for_a_dataset_that_is_long_stale(api, clock):
    api.send(build("mart", -20 * DAY))
    api.apply("{report: Revenue, datasets: mart, due: '07:00 UTC'}")
    assert status(api) != "green"
    clock(DAY)
    assert status(api) == "red"


def test_a_due_time_does_not_vouch_for_a_dataset_that_never_loaded(api, clock):
    api.send(build("mart", -1), run_event(job="read", inputs=["empty"]))
    api.apply("{report: Revenue, datasets: [mart, empty], due: '07:00 UTC'}")
    assert status(api) == "unknown"


def test_a_report_on_a_view_is_due_for_every_table_beneath(api, clock):
    api.send(build("a", -3), build("b", -3), view("mart", -1, "a", "b"))
    api.apply("{report: Revenue, datasets: mart, due: '07:00 UTC'}")
    assert status(api) == "green"
    for fresh, day in (("a", 0), ("b", 1)):
        clock(day * DAY + 1_000)
        api.send(build(fresh, day * DAY + 1_000))
        clock(day * DAY + 1_150)
        assert status(api) == "red"


def test_an_input_that_was_stale_from_the_first_reaches_it(api, clock):
    api.send(build("raw", -20 * DAY), build("mart", -1, "raw"))
    api.apply(REPORT + "    - {dataset: raw, freshness: {warn_after: 3h}}")
    assert status(api) == "yellow"


def test_a_fault_in_a_dataset_that_is_merged_in_reaches_it(api, clock):
    api.send(build("mart", -1), build("alias", -2), check_run("alias", minutes(-1), id=False))
    api.apply(REPORT)
    link = {"identifiers": [{"namespace": WAREHOUSE, "name": "alias", "type": "TABLE"}]}
    api.send(run_event(job="link", inputs=[dataset("mart", symlinks=link)]))
    assert status(api) == "red"


@pytest.mark.parametrize(("day", "due_minute"), [(25, 1_080), (26, 1_020), (27, 1_020)])
def test_a_due_time_follows_the_clocks(api, clock, day, due_minute):
    """They go forward in Paris on 29 March."""
    clock(day * DAY)
    api.send(build("mart", day * DAY - 480))
    api.apply("{report: Revenue, datasets: mart, due: '07:00 Europe/Paris'}")
    clock(day * DAY + due_minute - 1)
    assert status(api) == "green"
    clock(day * DAY + due_minute)
    assert status(api) == "red"


def test_a_change_of_datasets_keeps_the_budget_that_was_spent(api, clock):
    api.send(build("mart", -1), build("other", -1))
    api.apply(REPORT)
    clock(60)
    api.send(failure("mart", minutes(10)), build("mart", 20))
    assert api.get("slos")["results"][0]["bad"] == 600
    api.apply("{report: Revenue, datasets: [mart, other], target: 99%}")
    assert api.get("slos")["results"][0]["bad"] == 600


def test_a_job_that_ran_the_evening_before_warns_nobody(api, clock):
    """A slow feed at 17:00 and a quick mart at 06:30, for 07:00."""
    for day in range(-4, 0):
        for name, start, takes, inputs in (("raw", 300, 60, []), ("mart", 1_110, 10, ["raw"])):
            started = run_event("START", minutes(day * DAY + start), f"build_{name}")
            ended = build(name, day * DAY + start + takes, *inputs) | {"run": started["run"]}
            api.post(started, ended)
    api.settle()
    api.apply("{report: Revenue, datasets: mart, due: '07:00 UTC'}")
    clock(361)
    api.send(build("raw", 360))
    clock(1_100)
    clock(1_101)
    assert api.incidents() == []


def test_a_false_alarm_beneath_a_view_clears_the_view_and_its_report(api, clock, act):
    api.send(build("raw", -3), view("mart", -2, "raw"))
    api.apply(REPORT)
    clock(10)
    api.send(failure("raw", minutes(5)))
    assert status(api) == "yellow"
    act("resolve", cause="false_alarm")
    assert status(api) == "green"
