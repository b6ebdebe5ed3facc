"""A connected Airflow says which successes were skips, before their DAG's run can."""

import pytest
from django.utils import timezone

from catalog.ingest.applying import replay_log
from incidents.airflow.asking import ask_about_doubts
from incidents.models import Doubt
from tests.airflow import Airflow
from tests.factories import run_id
from tests.incidents.test_dags import dag_end, state_of, task


@pytest.fixture
def airflow(api, clock):
    clock(60)
    with Airflow() as running:
        api.apply(running.definition)
        answer, running.asked = running.answer, []

        def note(path, *request):
            running.asked += [path] if "taskInstances" in path else []
            return answer(path, *request)

        running.answer = note
        yield running


@pytest.fixture
def ask(at):
    def ask_at(minute):
        at(minute)
        ask_about_doubts(timezone.now())
        at(minute + 0.1)

    return ask_at


def complete(api, airflow, state, dag=None, name="orders", index=None):
    """Airflow's events call it a success, and its API gives `state`, or 404 for None."""
    dag = dag or dag_end("START", 59)
    path = name if index is None else f"{name}/{index}"
    airflow.tasks[run_id(dag), path] = state and [state, 1]
    api.send(dag, event := task(dag, name, "COMPLETE", 60, index=index))
    return event


def test_a_skip_is_known_while_its_dag_runs_and_outlasts_a_replay(api, airflow, ask):
    event = complete(api, airflow, "skipped")
    assert api.dataset("orders")["last_loaded_at"]
    ask(60.1)
    assert (state_of(api, event), api.dataset("orders")["last_loaded_at"]) == ("skipped", None)
    assert "Airflow skipped this task" in api.page(f"/runs/{run_id(event)}/")
    list(replay_log())
    ask(61)
    assert (state_of(api, event), len(airflow.asked)) == ("skipped", 1)
    assert not Doubt.objects.exists()


def test_each_instance_of_a_mapped_task_has_its_own_state(api, airflow, ask):
    dag = dag_end("COMPLETE", 60, orders="skipped")
    for index, state in enumerate(("success", "skipped")):
        complete(api, airflow, state, dag, index=index)
    ask(61)
    loads = [api.dataset(f"orders{index}")["last_loaded_at"] for index in range(2)]
    assert loads == ["2026-03-02T13:00:00Z", None]


@pytest.mark.parametrize(
    ("state", "more", "calls"),
    [
        ("success", {}, 1),
        (None, {}, 1),
        ("skipped", {"name": "a/b"}, 0),
        ("skipped", {"dag": dag_end("COMPLETE", 60, orders="success")}, 0),
    ],
)
def test_a_success_stands_and_is_asked_about_at_most_once(api, airflow, ask, state, more, calls):
    event = complete(api, airflow, state, **more)
    ask(61)
    ask(70)
    assert (state_of(api, event), len(airflow.asked)) == ("succeeded", calls)
    assert not Doubt.objects.exists()


def test_it_asks_again_until_airflow_has_recorded_the_end(api, airflow, ask):
    event = complete(api, airflow, "running", dag := dag_end("START", 59))
    ask(60.1)
    airflow.tasks[run_id(dag), "orders"] = ["skipped", 1]
    ask(60.5)
    assert state_of(api, event) == "skipped"


def test_a_skip_is_learned_though_the_task_has_run_again(api, airflow, ask):
    event = complete(api, airflow, None, dag := dag_end("START", 59))
    airflow.tasks[run_id(dag), "orders"] = ["failed", 2]
    airflow.earlier_tries[run_id(dag), "orders", 1] = ["skipped", 1]
    ask(61)
    assert state_of(api, event) == "skipped"


def test_an_airflow_that_is_down_is_called_once_a_turn_and_asked_when_it_is_back(api, airflow, ask):
    events = [complete(api, airflow, "skipped", name=name) for name in "abc"]
    answer, calls = airflow.answer, []
    airflow.answer = lambda path, *_: calls.append(path) or (503, {})
    ask(61)
    assert (len(calls), {state_of(api, each) for each in events}) == (1, {"succeeded"})
    assert "Airflow answered 503" in api.page("/policies/")
    airflow.answer = answer
    ask(600)
    assert "could not be asked" not in api.page("/policies/")
    assert {state_of(api, each) for each in events} == {"skipped"}


def test_it_gives_up_after_a_day(api, airflow, ask):
    complete(api, airflow, "running")
    ask(60 + 24 * 60 + 1)
    assert (airflow.asked, Doubt.objects.exists()) == ([], False)


def test_a_failure_outranks_the_answer(api, airflow, ask):
    event = complete(api, airflow, "skipped", dag := dag_end("START", 59))
    ask(61)
    api.send(task(dag, "orders", "FAIL", 61, run_id=run_id(event)))
    assert state_of(api, event) == "failed"


def test_another_airflows_tasks_are_not_asked_about(api, airflow, ask):
    api.apply(airflow.definition.replace('"jobs"', '"others"'))
    complete(api, airflow, "skipped")
    assert not Doubt.objects.exists()


@pytest.mark.parametrize(("state", "told"), [("skipped", []), ("success", ["incident.resolved"])])
def test_the_all_clear_of_a_mapped_task_waits_for_the_answer(
    api, airflow, ask, at, on_call, state, told
):
    api.send(task(dag_end("FAIL", 59), "revenue", "FAIL", 59, index=0))
    api.apply("{report: Money, datasets: [revenue0]}")
    at(60.5)
    complete(api, airflow, state, dag_end("COMPLETE", 60, revenue="success"), "revenue", 0)
    at(61)
    assert on_call.types == ["incident.opened"]
    ask(61.2)
    at(61.5)
    assert on_call.types == ["incident.opened", *told]
    at(70)
    assert on_call.types == ["incident.opened", *told]


@pytest.mark.parametrize(
    ("back_at", "state", "told"),
    [
        (80, "skipped", []),
        (80, "success", ["incident.resolved"]),
        (None, None, ["incident.resolved"]),
    ],
)
def test_an_all_clear_waits_an_hour_for_an_airflow_that_is_down(
    api, airflow, ask, at, on_call, back_at, state, told
):
    api.apply("{report: Money, datasets: [revenue]}")
    api.send(task(dag_end("FAIL", 59), "revenue", "FAIL", 59))
    at(60.5)
    answer, airflow.answer = airflow.answer, lambda *_: (503, {})
    complete(api, airflow, state, name="revenue")
    ask(75)
    assert on_call.types == ["incident.opened"]
    if back_at:
        airflow.answer = answer
    ask(back_at or 121)
    assert on_call.types == ["incident.opened", *told]


def test_a_retry_that_skips_ends_the_wait_for_retries(api, airflow, ask, on_call):
    api.apply("{report: Money, datasets: [revenue]}")
    dag = dag_end("START", 58)
    api.send(dag, task(dag, "revenue", "FAIL", 59, retries=1))
    ask(60.5)
    assert on_call.types == []
    complete(api, airflow, "skipped", dag, "revenue")
    ask(61)
    ask(63)
    assert on_call.types == ["incident.opened"]
