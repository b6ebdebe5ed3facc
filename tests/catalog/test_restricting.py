"""A restricted dataset's details reach only its owners, admins and those granted."""

import json
import re
from itertools import product

import pytest
from django.conf import settings
from django.test import Client
from django.utils import timezone

from accounts.actors import OPERATOR, Actor
from accounts.models import AuditEntry, Team, User
from accounts.tokens import create_token
from catalog.checks.defining import approve_rule
from catalog.checks.forms import CheckForm
from catalog.models import Asset, CheckRule, Contract, Event, Job, Release, Run, Scan
from catalog.warehouses import scheduling
from incidents.alerts.digests import send_digests
from incidents.models import Decision, Digest, Finding, Follow, Incident, Policy
from incidents.policies.performing import run_policies
from outbox.models import Message, Site
from tests import dbt_artifacts as dbt
from tests.api import InProcessApi
from tests.contracts import ORDERS, contract
from tests.crawling import crawl, routes
from tests.factories import WAREHOUSE, dataset, failure, load, minutes, parent, run_event, run_id
from tests.warehouses import DuckDB, Postgres

MARK = re.compile(r"hush_[a-z]+")
SKIPPED = re.compile("/sign-|/charts/")
IDS = {
    "dataset_id": Asset,
    "run_id": Run,
    "job_key": Job,
    "incident_id": Incident,
    "finding_id": Finding,
    "event_id": Event,
    "rule_id": CheckRule,
    "scan_id": Scan,
    "release_id": Release,
    "decision_id": Decision,
    "policy_id": Policy,
}


def person(name, role="viewer", teams=()):
    user, browser = User.objects.create_user(name, role=role), Client()
    user.teams.set(Team.objects.get_or_create(name=team)[0] for team in teams)
    browser.force_login(user)
    return browser


@pytest.fixture
def cards(api):
    """The path of a restricted dataset's failed run."""
    api.send(load("cards"), failed := failure("cards", timezone.now(), message="hush_error"))
    api.apply("{dataset: cards, sensitivity: restricted, owner: Payments}")
    return f"/runs/{run_id(failed)}/"


def sees(browser, path):
    return b"hush_error" in browser.get(path).content


def test_owners_admins_and_those_granted_see_details_and_are_audited(api, cards):
    owner, member = person("olga", "editor", ["payments"]), person("max", teams=["Payments"])
    ana, risk, editor = person("ana"), person("rita", teams=["Risk"]), person("ed", "editor")
    everyone = (api.client, owner, member, ana, risk, editor)
    assert [sees(each, cards) for each in everyone] == [True] * 3 + [False] * 3

    access = f"/datasets/{api.id_of('cards')}/access/"
    assert editor.post(access, {"person": User.objects.get(username="ed").id}).status_code == 403
    owner.post(access, {"person": User.objects.get(username="ana").id})
    owner.post(access, {"team": Team.objects.get(name="Risk").id})
    assert [sees(each, cards) for each in everyone] == [True] * 5 + [False]
    owner.post(access, {"revoke": re.search(r'revoke" value="(\d+)', api.page(access))[1]})
    assert not sees(ana, cards)
    viewers = AuditEntry.objects.filter(action="restricted.viewed").values_list("actor", flat=True)
    assert sorted(viewers) == ["ana", "max", "olga", "rita", "token tests"]


def test_an_outsider_cannot_take_over_a_restricted_dashboard(api, cards):
    api.apply("{dashboard: Board, owner: Payments, datasets: cards}")
    board = Asset.objects.get(kind="dashboard")
    api.apply(f"{{dataset: headwater/{board.names.get().name}, sensitivity: restricted}}")
    editor = InProcessApi(create_token("ci", "editor", OPERATOR))
    files = [{"path": "a", "text": "{dashboard: Board, datasets: cards, owner: ed}"}]
    answer = editor.client.post("/api/v1/definitions", {"files": files}, "application/json")
    assert (answer.status_code, Asset.objects.get(id=board.id).owner) == (403, "Payments")


