"""Single sign-on, against a real provider."""

import html
import json
import re

import httpx
import pytest
from django.test import Client

from accounts.models import AuditEntry, Team, User
from headwater.errors import CannotDo
from metadata_app import environment
from metadata_app.operations.database import free_port
from tests import needs
from tests.warehouses import listening

SETTINGS = {
    "CLIENT_ID": "headwater",
    "CLIENT_SECRET": "hush",
    "ROLES": "cn=data,ou=groups=editor; bosses=Admin; staff=stakeholder",
    "TEAMS": "cn=data,ou=groups=Data platform;finance=Finance",
}
DATA = "cn=data,ou=groups"


def configure(monkeypatch, **values):
    for name, value in (SETTINGS | values).items():
        monkeypatch.setenv(f"HEADWATER_OIDC_{name}", value)
    return environment.oidc()


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    folder, port, peer = tmp_path_factory.mktemp("oidc"), free_port(), needs.peer("oidc").parent
    script = (needs.CHECKOUT / "tests/peers/oidc/provider.mjs").read_text()
    node = ["env", "-C", peer, needs.program("node"), "--input-type=module", "-e", script]
    command = [*node, str(port), "http://localhost", folder / "people.json"]
    with listening(command, port, folder / "log"):
        yield f"http://127.0.0.1:{port}", folder / "people.json"


@pytest.fixture
def sign_on(db, provider, settings, monkeypatch):
    issuer, people = provider
    settings.OIDC = configure(monkeypatch, ISSUER=issuer)

    def as_person(name, going_to="/catalog/", change=str, **claims):
        people.write_text(json.dumps({name: claims}))
        browser = Client(SERVER_NAME="localhost")
        url = browser.get("/sign-in/sso/", {"next": going_to}).url
        with httpx.Client(trust_env=False, base_url=issuer) as there:
            while not url.startswith("http://localhost"):
                answer = there.get(url)
                if not answer.is_redirect:
                    action = html.unescape(re.search(r'action="([^"]+)"', answer.text)[1])
                    prompt = re.search(r'name="prompt" value="(\w+)"', answer.text)[1]
                    answer = there.post(
                        action, data={"prompt": prompt, "login": name, "password": "any"}
                    )
                url = answer.headers["Location"]
        return browser, browser.get(change(url))

    return as_person


@pytest.mark.slow
def test_groups_give_the_role_and_teams_at_each_sign_in(sign_on):
    ana = {"email": "ana@example.com", "email_verified": True}
    browser, answer = sign_on("a1", groups=["staff", DATA, "finance"], **ana)
    person = User.objects.get()
    assert (answer.url, person.username, person.role) == ("/catalog/", ana["email"], "editor")
    assert list(map(str, person.teams.all())) == ["Data platform", "Finance"]
    assert "Set a password" not in browser.get("/catalog/").content.decode()
    assert browser.get("/settings/password/").status_code == 400

    person.teams.add(Team.objects.create(name="Set by an admin"))
    _, answer = sign_on("a1", "https://elsewhere.example/", groups=["staff"], **ana)
    assert (answer.url, list(map(str, person.teams.all()))) == ("/", ["Set by an admin"])
    assert browser.get("/catalog/").status_code == 403

    assert sign_on("a1", groups=[], **ana)[1].status_code == 403
    assert browser.get("/status/").url.startswith("/sign-in/")
    sign_ins = AuditEntry.objects.filter(action__startswith="sign-in").order_by("id")
    assert [entry.action for entry in sign_ins] == ["sign-in", "sign-in", "sign-in.failed"]


@pytest.mark.slow
def test_only_a_verified_address_claims_an_invited_person(sign_on):
    boss = User.objects.create_user("boss", "boss@example.com", "a long phrase", role="admin")
    claims = {"email": "Boss@example.com", "preferred_username": "boss", "groups": ["staff"]}
    sign_on("other", email_verified=False, **claims)
    assert list(User.objects.exclude(id=boss.id).values_list("username", "email")) == [
        ("boss@sso", "")
    ]
    sign_on("real", email_verified=True, **claims | {"groups": "bosses"})
    boss.refresh_from_db()
    assert boss.sso_subject.endswith(" real")
    assert (boss.role, boss.has_usable_password()) == ("admin", False)

    User.objects.filter(id=boss.id).update(is_active=False)
    assert sign_on("real", groups=["bosses"])[1].status_code == 403


@pytest.mark.slow
@pytest.mark.parametrize("parameter", ["state", "code"])
def test_an_answer_that_was_changed_signs_nobody_in(sign_on, parameter):
    def change(url):
        return url.replace(f"{parameter}=", f"{parameter}=x")

    assert sign_on("a1", change=change, groups=["bosses"])[1].status_code == 400
    assert not User.objects.exists()


def test_a_provider_that_is_down_is_503(db, client, settings, monkeypatch):
    assert client.get("/sign-in/sso/").status_code == 404
    settings.OIDC = configure(monkeypatch, ISSUER=f"http://127.0.0.1:{free_port()}")
    assert b"single sign-on" in client.get("/sign-in/").content
    assert client.get("/sign-in/sso/").status_code == 503


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ISSUER": "http://id.example"}, "https"),
        ({"CLIENT_ID": ""}, "also needs HEADWATER_OIDC_CLIENT_ID"),
        ({"ROLES": "staff=ingest"}, "ingest is not one of"),
        ({"ROLES": "a=admin, b=viewer"}, "must look like"),
        ({"TEAMS": "finance"}, "must look like"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, values, message):
    with pytest.raises(CannotDo, match=message):
        configure(monkeypatch, **{"ISSUER": "https://id.example"} | values)
