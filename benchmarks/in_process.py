"""Headwater in this process, on a private PostgreSQL and a clock that a simulation moves."""

import json
import os
import threading
from contextlib import contextmanager

import django
import time_machine

from tests.receivers import SECRET, Hook
from tests.simulation import FIRST_DAY


@contextmanager
def headwater():
    """Gives a function for an empty install's API, one that moves the clock, and the receiver."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connections

    from accounts.actors import OPERATOR
    from accounts.tokens import create_token
    from catalog.ingest import waking
    from metadata_app.operations.postgres import database_running
    from tests.api import InProcessApi

    waking._wanted = threading.Event  # The simulation does the worker's steps itself.
    settings.ALLOWED_HOSTS.append("testserver")
    with database_running(settings.HOME), Hook() as hook:
        call_command("migrate", verbosity=0)
        with time_machine.travel(FIRST_DAY, tick=False) as clock:

            def start_afresh():
                call_command("flush", interactive=False, verbosity=0)
                api = InProcessApi(create_token("simulation", "admin", OPERATOR))
                channel = {"channel": "on-call", "webhook": hook.url, "secret": SECRET}
                api.apply(json.dumps(channel | {"default": True}))
                hook.received.clear()
                return api

            yield start_afresh, clock.move_to, hook
        connections.close_all()
