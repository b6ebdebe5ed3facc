"""Limits on signing in, links by mail, tokens' limits, stakeholders and the audit log."""

import csv
import json
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from accounts import tokens
from accounts.actors import OPERATOR
from accounts.models import AuditEntry, Team, Token, User
from incidents.models import Airflow
from outbox import link_mail
from outbox.models import Message
from tests import dbt_artifacts
from tests.api import InProcessApi
from tests.factories import WAREHOUSE, dataset, failure, load, run_event, run_id
from tests.receivers import MailServer

PHRASE = "a long enough phrase"


@pytest.fixture
def ana(db):
    return User.objects.create_user("ana", "ana@example.com", PHRASE)


def guess(name, password, address="10.0.0.1", **headers):
    form = {"username": name, "password": password}
    return Client(REMOTE_ADDR=address, headers=headers).post("/sign-in/", form).status_code


@pytest.mark.parametrize("name", ["ana", "nobody"])
def test_five_guesses_stop_a_guesser_whether_or_not_the_name_exists(ana, time_machine, name):
    assert [guess(name, "wrong") for _ in range(6)] == [200] * 5 + [429]
    assert guess(name.upper(), PHRASE, **{"X-Forwarded-For": "10.9.9.9"}) == 429
    assert guess("ana", PHRASE, "10.0.0.2") == 302
    time_machine.move_to(timezone.now() + timedelta(minutes=16))
    assert guess("ana", PHRASE) == 302
    assert "nobody" not in str(list(AuditEntry.objects.values()))


def test_many_guessers_and_many_names_are_stopped_but_not_many_sign_ins(ana):
    assert {guess("ana", PHRASE) for _ in range(7)} == {302}
    assert [guess("ana", "x", f"10.1.0.{n}") for n in range(26)][-2:] == [200, 429]
    assert [guess(f"name{n}", "x") for n in range(51)][-2:] == [200, 429]


def test_behind_a_proxy_the_address_is_the_one_it_added(ana, settings):
    settings.IS_BEHIND_PROXY = True
    forged = [guess("ana", "x", **{"X-Forwarded-For": f"10.2.0.{n}, 10.3.0.1"}) for n in range(6)]
    assert forged[-1] == 429
    assert guess("ana", PHRASE, **{"X-Forwarded-For": "10.3.0.2"}) == 302


def link_in(mail):
    return re.search(r"/sign-in/\S+", mail.get_content())[0]


def test_a_forgotten_password_is_reset_by_mail(ana, client, monkeypatch):
    def send_task(name, arguments, **_):
        link_mail.mail_reset_links(*arguments)

    monkeypatch.setattr(link_mail.current_app, "send_task", send_task)
    assert b"Mail is not set up" in client.get("/sign-in/reset/").content
    with MailServer() as server:
        server.use()
        for email in ("nobody@example.com", "Ana@example.com", "ana@example.com"):
            assert b"on its way" in client.post("/sign-in/reset/", {"email": email}).content
        client.post("/sign-in/reset/", {"email": ana.email})
        assert client.post("/sign-in/reset/", {"email": ana.email}).status_code == 429
    assert [mail.recipients for mail in server.received] == [[ana.email]] * 3
    assert not Message.objects.exists()
    first, second, _ = map(link_in, server.received)
    assert client.post(first).url == "/settings/password/"
    client.post(
        "/settings/password/", dict.fromkeys(("new_password1", "new_password2"), "b" + PHRASE)
    )
    assert (guess("ana", PHRASE), guess("ana", "b" + PHRASE)) == (200, 302)
    assert Client().post(second).status_code == 410


def test_a_stakeholder_is_invited_by_mail_and_sees_status_pages_only(api, signed_in):
    api.send(load("orders"))
    api.apply("{report: Revenue, datasets: orders}")
    admin, browser = signed_in("admin"), Client()
    admin.post(
        "/settings/people/new/", {"username": "cfo", "email": "c@x.io", "role": "stakeholder"}
    )
    invite = f"/settings/people/{User.objects.get(username='cfo').id}/mail/"
    assert b"No mail server" in admin.post(invite, follow=True).content
    with MailServer() as server:
        server.use()
        admin.post(invite)
    page = browser.post(link_in(server.received[0]), follow=True).content.decode()
    assert "Set your password" in page
    assert "Catalog" not in page
    page = browser.get("/", follow=True).content.decode()
    assert "Revenue" in page
    assert "orders" not in page
    assert browser.get("/api/v1/reports").json()["count"] == 1


