"""Whatever any field of any input holds stays text, and no change to an input breaks its parser."""

import csv
import json
import random
import re
from contextlib import ExitStack, suppress
from html.parser import HTMLParser

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog.models import QueuedEvent
from catalog.parsing.names import dataset_name
from catalog.schemas.types import parse_type
from catalog.sheets.reading import BadSheet, read_rows
from catalog.warehouses.statements import one_condition, one_select
from catalog.warehouses.tables import WarehouseError
from catalog.wording import parse_duration
from headwater.redaction import redact_text
from incidents.judging import judge
from metadata_app.definitions.documents import Problem, read_documents
from outbox.delivery import deliver_due
from tests.crawling import crawl
from tests.factories import WAREHOUSE
from tests.inputs import examples, places, renamed, replaced
from tests.receivers import MailServer, Slack, Teams

# Of each kind, the worst that a field takes.
PAYLOADS = {
    "markup": ["=1+1'\"><zz onzz=1>[a](javascript:zz) <!channel> {{7*7}}%s');--\r\nBcc: z@z.z {}"],
    "link": ["javascript:zz('{}')"],
    "nul and long": ["@\0zz{}" + "w" * 9_000, "@zz{}" + "w" * 9_000, "@zz{}" + "w" * 80],
}
# These say what happened, or are names that later inputs look up.
KEPT = {"FAIL", "COMPLETE", "error", "model", "exposure", "orders", "raw", "amount", WAREHOUSE}
JUNK = [None, True, -1, 2**70, 1e308, "", " ", "\0", "\ud800", "9999-12-31T23:59:59Z", [], [[]], {}]


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag != "zz"
        for name, value in attributes:
            assert name != "onzz"
            is_address = name in ("href", "src", "action", "formaction", "hx-get")
            assert not (is_address and (value or "").lower().lstrip().startswith("javascript"))
            if name == "data-figure":  # Plotly reads its texts as HTML.
                texts = (each for _, each in places(json.loads(value)) if isinstance(each, str))
                assert not any("<zz" in each for each in texts)


def tried(api, send, value):
    with transaction.atomic():
        response = send(api, value)
        transaction.set_rollback(True)
    assert response.status_code < 500
    return response.status_code < 300


@pytest.mark.slow
@pytest.mark.parametrize("payloads", PAYLOADS.values(), ids=PAYLOADS)
def test_hostile_text_in_every_field_stays_text(api, time_machine, payloads):
    with ExitStack() as stack:
        mail, slack, teams = (stack.enter_context(each()) for each in (MailServer, Slack, Teams))
        mail.use()
        addresses = {"email": "a@example.com", "slack": slack.url, "teams": teams.url}
        api.apply(
            json.dumps([{"channel": m, m: to, "default": True} for m, to in addresses.items()])
        )

        # Each text in turn becomes hostile, and stays so unless its input is then refused.
        for value, send in examples().values():
            texts = dict.fromkeys(each for _, each in places(value) if isinstance(each, str))
            own = {}
            for text in (each for each in texts if each not in KEPT):
                changes = ({text: payload.replace("{}", text)} for payload in payloads)
                own |= next((c for c in changes if tried(api, send, renamed(value, own | c))), {})
            assert own
            response = send(api, renamed(value, own))
            assert response.status_code < 300, response.content
            api.settle()
        assert api.get("ingestion")["failed"] == 0
        said = payloads[0].replace("{}", "said")
        incident = f"/api/v1/incidents/{api.incidents()[0]['id']}"
        for action, field in (("comment", "text"), ("announce", "public_note")):
            sent = api.request("POST", f"{incident}/{action}", json.dumps({field: said}))
            assert sent.status_code < 500
        sheet = SimpleUploadedFile("a.csv", f'dataset,owner,tags\npings,"{said[:8]}",x'.encode())
        assert api.client.post("/api/v1/sheets", {"file": sheet}).status_code < 500
        for _ in range(4):
            time_machine.move_to(timezone.now().timestamp() + 20)
            judge(timezone.now())
            deliver_due()

    pages, downloads = crawl(api.client)
    assert sum(bool(re.search("[:@]zz", page)) for page in pages.values()) > 20
    for path, page in pages.items():
        try:
            Inspector().feed(page)
        except AssertionError as error:
            raise AssertionError(path) from error
    sheets = [each for each in downloads.values() if each["Content-Type"].startswith("text/csv")]
    assert len(sheets) > 3
    for each in sheets:
        rows = csv.reader(each.getvalue().decode("utf-8-sig").splitlines(keepends=True))
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+"))]
    assert mail.received and slack.received and teams.received
    for message in mail.received:
        assert (message.recipients, message["Bcc"]) == (["a@example.com"], None)
    assert "<!channel>" not in json.dumps(slack.received)


@pytest.mark.parametrize("name", ["events", "dbt", "load", "definitions", "contract"])
@pytest.mark.parametrize("rounds", [8, pytest.param(60, marks=pytest.mark.slow)])
def test_a_mutated_input_is_taken_or_refused_with_a_reason(api, name, rounds):
    inputs, chance = examples(), random.Random(rounds)
    api.send(*inputs["events"][0])
    value, send = inputs[name]
    for _ in range(rounds):
        path, junk = chance.choice(list(places(value)))[0], chance.choice(JUNK)
        with transaction.atomic():
            try:
                assert send(api, replaced(value, path, junk)).status_code in (200, 201, 400)
                api.settle()
                assert not list(QueuedEvent.objects.values_list("reason"))
            except Exception as error:
                raise AssertionError(f"{path} = {junk!r}") from error
            transaction.set_rollback(True)


PIECES = [
    *"()<>[]{},;:'\"`=*&!-#\\/?@.$ \n\t\0é9",
    "select ",
    "dataset",
    "://",
    "password",
    "1e999h",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)


@settings(max_examples=300)
@given(texts)
def test_parsers_of_text_raise_only_their_own_errors(text):
    assert parse_type(text) == parse_type(text)
    assert redact_text(redacted := redact_text(text)).count("***") >= redacted.count("***")
    assert dataset_name(text.replace("\0", ""), "a").key
    for parse, own in (
        (lambda: parse_duration(text), ValueError),
        (lambda: one_select(text, "postgres", None), WarehouseError),
        (lambda: one_condition(text, "duckdb"), WarehouseError),
        (lambda: list(read_documents("a.yml", text, {})), Problem),
        (lambda: read_rows("a.csv", f"dataset,owner\n{text}".encode()), BadSheet),
        (lambda: read_rows("a.xlsx", b"PK\x03\x04" + text.encode()), BadSheet),
    ):
        with suppress(own):
            parse()