def test_an_outsider_cannot_overwrite_sample_queries(api, cards):
    path, body = f"/api/v1/datasets/{api.id_of('cards')}/curation", {"sample_queries": "select 1"}
    clients = InProcessApi(create_token("ci", "editor", OPERATOR)).client, api.client
    assert [each.post(path, body, "application/json").status_code for each in clients] == [403, 200]


def test_a_merge_keeps_the_stricter_class_and_its_owner(api):
    api.send(load("older"))
    api.send(load("cards"))
    api.apply("{dataset: older, sensitivity: public, owner: ed}")
    api.apply("{dataset: cards, sensitivity: restricted, owner: Payments}")
    same = {"identifiers": [{"namespace": WAREHOUSE, "name": "older"}]}
    api.send(run_event(outputs=[dataset("cards", symlinks=same)]))
    merged = Asset.objects.get(id=api.id_of("cards"))
    assert (merged.sensitivity, merged.owner) == ("restricted", "Payments")


def every_get():
    for route, view in routes():
        names = re.findall(r"<\w+:(\w+)>", route)
        if "GET" in view.access_rule and set(names) <= IDS.keys() and not SKIPPED.match(route):
            for ids in product(*(IDS[name].objects.values_list("pk", flat=True) for name in names)):
                yield re.sub(r"<\w+:\w+>", "{}", route).format(*ids)


def marks_seen_by(browser):
    pages, downloads = crawl(browser, ["/", *every_get()], statuses=(200, 400, 403, 404, 409))
    texts = pages | {path: each.getvalue().decode() for path, each in downloads.items()}
    return {(mark, path) for path, text in texts.items() for mark in MARK.findall(text)}


@pytest.mark.slow
def test_no_page_call_export_or_alert_leaks_a_detail(api, monkeypatch, time_machine):
    monkeypatch.setattr(scheduling, "wake_scanner", lambda source_id: None)
    engine = Postgres(settings.DATABASE_PARAMETERS)
    engine.run(
        "CREATE TABLE cards AS SELECT 'hush_value' AS holder, n FROM generate_series(1, 9) n"
    )
    checks = """[
        {sql: "SELECT n FROM cards WHERE holder <> 'hush_check'"},
        {between: {column: n, max: 1, where: "holder <> 'hush_filter'"}}]"""
    written = f"sensitivity: restricted, checks: {checks}, queries: {{A: select hush_sample}}"
    engine.attach(api, f"---\n{{dataset: cards, {written}}}")
    api.apply("{channel: c, webhook: 'http://127.0.0.1:9/', default: true}")
    api.apply("""
        policy: tell
        trigger: run_ended
        condition: run.state == "failed" || run.error != ""
        actions: [{webhook: c}, advise]
    """)
    Policy.objects.update(mode="live")
    summed = CheckForm(
        {"other": "cards", "columns": ["n"]},
        "reconciliation",
        Asset.objects.get(),
        Actor("ed", "editor"),
    )
    assert "restricted dataset" in summed.errors["other"][0]
    engine.scan()

    now, table = timezone.now(), dataset(f"{engine.prefix}cards", engine.namespace)

    def told(kind, job, name, **more):
        sql = {"sql": {"query": f"select hush_{name}sql from (("}}
        facets = {
            "errorMessage": {"message": f"hush_{name}error", "stackTrace": "hush_trace"},
            "headwater_process": {
                "command": "x hush_command",
                "lastLines": {"a": "error hush_log"},
            },
            "custom": {"a": "hush_facet"},
        }
        return run_event(kind, timezone.now(), job, job_facets=sql, **facets | more)

    whole = told("FAIL", "dag", "parent")
    api.send(
        told("COMPLETE", "build", "old", inputs=["raw"], outputs=[table]),
        told("COMPLETE", "copy", "reader", inputs=[table], outputs=["open"]),
        told("FAIL", "build", "own", parent=parent(whole)),
        whole,
    )
    model = dbt.node("model.cards", database=engine.name, compiled_code="select 'hush_model'")
    ran = dbt.run_results(dbt.result("model.cards", "error", message="hush_dbt"))
    dbt.send(api, dbt.manifest(model), run_results=ran, namespace=engine.namespace)
    board = {"dashboard": "Board", "queries": {"All": "select n, 'hush_board' from cards"}}
    api.apply(json.dumps([board, {"report": "Cards", "datasets": "cards"}]))
    time_machine.move_to(now.timestamp() + 120)
    api.settle()
    run_policies()
    Site(id=1, mail_host="127.0.0.1").save()  # Nothing is delivered here.
    follower = User.objects.create_user("fay", "fay@example.com")
    Follow.objects.create(person=follower, dataset_id=engine.dataset("cards")["id"])
    Digest.objects.create(person=follower, due_at=timezone.now())
    assert send_digests(timezone.now()) == 1

    kinds = "check filter ownsql ownerror parenterror trace log facet model dbt board sample"
    assert {mark for mark, _ in marks_seen_by(api.client)} >= {
        f"hush_{each}" for each in kinds.split()
    }
    assert not (leaks := sorted(marks_seen_by(person("ed", "editor")))), str(leaks)
    assert Decision.objects.exists()
    assert Message.objects.filter(payload__icontains="policy.").exists()
    assert not MARK.findall(str(list(Message.objects.values_list("payload"))))
    assert not MARK.findall(json.dumps(api.get("gate", dataset="cards")))
    assert person("ana").get("/api/v1/datasets?q=hush").json()["count"] == 0


