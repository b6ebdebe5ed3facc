import json
from contextlib import ExitStack

import pytest

from outbox.delivery import deliver_due
from tests.factories import load, minutes
from tests.receivers import SECRET, Hook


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
