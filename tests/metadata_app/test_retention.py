"""Retention, and purging a secret."""

import gzip
import json
import re
from datetime import timedelta
from html import unescape
from uuid import uuid4

import pytest
from django.apps import apps
from django.utils import timezone

from accounts.actors import OPERATOR
from accounts.chain.verifying import verify
from accounts.models import AuditEntry
from catalog.ingest.applying import replay_log
from catalog.models import Artifact, Event, Release
from headwater.errors import CannotDo
from incidents.judging import judge_until_done
from metadata_app.retention.expiring import expire, set_periods
from metadata_app.retention.purging import purge_secret
from outbox.models import Channel, Message
from tests import dbt_artifacts as dbt
from tests.catalog.test_any_order import everything
from tests.factories import check_run, dataset, failure, load, minutes, run_event, run_id, schema

DAY = 24 * 60


def replay():
    list(replay_log())
    judge_until_done()


def test_summaries_outlive_raw_events_and_a_replay_loses_nothing(api, clock, signed_in):
    start = run_event("START", minutes(-5), "long", ["raw"])
    failed = failure("orders", minutes(-3), message="disk on fire")
    shaped = run_event(at=minutes(-9), inputs=["raw"], outputs=[dataset("a", schema=schema("x"))])
    api.send(load("first", minutes(-10)))
    api.send(
        shaped, start, failed, check_run("a", minutes(-2), x=False), load("orders", minutes(-1))
    )
    clock(20 * DAY)
    end = run_event(at=minutes(20 * DAY), job="long", outputs=["b"], run_id=run_id(start))
    api.send(end)
    before = everything()
    expire(timezone.now())
    assert Event.objects.count() == 7

    browser = signed_in("admin")
    page = browser.post("/settings/retention/", {"events": 10}).content.decode()
    assert "<strong>5</strong>" in page
    confirm = unescape(re.search(r'name="confirm" value="([^"]+)"', page)[1])
    browser.post("/settings/retention/", {"events": 9, "confirm": confirm})
    expire(timezone.now())
    assert Event.objects.count() == 7

    browser.post("/settings/retention/", {"events": 10, "confirm": confirm})
    expire(timezone.now())
    assert Event.objects.count() == 2
    replay()
    assert everything() == before
    assert api.lineage("b", "upstream") == ["raw"]
    assert "disk on fire" in api.page(f"/runs/{run_id(failed)}/")
    assert api.get("audit", action="retention")["count"] == 2


def test_an_event_that_is_not_yet_applied_is_kept(api, clock):
    api.send(load("first"))
    api.post(load("waiting"), load("too"))
    clock(20 * DAY, settle=False)
    set_periods({"events": 7}, OPERATOR)
    expire(timezone.now())
    api.settle()
    assert api.id_of("waiting")


def test_a_projects_latest_manifest_is_kept(api, clock):
    for at in range(3):
        dbt.send(api, dbt.manifest(dbt.node("model.shop.orders"), at=at))
    clock(20 * DAY)
    set_periods(dict.fromkeys(("releases", "profiles", "scans"), 7), OPERATOR)
    expire(timezone.now())
    assert (Release.objects.get().generated_at, Artifact.objects.count()) == (minutes(2), 1)


def test_messages_go_by_thread_and_not_while_their_alert_stands(db):
    now, channel = timezone.now(), Channel.objects.create(name="c", medium="webhook")
    threads = {
        "ended": [("trigger", 30), ("resolve", 20)],
        "standing": [("trigger", 30)],
        "reopened": [("trigger", 30), ("resolve", 25), ("trigger", 20)],
        "recent": [("trigger", 30), ("resolve", 1)],
    }
    for name, steps in threads.items():
        thread = uuid4()
        for step, days in steps:
            payload, at = {"step": step, "title": name}, now - timedelta(days=days)
            channel.messages.create(thread=thread, payload=payload, is_page=True, created_at=at)
    set_periods({"messages": 7}, OPERATOR)
    expire(now)
    left = Message.objects.values_list("payload__title", flat=True)
    assert sorted(left) == ["recent"] * 2 + ["reopened"] * 3 + ["standing"]


def tables_with(word):
    def text_of(value):
        if not isinstance(value, bytes | memoryview):
            return str(value)
        return str(gzip.decompress(value) if bytes(value[:2]) == b"\x1f\x8b" else bytes(value))

    return {
        model._meta.db_table
        for model in apps.get_models()
        for row in model._base_manager.values_list()
        if any(word in text_of(value) for value in row)
    }


@pytest.mark.parametrize("secret", ["zqxjkvwpy12", 'zqxj"kv\\wé%_', "zqxj kv'wpy"])
def test_a_purged_secret_is_nowhere_and_stays_gone(api, secret):
    api.apply("{channel: c, webhook: 'http://127.0.0.1:9/', default: true}")
    said = f"it is {secret} today"
    described = dataset("orders", documentation={"description": said})
    facets = {"errorMessage": {"message": said}, "custom": {secret: json.dumps({"a": said})}}
    sql = {"sql": {"query": f"select 1 -- {said}"}}
    event = run_event("FAIL", timezone.now(), "j", ["raw"], [described], None, sql, **facets)
    api.send(event)
    dbt.send(api, dbt.manifest(dbt.node("model.shop.m", description=said)))
    comment = json.dumps({"text": said})
    api.request("POST", f"/api/v1/incidents/{api.incidents()[0]['id']}/comment", comment)
    api.post(failure("waiting", message=said))
    holders, head = tables_with("zqxj"), verify().head
    assert len(holders) > 8

    assert purge_secret(secret, OPERATOR, dry_run=True)["raw events"] == 3
    assert tables_with("zqxj") == holders
    purge_secret(secret, OPERATOR)
    assert tables_with("zqxj") == set()
    api.send(event)
    replay()
    assert tables_with("zqxj") == set()
    assert api.get(f"runs/{run_id(event)}")["error"] == "it is *** today"
    assert verify(head).problems == []
    assert AuditEntry.objects.filter(action="secret.purged").count() == 1


@pytest.mark.parametrize("text", ["short", "warehouse.example", "2026-03-02", "eventTime"])
def test_a_text_that_events_rely_on_is_not_purged(api, text):
    api.send(load("orders"))
    body = Event.objects.get().body
    with pytest.raises(CannotDo):
        purge_secret(text, OPERATOR)
    assert Event.objects.get().body == body
