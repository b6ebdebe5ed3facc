"""Each medium against a local receiver that enforces its service's limits."""

import json
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import example, given, settings
from hypothesis import strategies as st

from outbox import channels, delivery
from outbox.addresses import is_link_local
from outbox.delivery import add_to_outbox, deliver_due
from outbox.models import Channel, Message, Site
from outbox.notices import Notice
from tests.receivers import ROUTING_KEY, SECRET, Hook, MailServer, PagerDuty, Slack, Teams

HOSTILE = (
    "<!channel> @here <at>Ann</at> [x](http://x.example)\r\nBcc: e@example.com =?utf-8?q?=0A?="
)


@pytest.fixture
def services(api, clock):
    with ExitStack() as stack:
        kinds = {"slack": Slack, "teams": Teams, "pagerduty": PagerDuty, "webhook": Hook}
        found = {name: stack.enter_context(kind()) for name, kind in kinds.items()}
        found["email"] = stack.enter_context(MailServer()).use()
        api.apply(
            f"""
            - {{channel: slack, slack: "{found["slack"].url}"}}
            - {{channel: teams, teams: "{found["teams"].url}"}}
            - {{channel: pagerduty, pagerduty: {ROUTING_KEY}, url: "{found["pagerduty"].url}"}}
            - {{channel: webhook, webhook: "{found["webhook"].url}", secret: "{SECRET}"}}
            - {{channel: email, email: [a@example.com, b@example.com]}}
            """
        )
        yield found


def queue(name, title="A fault", thread=None, **fields):
    notice = Notice("incident.opened", title, **fields)
    return add_to_outbox(Channel.objects.get(name=name), notice, timezone.now(), thread)


texts = st.builds(
    lambda text, times: f"x{text * times}",
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8),
    st.sampled_from([1, 5_000]),
)


@settings(max_examples=12)
@given(texts, st.integers(0, 80))
@example(HOSTILE, 3)
@example("&<" * 5_000, 80)
@example("\N{GRINNING FACE}" * 5_000, 80)
def test_any_text_fits_each_service_and_stays_text(services, time_machine, text, count):
    time_machine.shift(timedelta(minutes=10))
    link = (text, f"https://x.example/{text[:100]}|<!here>")
    facts = [(f"Fact {number}", text) for number in range(7)]
    for name, service in services.items():
        service.received.clear()
        queue(name, text, text=text, facts=facts, links=[link] * 3, items=[link] * count)
    deliver_due()
    assert not Message.objects.filter(delivered_at=None).values_list("channel__name", "error")
    assert services["slack"].mentions == []
    card = services["teams"].received[0]["attachments"][0]["content"]
    assert {line["type"] for line in card["body"]} == {"RichTextBlock"}
    [mail] = services["email"].received
    assert (mail.recipients, mail["Bcc"]) == (["a@example.com", "b@example.com"], None)
    assert "\n" not in mail["Subject"]


def test_a_link_that_is_not_to_the_web_is_left_out(services):
    queue("teams", links=[("Log", "javascript:alert(1)")])
    deliver_due()
    assert "javascript" not in json.dumps(services["teams"].received)


@pytest.mark.parametrize(("name", "most", "seconds"), [("slack", 1, 1), ("teams", 25, 300)])
def test_a_service_is_never_sent_more_than_it_takes(services, time_machine, name, most, seconds):
    for _ in range(most + 1):
        queue(name)
    for wait, expected in ((0, most), (seconds - 0.1, most), (0.2, most + 1)):
        time_machine.shift(wait)
        deliver_due()
        assert len(services[name].received) == len(services[name].tries) == expected


@pytest.mark.parametrize(
    ("name", "answer", "next_try"),
    [
        ("slack", (429, {"Retry-After": "120"}), 120),
        ("slack", (503, {"Retry-After": "Mon, 02 Mar 2026 12:10:00 GMT"}), 600),
        ("slack", (503, {"Retry-After": "9" * 30}), 5),
        ("slack", (410, {}), None),
        ("teams", (400, {}), None),
        ("pagerduty", (500, {}), 30),
        ("pagerduty", (400, {}), None),
        ("webhook", (404, {}), 5),
        ("webhook", (410, {}), None),
        ("email", "451 Try later", 5),
        ("email", "554 No", None),
    ],
)
def test_what_is_tried_again_and_when(api, services, time_machine, name, answer, next_try):
    services[name].answers.append(answer)
    queue(name)
    deliver_due()
    assert f"not reaching {name}" in api.page("/incidents/")
    for wait, is_due in (((next_try or 9_000) - 1, False), (1, bool(next_try))):
        time_machine.shift(wait)
        deliver_due()
        assert len(services[name].received) == is_due
    assert ("not reaching" in api.page("/incidents/")) == (next_try is None)


