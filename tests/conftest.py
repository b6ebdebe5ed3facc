import gc
import signal
import threading
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.conf import settings
from django.db import connections
from django.db.models.signals import post_migrate
from django.dispatch import receiver
from hypothesis import HealthCheck, Phase
from hypothesis import settings as hypothesis_settings

from accounts.actors import OPERATOR
from accounts.models import User
from accounts.tokens import create_token
from catalog.ingest import waking
from catalog.models import Term
from metadata_app.operations.postgres import database_running
from outbox import delivery
from tests.api import InProcessApi
from tests.factories import NOON
from tests.servers import Server

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # Shrinking a history takes many minutes.
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every program that a test stops by it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "server" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """What has been imported stays for good, so the collector need not keep looking at it."""
    gc.freeze()
    gc.set_threshold(50_000)


@receiver(post_migrate, sender=apps.get_app_config("catalog"))
def restore_synonyms(**_):
    """Emptying the database after a test that commits would take them from every later test."""
    if not Term.objects.exists():
        import_module("catalog.migrations.0004_synonyms").add_synonyms(apps, None)


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    with database_running(settings.HOME):
        yield
        connections.close_all()


@pytest.fixture(autouse=True)
def _no_broker(monkeypatch):
    """In this process, tests do the worker's steps themselves."""
    monkeypatch.setattr(waking, "_wanted", threading.Event)


@pytest.fixture
def api(db):
    return InProcessApi(create_token("tests", "admin", OPERATOR))


@pytest.fixture
def clock(time_machine, api, monkeypatch):
    """`clock(90)` moves to 90 minutes past noon, and lets the worker catch up."""
    monkeypatch.setattr(delivery, "WORTH_WAITING", timedelta(0))  # The clock stands still.

    def move_to(minutes, settle=True):
        time_machine.move_to(NOON + timedelta(minutes=minutes), tick=False)
        if settle:
            api.settle()

    move_to(0)
    return move_to


@pytest.fixture
def signed_in(db, client):
    """`signed_in("editor")` is a browser's session."""

    def sign_in(role):
        client.force_login(User.objects.create_user(role, password="unused", role=role))
        return client

    return sign_in


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One running Headwater, shared by tests that keep to namespaces of their own."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
