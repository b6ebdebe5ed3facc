"""A failure pages only once its policy's retries have come to nothing."""

import pytest

from tests.factories import failure, load, minutes, parent, run_event

RETRY = {"template": "retry"}


@pytest.fixture
def pages(api, airflow, hook):
    api.send(
        airflow.run("orders", "COMPLETE", minutes(-60), day=-2),
        run_event(at=minutes(-50), inputs=["orders"], outputs=["revenue"]),
    )
    on_call = hook("on-call", default=True)
    api.apply("{report: Revenue, datasets: revenue, target: 99%}")
    return lambda: [each["type"] for each in on_call.received if each["data"].get("is_page")]


@pytest.fixture
def fail(api, airflow, now, time_machine):
    """Its alert comes up before any policy has decided."""

    def send(*events):
        api.send(*events or [airflow.run("orders", "FAIL", now())])
        time_machine.shift(5)
        api.settle()

    return send


@pytest.mark.parametrize("keys", [{}, {"after": "10m"}, {"trigger": "incident_opened"}])
def test_a_failure_that_a_retry_mends_pages_nobody(
    api, airflow, pages, policy, fail, work, now, keys
):
    policy(**RETRY, **keys)
    fail()
    for seconds in (31, 600, 600):
        work(seconds)
    assert len(airflow.cleared) == 1
    page = api.page(f"/incidents/{api.incidents()[0]['id']}/")
    assert "A policy will try again" in page
    api.send(airflow.run("orders", "COMPLETE", now()))
    work()
    assert (pages(), api.incidents()) == ([], [])


def test_a_failure_inside_the_task_waits_too(airflow, pages, policy, fail, work, now):
    policy(**RETRY)
    task = airflow.run("orders", "FAIL", now()) | {"outputs": []}
    fail(task, *(failure(name, now(), parent=parent(task)) for name in ("orders", "revenue")))
    work()
    assert (pages(), len(airflow.cleared)) == ([], 1)


def test_it_pages_once_when_the_retries_run_out(api, pages, policy, fail, work):
    policy(**RETRY)
    for _ in range(4):
        assert pages() == []
        fail()
        work()
    work()
    assert pages() == ["incident.escalated"]
    assert api.incidents()[0]["level"] == "page"


@pytest.mark.parametrize(
    "why", ["dry run", "off", "scope", "condition", "approval", "long wait", "deadline", "refused"]
)
def test_it_pages_at_once_if_no_retry_will_do(api, airflow, pages, policy, fail, work, post, why):
    keys = {
        "dry run": {"live": False},
        "scope": {"scope": {"dataset": "revenue"}, "after": "10m"},
        "condition": {"condition": "run.retry_count > 5", "after": "10m"},
        "approval": {"actions": [{"retry": {"approval": True}}]},
        "long wait": {"after": "2h"},
        "deadline": {"after": "30m"},
    }
    policy(**RETRY, **keys.get(why, {}))
    post("policies/controls", is_on=why != "off")
    if why == "deadline":
        api.apply("{dataset: orders, freshness: {error_after: 80m}}")
    airflow.answers.append(404)
    fail()
    work()
    assert pages() == ["incident.opened"]


@pytest.mark.parametrize(("why", "patience"), [("undecided", 5), ("down", 5), ("silent", 60)])
def test_it_pages_when_a_retry_takes_too_long(
    api, airflow, pages, policy, fail, work, time_machine, monkeypatch, why, patience
):
    policy(**RETRY)
    if why == "down":
        monkeypatch.setattr(airflow, "answer", lambda *_: (503, {}))
    elif why == "undecided":
        monkeypatch.setattr("incidents.policies.performing.decide_due", lambda now: False)
    fail()
    work()
    work(60 * (patience - 1))
    assert pages() == []
    work(90)
    assert pages() == ["incident.opened"]


def test_a_retry_by_webhook_is_waited_for(api, pages, policy, fail, work, now, hook):
    runner = hook("runner")
    policy(**RETRY, actions=[{"retry": {"webhook": "runner"}}])
    fail(failure("revenue", now()))
    work()
    work(600)
    api.send(load("revenue", now()))
    work()
    assert (runner.types, pages()) == (["policy.retry"], [])


def test_a_retry_does_not_take_back_a_page(api, pages, fail, work, post):
    fail()
    post(f"incidents/{api.incidents()[0]['id']}/actions", action="retry")
    work()
    fail()
    assert api.incidents()[0]["level"] == "page"


def test_a_drill_says_that_a_real_alert_would_wait(pages, policy, post):
    policy(**RETRY)
    drill = post("drills", fault="failed-run", dataset="orders", send=False)
    assert "can wait for the policy's retries" in drill["notes"][0]
