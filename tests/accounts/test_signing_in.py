import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from accounts.links import an_admin_has_signed_in, create_admin_link
from accounts.models import AuditEntry, SignInLink, Token, User

PASSWORD = dict.fromkeys(("new_password1", "new_password2"), "a long enough phrase")


def shown_secret(response):
    return re.search(r"<pre[^>]*>(.*?)</pre>", response.content.decode())[1]


def test_a_link_asks_first_and_works_once(db, client):
    link = create_admin_link()
    assert not User.objects.get().has_usable_password()
    assert link.split("/")[2] not in SignInLink.objects.get().digest
    assert client.get(link).status_code == 200
    assert not an_admin_has_signed_in()
    assert client.post(link).url == "/"
    assert an_admin_has_signed_in()
    assert Client().post(link).status_code == 410


@pytest.mark.parametrize(("minutes", "status"), [(14.9, 302), (15, 410)])
def test_a_link_lasts_fifteen_minutes(db, client, time_machine, minutes, status):
    time_machine.move_to(timezone.now(), tick=False)
    link = create_admin_link()
    time_machine.shift(timedelta(minutes=minutes))
    assert client.post(link).status_code == status


def test_an_admin_sets_a_password_and_adds_a_person(db, client):
    client.post(create_admin_link())
    assert "Set a password" in client.get("/").content.decode()
    client.post("/settings/password/", PASSWORD)
    assert Client().login(username="admin", password=PASSWORD["new_password1"])
    assert "old_password" in client.get("/settings/password/").content.decode()

    link = shown_secret(client.post("/settings/people/new/", {"username": "ana", "role": "viewer"}))
    ana = Client()
    ana.post(link)
    assert (ana.get("/catalog/").status_code, ana.get("/settings/people/").status_code) == (
        200,
        403,
    )
    client.post(
        f"/settings/people/{User.objects.get(username='ana').id}/",
        {"username": "ana", "role": "viewer"},
    )
    assert ana.get("/catalog/").status_code == 302


def test_the_only_admin_cannot_be_demoted(signed_in):
    browser = signed_in("admin")
    change = {"username": "admin", "role": "viewer", "is_active": "on"}
    assert (
        b"only admin" in browser.post(f"/settings/people/{User.objects.get().id}/", change).content
    )
    assert User.objects.get().role == "admin"


def test_a_superuser_is_an_admin(db):
    assert User.objects.create_superuser("root").role == "admin"


def test_a_token_is_stored_hashed_and_can_be_revoked(signed_in):
    browser = signed_in("admin")
    secret = shown_secret(browser.post("/settings/tokens/", {"name": "dbt", "role": "ingest"}))
    pipeline = Client(headers={"Authorization": f"Bearer {secret}"})
    assert secret not in str([*Token.objects.values(), *AuditEntry.objects.values()])
    assert pipeline.get("/api/v1/ingestion").status_code == 200
    browser.post(f"/settings/tokens/{Token.objects.get().id}/revoke/")
    assert pipeline.get("/api/v1/ingestion").status_code == 401
    assert [entry.action for entry in AuditEntry.objects.order_by("id")] == [
        "token.created",
        "token.revoked",
    ]
