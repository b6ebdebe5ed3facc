import json

import pytest
from django.utils import timezone

from incidents.airflow.asking import ask_about_doubts
from incidents.policies.performing import run_policies
from outbox.delivery import deliver_due
from tests.airflow import Airflow


@pytest.fixture
def airflow(api, clock):
    with Airflow() as running:
        api.apply(running.definition)
        yield running


@pytest.fixture
def work(api, clock, time_machine):
    """Lets some seconds pass, and the worker decide, act, tell and deliver."""

    def catch_up(seconds=31):
        time_machine.shift(seconds)
        ask_about_doubts(timezone.now())
        run_policies()
        api.settle()
        deliver_due()

    return catch_up


@pytest.fixture
def now(clock):
    return timezone.now


@pytest.fixture
def post(api):
    def send(path, status=200, **body):
        response = api.request("POST", f"/api/v1/{path}", json.dumps(body))
        assert response.status_code == status, response.content
        return response.json()

    return send


@pytest.fixture
def policy(api, clock, post):
    """`policy(trigger=...)` defines one, and has it approved unless `live` is false."""

    def define(name="mend", live=True, **keys):
        api.apply(json.dumps({"policy": name, **keys}))
        [found] = [each for each in api.get("policies")["results"] if each["name"] == name]
        if live:
            post(f"policies/{found['id']}", mode="live", version=found["version"])
        return found["id"]

    return define


@pytest.fixture
def decisions(api):
    """Oldest first."""
    return lambda **query: api.get("decisions", **query)["results"][::-1]


@pytest.fixture
def action(decisions):
    """The latest of a verb."""
    return lambda verb: [a for d in decisions() for a in d["actions"] if a["action"] == verb][-1]
