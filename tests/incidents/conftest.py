import json
from contextlib import ExitStack

import pytest

from outbox.delivery import deliver_due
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