def test_a_sender_cannot_name_the_owner_of_a_restricted_dataset(api):
    def owned_by(name, owner, at):
        named = dataset(name, ownership={"owners": [{"name": owner}]})
        return run_event(at=minutes(at), job=name, outputs=[named])

    api.send(owned_by("cards", "Payments", 0), load("pins"))
    definitions = """
        - {dataset: cards, sensitivity: restricted}
        - {dataset: pins, sensitivity: restricted}
    """
    api.apply(definitions)
    api.send(owned_by("cards", "ed", 1), owned_by("pins", "ed", 1))
    api.apply(definitions)
    assert [api.dataset(name)["owner"] for name in ("cards", "pins")] == ["Payments", ""]


def test_the_totals_of_a_reconciliation_are_withheld(api):
    totals = {"assertion": "reconciliation", "success": False, "expected": "7531.5", "actual": "9"}
    event = run_event(outputs=[dataset("cards", dataQualityAssertions={"assertions": [totals]})])
    api.send(event)
    api.apply("{dataset: cards, sensitivity: restricted}")
    finding, ana, total = Finding.objects.get(), person("ana"), re.compile(rb"7,?531\.5")
    run, table = f"runs/{run_id(event)}", f"datasets/{api.id_of('cards')}"
    showing = [
        f"/{run}/",
        f"/api/v1/{run}/manifest",
        f"/findings/{finding.id}/",
        "/api/v1/findings",
    ]
    showing += [f"/incidents/{finding.incident_id}/", f"/api/v1/incidents/{finding.incident_id}"]
    others = [f"/{table}/?tab={tab}" for tab in ("checks", "monitors")]
    others += [f"/api/v1/{table}/{part}" for part in ("checks", "results", "monitors")]
    others += [f"/{run}/compare/", f"/incidents/{finding.incident_id}/postmortem.md"]
    assert [path for path in showing if total.search(api.client.get(path).content)] == showing
    assert not [path for path in showing + others if total.search(ana.get(path).getvalue())]


