"""The four users, in Chromium, on the demo."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.factories import WAREHOUSE, load
from tests.servers import eventually, is_alive

pytestmark = pytest.mark.slow


def panel(page, name):
    return page.locator(".report", has=page.get_by_role("heading", name=name))


def test_an_analyst_searches_narrows_and_opens_a_dataset(visit):
    page = visit("viewer", "/catalog/")
    page.get_by_label("Search the catalog").press_sequentially("orders")
    expect(page).to_have_url(re.compile("q=orders"))
    page.get_by_label(re.compile("^\\s*Sales")).check()
    expect(page).to_have_url(re.compile("owner=Sales"))
    page.get_by_label(re.compile("^\\s*core")).check()
    expect(page.locator(".hit")).to_have_count(1)
    page.reload()
    page.locator(".hit").get_by_role("link", name="shop.marts.orders").click()

    for text in ("One row per completed checkout.", "amount_cents", "Sales", "hourly", "On time"):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("dt:text('Last successful load') + dd")).to_contain_text(
        re.compile("ago|just now")
    )
    page.get_by_label("Sections").get_by_role("link", name="Lineage").click()
    expect(page.locator(".split .card", has_text="Upstream").first).to_contain_text(
        "checkout.purchases"
    )
    expect(page.locator(".split .card", has_text="Downstream").first).to_contain_text(
        "revenue_overview"
    )


def test_an_analyst_finds_purchases_that_are_fresh_and_not_restricted(visit):
    page = visit("viewer", "/catalog/")
    page.get_by_label("Search the catalog").press_sequentially("purchase")
    expect(page.locator(".hit").first).to_contain_text("Matched")
    expect(page.locator("#results")).to_contain_text("orders_with_card_number")
    for facet, chosen in (("Daily or better", "cadence=daily"), ("Internal or", "=internal")):
        page.get_by_label(facet).check()
        expect(page).to_have_url(re.compile(chosen))
    for text in ("One row per completed checkout.", "a synonym of purchase"):
        expect(page.locator(".hit").first).to_contain_text(text)
    expect(page.locator("#results")).not_to_contain_text("orders_with_card_number")


def test_an_editor_edits_in_bulk_and_in_place_and_restores(visit):
    page = visit("editor", "/catalog/?q=stock_counts")
    page.get_by_label("Tick stock_counts").check()
    page.get_by_role("button", name="Edit the ticked").click()
    page.get_by_label("Add tags").fill("counted")
    page.get_by_role("button", name="Save").click()
    page.locator(".hit", has_text="counted").get_by_role("link", name="stock_counts").click()

    page.get_by_label("Edit the definition").click()
    page.get_by_role("textbox", name="Definition").fill("One row per **depot** and product.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".definition strong")).to_have_text("depot")
    page.get_by_role("row", name="on_hand").get_by_role("link", name="Edit").click()
    page.get_by_label("Sensitivity", exact=True).select_option("Internal")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".overview")).to_contain_text("Internal")

    page.get_by_role("link", name="History").click()
    page.on("dialog", lambda question: question.accept())
    page.locator(".card", has_text="a bulk edit").get_by_role("button", name="Restore").click()
    expect(page.locator(".definition")).to_contain_text("from the fulfilment partner")


def test_on_call_goes_from_the_console_to_the_error_and_what_it_holds_up(visit):
    page = visit("viewer", "/")
    page.locator("#failed-runs").get_by_role("link", name="ingest.load_payments").click()
    for heading, text in {
        "Error": "AccessDenied",
        "Inputs": "payments/settlements",
        "Outputs": "shop.raw.payments_raw",
        "Holds up": "shop.marts.fct_revenue",
        "Who may be affected": "Today's Revenue Report",
    }.items():
        card = page.locator(".card", has=page.get_by_role("heading", name=heading))
        expect(card).to_contain_text(text)
    page.get_by_text("Trace", exact=True).click()
    expect(page.get_by_text("Traceback").first).to_be_visible()


def test_a_stakeholder_reads_each_report_and_sees_one_turn(demo, visit):
    demo.apply(f"""
        - {{dataset: ticks, namespace: '{WAREHOUSE}', freshness: {{error_after: 15s}}}}
        - {{report: Ticker, datasets: ticks}}
    """)
    demo.send(load("ticks", datetime.now(UTC)))
    page = visit("viewer", "/status/")
    expect(panel(page, "Ticker")).to_contain_text("On time")
    expect(panel(page, "Best Sellers")).to_contain_text("On time")
    expect(panel(page, "Stock Levels")).to_contain_text("overdue")
    expect(panel(page, "Customer Value")).to_contain_text("With care")
    expect(page.locator("main")).not_to_contain_text("shop.")

    expect(panel(page, "Ticker")).to_contain_text("Late")  # No event and no reload: only time.
    assert "ticks is late" in [incident["title"] for incident in demo.incidents()]
    demo.send(load("ticks", datetime.now(UTC)))
    assert "ticks was late" in [incident["title"] for incident in demo.incidents("resolved")]

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("Not updated since")
    expect(panel(page, "Best Sellers").get_by_text("On time", exact=True)).to_be_hidden()


def test_an_open_status_page_leaves_green_while_the_worker_is_stopped(demo, visit):
    page = visit("viewer", "/status/")
    report, worker = panel(page, "Best Sellers"), demo.part("worker")
    expect(report.get_by_text("On time", exact=True)).to_be_visible()
    family = [worker, *worker.children(recursive=True)]
    try:
        for process in family:
            process.suspend()
        expect(report).to_contain_text("We can't confirm this right now", timeout=100_000)
        expect(page.locator(".status[data-health=green]")).to_have_count(0)
    finally:
        for process in filter(is_alive, family):
            process.resume()
    expect(report.get_by_text("On time", exact=True)).to_be_visible()


def test_on_call_finds_why_revenue_fell_and_takes_the_incident(visit):
    page = visit("editor", "/incidents/")
    page.get_by_role("link", name="ingest.load_orders skipped").click()
    main = page.locator("main")
    expect(main).to_contain_text("Revenue is 18% below the same 24 hours a week before")
    expect(main).to_contain_text("All of that falls within 3 hours")
    expect(main).to_contain_text(re.compile(r"orders fell by \d+% and average order held steady"))
    expect(page.locator(".chart .scatterlayer")).to_be_visible()
    first = page.locator(".suspects > li").first
    for text in ("load_orders", "offsets skip", "4 min, usually 2", "restarted", "22:00", "01:00"):
        expect(first).to_contain_text(text)
    page.get_by_role("button", name="Acknowledge").click()
    page.get_by_text("Tell the status page").click()
    page.locator("#announce-note").fill("Some of last night's orders are missing.")
    page.get_by_role("button", name="Publish").click()
    page.goto("/status/")
    expect(panel(page, "Today's Revenue Report")).to_contain_text("orders are missing")


def test_an_owner_registers_a_consumer(demo, visit):
    page = visit("editor", "/catalog/?q=payments_raw")
    page.locator(".hit").get_by_role("link", name="shop.raw.payments_raw").click()
    page.get_by_role("link", name="Register a consumer").click()
    page.get_by_label("Consumer", exact=True).fill("Treasury")
    page.get_by_label("Contact").fill("treasury@example.com")
    page.get_by_label("fee_cents").check()
    page.get_by_role("button", name="Register").click()
    expect(page.get_by_role("row", name="Treasury")).to_contain_text("fee_cents")
    page.get_by_role("link", name="ingest.load_payments failed").click()
    expect(page.locator("main")).to_contain_text("treasury@example.com")


def test_the_demo_has_history_and_keeps_loading(demo):
    assert demo.data == demo.home / "demo"
    assert 44 <= demo.get("datasets", kind="dataset")["count"] <= 49
    oldest = min(incident["opened_at"] for incident in demo.incidents("resolved"))
    assert (datetime.now(UTC) - datetime.fromisoformat(oldest)).days >= 50

    def last_load():
        return demo.get("datasets", q="page_views_raw")["results"][0]["last_loaded_at"]

    before = last_load()
    eventually(lambda: last_load() != before, 90)


def test_an_editor_previews_a_setting_and_teaches_a_monitor(demo, visit):
    now = datetime.now(UTC)
    counts = enumerate([600, *(1_000 + day % 3 * 10 for day in range(20))])
    demo.send(*(load("taught", now - timedelta(day), rows=rows) for day, rows in counts))
    page = visit("editor", f"/datasets/{demo.id_of('taught')}/?tab=monitors")
    page.get_by_role("link", name="Change settings").click()
    preview = page.locator("#preview")
    expect(preview).to_contain_text("1 finding, against 1")
    page.get_by_label("Fewest rows a load").fill("500")
    page.get_by_label("Fewest rows a load").blur()
    expect(preview).to_contain_text("0 findings, against 1")
    expect(preview.locator(".js-plotly-plot")).to_have_count(2)
    page.get_by_role("link", name="Cancel").click()

    page.get_by_role("table").get_by_role("link", name="loaded 600 rows").click()
    expect(page.locator(".js-plotly-plot .legend")).to_contain_text("Flagged")
    page.get_by_role("button", name="This is the new normal").click()
    expect(page.locator(".notice", has_text="editor said")).to_be_visible()
    assert demo.dataset("taught")["quality"] == "unknown"
    page.get_by_role("button", name="Undo").click()
    eventually(lambda: demo.dataset("taught")["quality"] == "yellow")


def test_the_demos_change_of_schema_is_advised_muted_and_backfilled_on_approval(demo, visit):
    eventually(lambda: demo.get("decisions", state="awaiting")["count"], pause=0.5)
    page = visit("admin", "/policies/")
    page.get_by_role("link", name=re.compile(r"^Backfill \d runs")).click()
    for text in ("Rewards app", "Muted 3 assets downstream."):
        expect(page.locator("main")).to_contain_text(text, timeout=60_000)
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("main")).to_contain_text("Published shop.staging", timeout=120_000)
