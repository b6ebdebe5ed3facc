"""A report is never green while a fault reaches it, and is green again once it has been rebuilt."""

import json
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from incidents.models import Liveness
from incidents.monitors.outages import note_alive
from tests.factories import (
    check_run,
    column_lineage,
    dataset,
    failure,
    load,
    minutes,
    run_event,
    schema,
)

INPUTS = {"raw": [], "staging": ["raw"], "mart": ["staging"]}
DAY = 1_440


def build(name, minute):
    return load(name, minutes(minute), INPUTS[name])


@pytest.fixture
def chain(api, clock):
    api.send(*(build(name, -3 + number) for number, name in enumerate(INPUTS)))
    api.apply(
        """
        - {dataset: raw, freshness: {warn_after: 3h}}
        - {dataset: mart, freshness: {warn_after: 10h, error_after: 12h}}
        - {report: Revenue, datasets: mart, target: 99%}
        """
    )


def status(api, name="Revenue"):
    return api.report(name)["status"]


def test_bad_data_holds_it_until_each_table_between_is_rebuilt_in_order(api, clock, chain):
    clock(60)
    api.send(build("raw", 10), check_run("raw", minutes(11), id=False))
    api.send(build("staging", 12), build("mart", 13))
    api.send(build("raw", 20), check_run("raw", minutes(21), id=True))
    assert (status(api), api.incidents()) == ("yellow", [])
    assert "has been fixed" in api.report("Revenue")["message"]
    for step in (build("mart", 22), build("staging", 23)):
        api.send(step)
        assert status(api) == "yellow"
    api.send(build("mart", 24))
    assert status(api) == "green"


def test_a_fault_that_was_mended_before_anything_read_it_leaves_no_trace(api, clock, chain):
    clock(60)
    api.send(build("raw", 10), check_run("raw", minutes(11), id=False))
    assert status(api) == "yellow"
    api.send(build("raw", 20), check_run("raw", minutes(21), id=True))
    assert status(api) == "green"


def test_a_rebuild_that_began_before_the_fix_does_not_count(api, clock, chain):
    clock(60)
    started = run_event("START", minutes(15), "build_staging")
    api.send(failure("raw", minutes(10)), started, build("raw", 20))
    api.send(build("staging", 25) | {"run": started["run"]}, build("mart", 26))
    assert status(api) == "yellow"


def test_a_fresh_rebuild_from_stale_inputs_is_not_on_time(api, clock, chain):
    clock(200)
    api.send(build("staging", 190), build("mart", 191))
    assert (api.dataset("mart")["timeliness"], api.report("Revenue")["timeliness"]) == (
        "green",
        "yellow",
    )
    api.send(build("raw", 195))
    assert api.report("Revenue")["timeliness"] == "yellow"


@pytest.mark.parametrize(("column", "reached"), [("amount", "ABC"), ("note", "AC")])
def test_a_columns_fault_reaches_only_reports_that_use_it_or_may(api, clock, column, reached):
    source = dataset("orders", schema=schema("amount", "note"))
    traced = dataset(
        "B", schema=schema("total"), columnLineage=column_lineage(total="orders.amount")
    )
    api.send(run_event(job="a", outputs=[source]), load("C", inputs=["orders"]))
    api.send(run_event(job="b", inputs=["orders"], outputs=[traced]))
    for name, table in (("A", "orders"), ("B", "B"), ("C", "C")):
        api.apply(
            f"[{{dataset: {table}, freshness: {{warn_after: 1h}}}},"
            f" {{report: {name}, datasets: {table}}}]"
        )
    api.send(check_run("orders", **{column: False}))
    assert "".join(name for name in "ABC" if status(api, name) != "green") == reached


@pytest.mark.parametrize(("column", "health"), [("amount", "red"), ("note", "green")])
def test_a_report_on_a_metric_minds_only_the_columns_that_it_sums(api, clock, column, health):
    api.send(run_event(outputs=[dataset("orders", schema=schema("amount", "note"))]))
    api.apply(
        """
        - {dataset: orders, freshness: {warn_after: 1h}}
        - {metric: Takings, dataset: orders, expression: sum(amount)}
        - {report: Revenue, metric: Takings}
        """
    )
    api.send(check_run("orders", **{column: False}))
    assert status(api) == health


def test_a_new_report_is_unknown_until_its_past_has_been_traced(api, chain):
    body = {"files": [{"path": "a", "text": "{report: New, datasets: mart}"}]}
    api.request("POST", "/api/v1/definitions", json.dumps(body))
    assert status(api, "New") == "unknown"
    api.settle()
    assert status(api, "New") == "green"


STEPS = st.one_of(
    st.tuples(st.sampled_from(["load", "load", "bad load", "fail"]), st.sampled_from(list(INPUTS))),
    st.tuples(st.sampled_from(["mute", "acknowledge", "resolve", "outage", "wait"]), st.just("")),
)


