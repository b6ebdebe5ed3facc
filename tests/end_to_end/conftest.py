"""The demo, Chromium, and people to sign in as."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import needs
from tests.servers import Server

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
