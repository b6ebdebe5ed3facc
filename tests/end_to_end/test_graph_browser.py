"""The lineage graph in Chromium, over SQL that a real worker has parsed."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import needs
from tests.catalog.lineage.shop import DEFINITIONS, MODELS, RAW
from tests.servers import Server

pytestmark = pytest.mark.slow


def test_expanding_keeps_the_view_and_a_column_lights_its_path(tmp_path):
    chromium = needs.chromium()
    with Server(tmp_path) as server, sync_playwright() as playwright:
        server.send(RAW, *MODELS)
        server.apply(DEFINITIONS)
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(
            base_url=server.url, extra_http_headers={"Authorization": f"Bearer {server.token}"}
        )
        page.set_viewport_size({"width": 1400, "height": 900})
        page.goto(f"/lineage/?focus={server.id_of('raw.orders')}")
        revenue = server.id_of("s.fct_revenue")
        card, metric = (
            page.locator(f"#card-{revenue}"),
            page.locator("svg.graph .title", has_text="Revenue KPI"),
        )

        fitted = card.bounding_box()
        page.get_by_role("button", name="Zoom out").click()
        page.mouse.move(700, 750)
        page.mouse.down()
        page.mouse.move(600, 720, steps=4)
        page.mouse.up()
        moved = card.bounding_box()
        assert moved["width"] < fitted["width"]
        assert moved["x"] < fitted["x"] - 100

        page.locator(f"#side-d{revenue}").click()
        expect(metric).to_be_visible()
        assert card.bounding_box() == pytest.approx(moved, abs=1)
        page.reload()
        expect(metric).to_be_visible()
        page.locator(f"#side-d{revenue}").click()
        expect(metric).to_have_count(0)

        page.locator("#column").select_option("amount")
        expect(page.locator(".columns [data-state=value]")).to_have_count(5)
        page.get_by_role("link", name="List", exact=True).click()
        expect(page.get_by_role("row").filter(has_text="Board").first).to_be_visible()
        page.get_by_role("link", name="Who is affected?").click()
        expect(page.get_by_text("Daily revenue")).to_be_visible()
        expect(page.get_by_text("s.notes")).to_have_count(0)