@pytest.mark.slow
@settings(max_examples=30)
@given(st.lists(STEPS, min_size=4, max_size=14))
def test_no_history_shows_green_while_a_fault_reaches_it(api, clock, chain, act, steps):
    """The oracle follows the rows themselves: each table takes on what its input held."""
    with transaction.atomic():
        now, loaded_at = 0, {name: -3 + number for number, name in enumerate(INPUTS)}
        is_bad, is_stale, has_failed = (dict.fromkeys(INPUTS, False) for _ in range(3))
        clock(0)
        for step, name in [*steps, *(("load", name) for name in INPUTS)]:
            now += {"wait": 100, "outage": 70}.get(step, 1)
            clock(now, settle=step != "outage")
            is_stale["raw"] = now - loaded_at["raw"] >= 180
            if step == "outage":
                assert status(api) == "unknown"
                note_alive(timezone.now() - timedelta(minutes=69))
                note_alive(timezone.now())
                api.settle()
                Liveness.objects.all().delete()
            elif step == "fail":
                api.send(failure(name, minutes(now)))
                has_failed[name] = True
            elif name:
                api.send(build(name, now), check_run(name, minutes(now), id=step == "load"))
                loaded_at[name], has_failed[name] = now, False
                is_bad[name] = step == "bad load" or any(is_bad[each] for each in INPUTS[name])
                is_stale[name] = any(is_stale[each] or has_failed[each] for each in INPUTS[name])
            elif step != "wait":
                fields = {"mute": {"duration": "1d"}, "resolve": {"cause": "data_loss"}}.get(
                    step, {}
                )
                for incident in api.incidents():
                    act(step, incident["id"], **fields)
            if (
                is_bad["mart"]
                or is_stale["mart"]
                or any(has_failed.values())
                or now - loaded_at["mart"] >= 600
            ):
                assert status(api) != "green"
        assert status(api) == "green"
        transaction.set_rollback(True)


@pytest.fixture
def nightly(api, clock):
    """Two jobs of 20 minutes each, from 04:00 in Paris. It is now 13:00 there."""
    for day in range(-4, 0):
        for name, start in (("staging", day * DAY + 900), ("mart", day * DAY + 921)):
            started = run_event("START", minutes(start), f"build_{name}")
            api.post(started, build(name, start + 20) | {"run": started["run"]})
    api.settle()
    api.apply("{report: Revenue, datasets: mart, due: '07:00 Europe/Paris'}")


def test_on_call_is_warned_when_the_due_time_can_no_longer_be_met(api, nightly, at, hook):
    on_call = hook("on-call", default=True)
    at(1_040)
    at(1_040.4)
    assert (on_call.types, status(api)) == ([], "green")
    at(1_041)
    at(1_042)
    [warning] = (each["data"] for each in on_call.received)
    assert (warning["title"], warning["is_page"]) == ("Revenue is about to miss its due time", True)
    assert warning["error"] == (
        "build_staging has yet to run. "
        "The jobs still to run usually take 40 min, and it is due in 39 min."
    )
    at(1_079.9)
    assert status(api) == "green"
    at(1_080)
    assert (status(api), len(api.incidents())) == ("red", 1)

    started = run_event("START", minutes(1_080), "build_staging")
    api.send(started)
    at(1_081)
    assert api.report("Revenue")["estimated_at"] == "2026-03-03T06:40:00Z"
    assert "Our estimate, from usual run times" in api.page("/status/")
    at(1_101)
    assert api.report("Revenue")["estimated_at"] is None
    api.send(build("staging", 1_100) | {"run": started["run"]}, build("mart", 1_101))
    at(1_102)
    assert (status(api), on_call.types) == ("green", ["incident.opened", "incident.resolved"])


def test_a_report_built_in_time_warns_nobody_though_its_event_comes_late(api, nightly, clock):
    clock(1_090)
    api.send(build("staging", 920), build("mart", 1_080))
    assert status(api) == "green"
    assert (api.incidents(), api.incidents("resolved")) == ([], [])


def test_a_report_that_is_overdue_can_be_deleted(api, nightly, clock, signed_in):
    clock(1_090)
    signed_in("editor").post(f"/reports/{api.report('Revenue')['id']}/delete/")
    assert (api.get("reports")["count"], api.incidents()) == (0, [])


def test_maintenance_pages_nobody_until_it_ends_and_hides_nothing(api, chain, at, hook):
    on_call = hook("on-call", default=True, pages_only=True)
    period = f"from: '{minutes(0)}', to: '{minutes(60)}'"
    plan = f"{{maintenance: Move, reports: Revenue, {period}, note: Moving house.}}"
    api.apply(plan)
    api.send(failure("mart"))
    at(59)
    assert (on_call.types, status(api)) == ([], "yellow")
    assert "Moving house." in api.page("/status/")
    assert api.get("slos")["results"][0]["bad"] == 0
    at(60)
    assert on_call.types == ["incident.opened"]
    assert api.apply(plan) == ["maintenance Move: unchanged"]
    assert (
        "cannot begin in the past" in api.try_apply(plan.replace("Move", "Excuse")).content.decode()
    )
