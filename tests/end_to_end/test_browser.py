"""The four users, in Chromium, on the demo."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import needs
from tests.factories import WAREHOUSE, load
from tests.servers import Server, eventually, is_alive

pytestmark = pytest.mark.slow

PASSWORD = "a long enough phrase"
expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    needs.chromium()
    with Server(tmp_path_factory.mktemp("demo"), "--demo") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=needs.chromium())


def follow_link_and_set_password(page, link):
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Set a password").click()
    for label in ("New password", "New password confirmation"):
        page.get_by_label(label, exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Save password").click()
    expect(page.get_by_text("Password saved")).to_be_visible()


@pytest.fixture(scope="module")
def people(demo, browser):
    """The admin comes in by the printed link, and adds a viewer and an editor."""
    admin = browser.new_page(base_url=demo.url)
    follow_link_and_set_password(admin, re.search(r"http\S+/sign-in/\S+", demo.output)[0])
    for role in ("viewer", "editor"):
        admin.goto("/settings/people/")
        admin.get_by_role("link", name="Add a person").click()
        admin.get_by_label("Username").fill(role)
        admin.get_by_label("Role").select_option(role)
        admin.get_by_role("button", name="Save").click()
        follow_link_and_set_password(browser.new_page(), admin.locator("pre").inner_text())


def is_refusal(log):
    """Plotly always tries to add the styles of its maps, which no chart here needs."""
    is_for_maps = "inline style" in log.text and "/plotly.js" in log.location["url"]
    return "Content Security" in log.text and not is_for_maps


@pytest.fixture
def visit(demo, browser, people):
    """Sign in on the way to a page. No page may log an error or call another host."""
    complaints, context = [], browser.new_context(base_url=demo.url)

    def visit_as(role, path):
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda log: is_refusal(log) and complaints.append(log.text))
        page.on(
            "request", lambda call: call.url.startswith(demo.url) or complaints.append(call.url)
        )
        page.goto(path)
        page.get_by_label("Username").fill(role)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        return page

    yield visit_as
    context.close()
    assert complaints == []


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
    expect(page.locator("dt:text('Last load') + dd")).to_contain_text(re.compile("ago|just now"))
    page.get_by_label("Sections").get_by_role("link", name="Lineage").click()
    expect(page.locator(".card", has_text="Upstream").first).to_contain_text("checkout.purchases")
    expect(page.locator(".card", has_text="Downstream").first).to_contain_text("revenue_overview")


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
    assert 44 <= demo.get("datasets", kind="dataset")["count"] <= 48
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