def test_a_redirect_is_not_followed(services):
    services["slack"].answers.append((307, {"Location": services["webhook"].url}))
    queue("slack")
    deliver_due()
    assert services["webhook"].tries == []


def test_a_thread_keeps_its_order_and_its_ids_and_holds_up_no_other(services, clock):
    hook = services["webhook"]
    hook.answers.append((500, {}))
    first = queue("webhook", "first")
    queue("webhook", "its end", first.thread)
    queue("webhook", "another")
    deliver_due()
    clock(1)
    deliver_due()
    assert [each["data"]["title"] for each in hook.received] == ["another", "first", "its end"]
    assert hook.tries[0]["webhook-id"] == hook.tries[2]["webhook-id"] == str(first.public_id)


def test_a_channel_that_hangs_holds_up_no_other(services, monkeypatch):
    services["slack"].may_answer.clear()
    judge = services["webhook"].judge

    def answer_and_release(*request):
        assert services["slack"].received == []
        services["slack"].may_answer.set()
        return judge(*request)

    monkeypatch.setattr(services["webhook"], "judge", answer_and_release)
    queue("slack", is_page=True)
    queue("webhook")
    deliver_due()
    assert len(services["slack"].received) == len(services["webhook"].received) == 1


def test_a_message_claimed_by_a_worker_that_died_falls_due_again(services, time_machine):
    queue("webhook")
    assert delivery._claim(timezone.now())
    for wait, expected in ((9, 0), (1, 1)):
        time_machine.shift(wait)
        deliver_due()
        assert len(services["webhook"].received) == expected


def test_what_was_given_up_can_be_sent_again(services, signed_in):
    services["teams"].answers.append((403, {}))
    message = queue("teams")
    deliver_due()
    signed_in("admin").post(f"/settings/channels/{message.channel_id}/retry/")
    deliver_due()
    assert len(services["teams"].received) == 1


def test_each_channel_can_send_a_test(services, signed_in):
    admin = signed_in("admin")
    for channel in Channel.objects.all():
        page = admin.post(f"/settings/channels/{channel.id}/test/", follow=True).content.decode()
        assert f"The test was {'accepted' if channel.name == 'teams' else 'delivered'}" in page
    deliver_due()
    assert list(services["pagerduty"].alerts.values()) == ["resolve"]


def test_addresses_and_secrets_are_neither_stored_in_the_clear_nor_shown(services, signed_in):
    admin = signed_in("admin")
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT c::text FROM outbox_channel c UNION SELECT a::text FROM accounts_auditentry a"
        )
        seen = str(cursor.fetchall()) + admin.get("/settings/alerts/").content.decode()
    for channel in Channel.objects.all():
        admin.post(f"/settings/channels/{channel.id}/release/")
        seen += admin.get(f"/settings/channels/{channel.id}/").content.decode()
    assert not [secret for secret in ("secret-path", ROUTING_KEY, SECRET) if secret in seen]


def test_editing_a_channel_keeps_what_is_left_empty(services, signed_in):
    admin, channel = signed_in("admin"), Channel.objects.get(name="webhook")
    admin.post(f"/settings/channels/{channel.id}/release/")
    admin.post(f"/settings/channels/{channel.id}/", {"name": "renamed"})
    queue("renamed")
    deliver_due()
    assert len(services["webhook"].received) == 1


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ("{channel: a}", "Give one of email, slack"),
        ("{channel: a, slack: 'ftp://x'}", "slack: Give an http or https address"),
        ("{channel: a, email: nobody}", "email: 'nobody' is not an email address"),
        ("{channel: a, pagerduty: short}", "pagerduty: Give the integration key"),
        ("{channel: a, slack: 'http://x', secret: s}", "Only a webhook channel"),
        ("{owner: Sales, channels: [nowhere]}", "No channel has this name"),
    ],
)
def test_a_bad_definition_names_its_key(api, document, problem):
    assert problem in api.try_apply(document).content.decode()


@pytest.mark.parametrize(
    ("address", "is_refused"),
    [("169.254.1.1", True), ("::ffff:169.254.1.1", True), ("fe80::1", True), ("127.0.0.1", False)],
)
def test_link_local_addresses_are_recognised(address, is_refused):
    assert is_link_local(address) == is_refused


def test_every_medium_asks_the_address_check_first(services, monkeypatch):
    monkeypatch.setattr(channels.failures, "is_link_local", lambda host: True)
    for name in services:
        with pytest.raises(channels.NotDelivered, match="link-local"):
            channels.send(queue(name), Site.load())
    assert not any(service.received for service in services.values())
