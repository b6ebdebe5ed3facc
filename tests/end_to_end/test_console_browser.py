"""On-call's ways through the console, in Chromium, on the demo."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.factories import dataset, run_event, schema

pytestmark = pytest.mark.slow


def card(page, heading):
    return page.locator(".card", has=page.get_by_role("heading", name=heading))


def test_a_red_cell_is_two_clicks_from_the_error(visit):
    page = visit("viewer", "/heatmaps/?by=day")
    row = page.get_by_role("row", name="ingest.load_orders")
    row.get_by_role("link", name=re.compile(r": [2-9] of \d+ failed")).first.click()
    page.get_by_role("link", name="ingest.load_orders", exact=True).first.click()
    expect(page.locator("#error")).to_contain_text("Can't connect to MySQL server")
    expect(page.locator("#error")).to_be_in_viewport()

    page.goto("/heatmaps/")
    page.locator("tbody tr").first.locator(".cell[data-health=red]").last.click()
    expect(page.locator("#error")).to_contain_text("AccessDenied")  # Alone in its cell: one click.


def test_a_rerun_leads_to_its_cause(visit):
    page = visit("viewer", "/incidents/")
    page.wait_for_url("/incidents/")
    page.keyboard.press("/")
    page.keyboard.type("book_revenue")
    page.locator("#destinations").get_by_role("link", name="daily_close.book_revenue").click()
    expect(page.locator(".chart .legend")).to_contain_text("p95")
    page.get_by_role("row", name="Attempt 2").get_by_role("link").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download manifest").click()
    manifest = json.loads(download.value.path().read_text())
    assert [each["version"] for each in manifest["inputs"]] == ["398", "399"]

    page.get_by_role("link", name="Compare with last good").click()
    expect(page.locator(".answer")).to_contain_text("version 399 of finance.dim_currencies")
    expect(card(page, "Counts")).to_contain_text(re.compile(r"revenue \(EUR\).*\+3\.0%", re.S))
    expect(page.locator("#same")).to_contain_text("Code, SQL, Config")
    page.get_by_role("link", name="The run that made the new one").click()
    expect(page.locator("#log")).to_contain_text("the feed's rate for GBP was wrong")


def test_a_refresh_keeps_the_filter_the_scroll_and_the_focus(visit):
    page = visit("viewer", "/")
    page.wait_for_url("/")
    page.get_by_label("Team").select_option("Finance")
    expect(page).to_have_url(re.compile("team=Finance"))
    page.set_viewport_size({"width": 1_000, "height": 400})
    link = page.locator("#late").get_by_role("link").last
    link.focus()
    top = page.evaluate("scrollY")
    page.locator("#live").evaluate("region => region.dataset.old = ''")
    expect(page.locator("[data-old]")).to_have_count(0)
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top > 0
    expect(page.locator("#late")).not_to_contain_text("stock_raw")


def test_the_keyboard_reaches_a_cell_and_a_destination(visit):
    page = visit("viewer", "/heatmaps/")
    page.wait_for_url("/heatmaps/")  # And for its scripts.
    page.locator(".heatmap tbody a").first.focus()
    for key in ("ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("tbody tr").nth(1).locator(".cell").first).to_be_focused()
    page.keyboard.press("Control+k")
    page.keyboard.type("load_payments failed")
    expect(page.locator("#destinations")).to_contain_text("Incident")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile(r"/(incidents|jobs|datasets)/[\w-]+/$"))
    expect(page.locator("h1")).to_contain_text("payments")


def test_the_dataset_page_copies_a_query_and_refreshes_around_an_open_form(visit):
    page = visit("editor", "/catalog/?q=orders")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name="shop.marts.orders", exact=True).click()
    page.wait_for_url(re.compile("/datasets/"))  # And for its scripts.
    card(page, "Orders by day").get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("select placed_at::date")

    page.locator(".definition").get_by_role("link", name="Edit").click()
    page.locator("textarea[name=description]").fill("Not saved yet")
    page.locator("#live, #signals").evaluate_all("all => all.map(each => each.dataset.old = '')")
    expect(page.locator("[data-old]")).to_have_count(0)
    expect(page.locator("#live")).to_contain_text("Last successful load")
    expect(page.locator("textarea[name=description]")).to_have_value("Not saved yet")


def test_on_a_phone_a_tab_opens_in_place_and_its_cells_name_their_columns(demo, visit):
    [orders] = [
        each
        for each in demo.get("datasets", q="orders")["results"]
        if each["name"] == "shop.marts.orders"
    ]
    page = visit("viewer", path := f"/datasets/{orders['id']}/")
    page.wait_for_url(path)
    page.set_viewport_size({"width": 375, "height": 600})
    tabs = page.get_by_role("navigation", name="Sections")
    tabs.get_by_role("link", name="Runs").click()
    expect(page).to_have_url(f"{path}?tab=runs")
    expect(tabs.locator("[aria-current]")).to_have_text("Runs")
    expect(tabs.locator("[aria-current]")).to_be_in_viewport()
    expect(page.locator("#section td[data-label=Use]").first).to_be_visible()
    tabs.get_by_role("link", name="Monitors").click()
    expect(page.locator(".chart .legend").first).to_contain_text("Expected")
    page.go_back()
    expect(tabs.locator("[aria-current]")).to_have_text("Runs")


def test_a_long_list_of_columns_is_narrowed_and_keeps_what_is_ticked(demo, visit):
    columns = schema(*(f"field_{n}" for n in range(40)))
    demo.send(run_event(job="widen", outputs=[dataset("wide", schema=columns)]))
    page = visit("editor", f"/datasets/{demo.id_of('wide')}/consumers/new/")
    page.get_by_label("field_7", exact=True).check()
    page.get_by_label("Find a choice").fill("FIELD_39")
    expect(page.locator("fieldset label:visible")).to_have_text(["field_7", "field_39"])
