"""Finance registers on `orders`, and its owner then proposes changes."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import needs
from tests.contracts import contract, orders_load
from tests.receivers import MailServer
from tests.servers import Server, eventually

pytestmark = pytest.mark.slow


def test_no_change_breaks_finance_unannounced(tmp_path):
    chromium = needs.chromium()
    with Server(tmp_path) as server, MailServer() as mail, sync_playwright() as playwright:
        server.send(orders_load())
        server.apply(contract())
        page = playwright.chromium.launch(executable_path=chromium).new_page(base_url=server.url)
        page.goto(re.search(r"http\S+/sign-in/\S+", server.output)[0])
        page.get_by_role("button", name="Sign in").click()
        page.goto("/settings/site/")
        for name, value in (
            ("host", "127.0.0.1"),
            ("port", mail.port),
            ("sender", "hw@example.com"),
        ):
            page.locator(f"[name=mail_{name}]").fill(str(value))
        page.locator("[name=mail_security]").select_option("none")
        page.get_by_role("button", name="Save").click()

        page.goto(f"/datasets/{server.id_of('orders')}/")
        page.get_by_role("link", name="Register a consumer").click()
        expect(page.get_by_text("types may widen")).to_be_visible()
        page.get_by_label("Consumer", exact=True).fill("Finance")
        page.get_by_label("Contact").fill("finance@example.com")
        page.get_by_label("Freshness needed").fill("daily")
        for column in ("order_id", "amount_cents", "currency", "placed_at"):
            page.get_by_label(column).check()
        page.get_by_role("button", name="Register").click()
        expect(page.get_by_text("no freshness is promised")).to_be_visible()

        def propose(*options, **changed):
            (tmp_path / "orders.yaml").write_text(contract(**changed))
            done = server.run("contract", "check", tmp_path / "orders.yaml", *options)
            return done.returncode, "Finance (finance@example.com)" in done.stdout

        assert propose("--notify", amount_cents="int64") == (0, True)
        [message] = eventually(lambda: mail.received)
        assert message.recipients == ["finance@example.com"]
        assert "amount_cents widens from int32 to int64" in message["Subject"]
        assert propose(currency=None) == (1, True)
        assert propose(coupon=None) == (0, False)