def test_only_those_with_access_can_take_its_checks_away(api, monkeypatch, tmp_path):
    monkeypatch.setattr(scheduling, "wake_scanner", lambda source_id: None)
    engine = DuckDB(tmp_path)
    engine.run("CREATE TABLE cards AS SELECT 7 AS pin, now() AS paid_at")
    cards = "dataset: cards\nsensitivity: restricted\nowner: olga\n"
    checked = f"{cards}checks: [{{not_null: pin}}]\ndrift: [pin]\n"
    engine.attach(api, f"---\n{checked}")
    engine.scan()
    unchecked = {"name": "cards", **dict.fromkeys(ORDERS)}
    api.apply(contract(pin={"unique": True}, **unchecked))
    live, editor = (
        CheckRule.objects.filter(retired_at=None),
        InProcessApi(create_token("ci", "editor", OPERATOR)),
    )

    assert editor.apply(checked)[0].endswith("unchanged")
    for text in (
        f"{cards}drift: [pin]",
        f"{cards}checks: [{{not_null: pin}}]",
        f"{checked}time_column: paid_at",
    ):
        assert "Only those with access" in editor.try_apply(text).json()["detail"]
    assert editor.try_apply(contract(pin="integer", **unchecked)).status_code == 403
    delete = f"/contracts/{Contract.objects.get().id}/delete/"
    outsider, owner = person("ed", "editor"), person("olga", "editor")
    assert outsider.post(delete).status_code == 403
    assert live.count() == 3

    api.apply(f"{cards}profile: false")
    assert owner.post(delete).status_code == 302
    assert live.count() == 0
    scan = f"/datasets/{engine.dataset('cards')['id']}/scan/"
    asked = [each.post(scan, {"tab": "profile"}).status_code for each in (outsider, owner)]
    assert asked == [403, 409]


def test_only_those_with_access_can_count_its_values_with_a_check(api, monkeypatch, tmp_path):
    monkeypatch.setattr(scheduling, "wake_scanner", lambda source_id: None)
    engine = DuckDB(tmp_path)
    engine.run("CREATE TABLE cards AS SELECT 7 AS pin", "CREATE TABLE guesses AS SELECT 1 AS pin")
    engine.attach(api, "---\n{dataset: cards, sensitivity: restricted, owner: olga}")
    engine.scan()
    outsider, owner = person("ed", "editor"), person("olga", "editor")
    add = f"/datasets/{engine.dataset('cards')['id']}/checks/new/?kind=between"
    asked = {"columns": "pin", "max": 5, "name": "Low"}
    assert [each.post(add, asked).status_code for each in (outsider, owner)] == [403, 302]
    engine.scan()
    assert engine.checks("cards") == {"Low": ("fail", 1)}

    editor = InProcessApi(create_token("ci", "editor", OPERATOR))
    editor.apply("""
        - dataset: cards
          sensitivity: restricted
          owner: olga
          checks: [{between: {column: pin, max: 8, name: Low}}]
        - {dataset: guesses, checks: [{relationships: {column: pin, to: cards}}]}
    """)
    pin = {"logicalTypeOptions": {"minimum": 6}}
    editor.apply(contract(name="cards", pin=pin, **dict.fromkeys(ORDERS)))
    engine.scan()
    held = [*engine.checks("cards").values(), *engine.checks("guesses").values()]
    assert held == [("error", None)] * 3
    pages = "".join(api.page(rule.get_absolute_url()) for rule in CheckRule.objects.all())
    assert "<dt>At most</dt><dd>8</dd>" in pages and "<dt>Against</dt>" in pages
    for rule in CheckRule.objects.all():
        approve_rule(rule, OPERATOR)
    engine.scan()
    assert [*engine.checks("cards").values()] == [("pass", 0)] * 2
    editor.apply("""
        dataset: cards
        sensitivity: restricted
        owner: olga
        checks: [{between: {column: pin, max: 8, name: Low, every: 7d}}]
    """)
    assert not CheckRule.objects.get(title="Low").is_approved
