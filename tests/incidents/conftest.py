import json
from contextlib import ExitStack

import pytest

from outbox.delivery import deliver_due
from tests.factories import load, minutes
from tests.receivers import ROUTING_KEY, SECRET, Hook, PagerDuty


@pytest.fixture
def hook(api):
    """`hook("sales", default=True)` defines a channel, and returns its receiver."""
    with ExitStack() as stack:

        def define(name, **options):
            receiver = stack.enter_context(Hook())
            api.apply(
                json.dumps({"channel": name, "webhook": receiver.url, "secret": SECRET} | options)
            )
            return receiver

        yield define


@pytest.fixture
def on_call(api, clock, hook):
    api.send(
        load("orders", minutes(-60)),
        load("revenue", minutes(-50), ["orders"]),
        load("unread", minutes(-60)),
    )
    api.apply("{report: Revenue, datasets: revenue}")
    return hook("on-call", default=True)


@pytest.fixture
def at(clock):
    """`at(5)` moves to that minute, and lets the worker judge and deliver."""

    def move_to(minute):
        clock(minute)
        deliver_due()

    return move_to


@pytest.fixture
def act(api):
    """`act("mute", duration="2h")`, on the only open incident unless one is given."""

    def submit(action, incident=None, status=200, **fields):
        incident = incident or next(each["id"] for each in api.incidents())
        response = api.request("POST", f"/api/v1/incidents/{incident}/{action}", json.dumps(fields))
        assert response.status_code == status, response.content
        api.settle()
        return response.json()

    return submit


@pytest.fixture
def pager(api, on_call):
    with PagerDuty() as receiver:
        url = receiver.url
        api.apply(f"{{channel: pd, pagerduty: {ROUTING_KEY}, url: '{url}', default: true}}")
        yield receiver


@pytest.fixture
def sales(api, on_call, hook):
    receiver = hook("sales")
    api.apply("[{dataset: orders, owner: Sales}, {owner: Sales, channels: sales}]")
    return receiver