def test_a_token_expires_and_its_last_use_is_noted(db, time_machine):
    api = InProcessApi(tokens.create_token("t", "viewer", OPERATOR, days=1))
    assert Token.objects.get().last_used_at is None
    for hours, status in ((0, 200), (23, 200), (2, 401)):
        time_machine.move_to(timezone.now() + timedelta(hours=hours), tick=False)
        tokens._find.cache_clear()
        assert api.request("GET", "/api/v1/ingestion").status_code == status
    assert Token.objects.get().last_used_at == timezone.now() - timedelta(hours=2)


def test_a_limited_token_reports_only_on_its_namespaces(api):
    def status(path, body):
        return limited.request("POST", f"/api/v1/{path}", json.dumps(body)).status_code

    own = ["jobs", "dbt", "postgresql://Warehouse.example", "s3://ours*"]
    limited = InProcessApi(tokens.create_token("t", "ingest", OPERATOR, namespaces=own))
    theirs = run_event(outputs=[dataset("t", "s3://theirs")]) | {
        "job": {"namespace": "x", "name": "j"}
    }
    api.send(theirs)
    symlink = {"identifiers": [{"namespace": "s3://theirs", "name": "t"}]}
    refused = [
        run_event(outputs=[dataset("t", "s3://theirs")]),
        run_event(inputs=[dataset("t", "s3://theirs")]),
        run_event(outputs=[dataset("mine", symlinks=symlink)]),
        run_event("FAIL", run_id=run_id(theirs)),
        theirs | {"outputs": []},
    ]
    assert [status("lineage", event) for event in refused] == [403] * len(refused)
    assert status("lineage", run_event(inputs=["a"], outputs=[dataset("b", "s3://ours-1")])) == 201
    batch = limited.request("POST", "/api/v1/lineage/batch", json.dumps([load("c"), *refused]))
    assert batch.json()["summary"]["successful"] == 1

    at = {"ingestion_time": "2026-03-02T12:00Z"}
    assert status("loads", {"dataset": "d", "namespace": WAREHOUSE, **at}) == 201
    assert status("loads", [{"dataset": "t", **at}]) == 403
    project = {"manifest": dbt_artifacts.manifest(dbt_artifacts.node("model.shop.orders"))}
    assert status("dbt", project | {"namespace": "postgres://other"}) == 403
    assert status("dbt", project | {"namespace": WAREHOUSE}) == 201
    api.settle()
    assert api.get(f"runs/{run_id(theirs)}")["state"] == "succeeded"
    asked = [limited.request("GET", "/api/v1/gate", dataset=name).status_code for name in "ct"]
    assert asked == [200, 403]


def test_only_an_ingest_token_can_be_limited(signed_in):
    form = {"name": "t", "role": "viewer", "namespaces": "jobs"}
    assert b"Only an ingest token" in signed_in("admin").post("/settings/tokens/", form).content
    assert not Token.objects.exists()


def test_the_audit_log_is_searched_and_exported(api, ana):
    api.send(failure("orders"))
    guess("ana", PHRASE)
    tokens.create_token("=cmd()", "viewer", OPERATOR)
    api.page("/catalog/export/")
    [export] = api.get("audit", action="export")["results"]
    assert (export["actor"], export["subject"]) == ("token tests", "/catalog/export/")
    assert api.get("audit", q="10.0.0.1", actor="ANA")["count"] == 1
    assert api.get("audit", until="2001-01-01")["count"] == 0
    assert "Enter a valid date" in api.page("/settings/audit/", since="soon")
    rows = list(csv.reader(api.page("/settings/audit/", q="cmd", format="csv").splitlines()))
    assert [row[3:5] for row in rows[1:]] == [["token.created", "'=cmd()"]]


def test_a_renamed_team_is_audited_with_its_old_name(api):
    team = Team.objects.create(name="Interns")
    api.client.post(f"/settings/teams/{team.id}/", {"name": "Payments"})
    entry = AuditEntry.objects.get(action="team.saved")
    assert (entry.subject, entry.details["renamed_from"]) == ("Payments", "Interns")


def test_releases_and_airflows_are_listed_without_secrets(api):
    dbt_artifacts.send(api, dbt_artifacts.manifest(dbt_artifacts.node("model.cards")))
    Airflow.objects.create(name="main", url="http://127.0.0.1:9", sealed_secret="sealed")
    assert api.get("releases")["count"] == 1
    [airflow] = api.get("settings/airflows")["results"]
    assert (airflow["name"], "sealed" in airflow.values()) == ("main", False)
