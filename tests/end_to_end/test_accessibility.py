"""axe-core on every page that the URLs can give: light and wide, then dark and phone-sized."""

import html
import re
import subprocess
import sys
from collections import defaultdict
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import Resolver404, resolve

from tests import dbt_artifacts as dbt
from tests import needs
from tests.crawling import routes

pytestmark = pytest.mark.slow

WIDE, PHONE = {"width": 1_280, "height": 800}, {"width": 375, "height": 700}
# These pick another layout; any other parameter only picks other rows.
VIEWS = ("tab", "kind", "view")
BY_THEME_OR_WIDTH = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
HIDES_SOMETHING_SIDEWAYS = """[...document.querySelectorAll("main :is(table:not(.matrix), .tabs)")]
    .some((each) => each.scrollWidth > innerWidth)"""
# A long name may break anywhere, but a short word that does is in too narrow a place.
BROKEN_WORDS = r"""() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    for (let text; (text = texts.nextNode()); ) {
        for (const { 0: word, index } of text.data.matchAll(/(?<!\S)\w{2,14}(?!\S)/g)) {
            const range = new Range();
            range.setStart(text, index);
            range.setEnd(text, index + word.length);
            const tops = [...range.getClientRects()].map((line) => line.top);
            if (new Set(tops).size > 1) broken.push(word);
        }
    }
    return broken.map((word) => `breaks the word ${word}`);
}"""
EXAMPLES_OF_A_RECORD = 3
RECORDS = ("runs/<uuid:run_id>/", "incidents/<int:incident_id>/")
# The API, pictures, and the redirects to and from a provider of single sign-on.
NO_PAGE = re.compile(r"^/api/v1/|\.svg$|^/sign-in/sso/")
SECRET_LINKS = """
from datetime import timedelta
from django.utils.timezone import now
from accounts.encryption import seal
from accounts.tokens import digest_of
from incidents.status.subscribing import CONFIRMING
from outbox.channels.mail import UNSUBSCRIBING

CheckRule.objects.update(is_set_by_yaml=False)
never = now() + timedelta(days=999)
DashboardTool.objects.create(name="BI", product="metabase", url="", sealed_secret="", due_at=never)
Share.objects.create(page=StatusPage.objects.last(), digest=digest_of("s"), sealed_secret=seal("s"))
inbox = Channel.objects.create(name="a subscriber", medium="email", is_personal=True)
subscriber = Subscriber.objects.create(channel=inbox, asked_at=now())
print(f"/shared/s/ /subscription/{CONFIRMING.sign(subscriber.id)}/")
print(f"/unsubscribe/{UNSUBSCRIBING.sign(inbox.id)}/")
"""


def is_page(response):
    return response.headers.get("content-type", "").startswith("text/html")


class Crawl:
    def __init__(self, request):
        self.request, self.pages, self.files = request, defaultdict(list), set()
        self.seen, self.values = set(), defaultdict(list)

    @property
    def reached(self):
        return {route for route, _ in self.pages} | self.files

    def follow(self, *waiting):
        waiting = list(waiting)
        while waiting:
            path = waiting.pop(0)
            if path in self.seen or not (key := self._wanted(path)):
                continue
            self.seen.add(path)
            response = self.request.get(path)
            assert response.status < 500, path
            if response.ok and is_page(response):
                self.pages[key].append(path)
                links = re.findall(r'href="([/?][^"#]*)', response.text())
                waiting += [urljoin(path, html.unescape(link)) for link in links]
            elif response.ok:
                self.files.add(key[0])

    def _wanted(self, path):
        parts = urlsplit(path)
        try:
            match = resolve(parts.path)
        except Resolver404:
            return None
        for name, value in match.kwargs.items():
            if value not in self.values[name]:
                self.values[name].append(value)
        views = [(name, value) for name, value in parse_qsl(parts.query) if name in VIEWS]
        key = (match.route, () if match.url_name == "catalog" else max(views, default=()))
        enough = EXAMPLES_OF_A_RECORD if match.route in RECORDS else 1
        is_new = match.route not in self.files and len(self.pages.get(key, ())) < enough
        return key if is_new and not path.startswith(("/api/v1/", "/static/")) else None

    def guess(self, route):
        """For a page that nothing links to: ids that other pages took, or else the first."""
        for n in range(20):
            path = re.sub(
                r"<\w+:(\w+)>", lambda m, n=n: f"{[*self.values[m[1]], *[1] * 20][n]}", route
            )
            self.follow(path)


def add_what_the_demo_lacks(demo):
    """Returns the paths that only mail or a command gives."""
    for at in (0, 1):
        model = dbt.node("model.audited", raw_code=f"select {at}")
        ran = dbt.run_results(dbt.result("model.audited"), at=at)
        dbt.send(demo, dbt.manifest(model, at=at), run_results=ran)
    demo.apply(f"""
        - {{status_page: Partners, reports: Best Sellers}}
        - {{maintenance: Move, reports: Best Sellers, from: 2999-01-01 10:00, to: 2999-01-01 11:00}}
        - {{slo: Orders pass, dataset: shop.marts.orders, signal: quality, target: 99%}}
        - {{airflow: main, url: '{demo.url}', username: nobody, password: unused}}
        - {{channel: hook, webhook: '{demo.url}/unused'}}
        - {{owner: Nobody, channels: [hook]}}
    """)
    shell = [sys.executable, needs.CHECKOUT / "manage.py", "shell", "-v0", "-c", SECRET_LINKS]
    environment = demo.environment | {"HEADWATER_HOME": str(demo.data)}
    printed = subprocess.check_output(shell, env=environment, text=True)
    return [*printed.split(), re.search(r"/sign-in/\S+", demo.run("login-link").stdout)[0]]


def complaints_about(page, context=None, rules=None):
    """axe-core is sent only once to a page."""
    options = {"resultTypes": ["violations"]} | ({"runOnly": rules} if rules else {})
    axe = Axe("0") if page.evaluate("'axe' in window") else Axe()
    return [
        f"{violation['id']}: {[node['html'][:160] for node in violation['nodes'][:2]]}"
        for violation in axe.run(page, context, options=options).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]


def test_no_page_has_a_serious_fault(demo, browser):
    page = browser.new_page(base_url=demo.url, viewport=WIDE)
    page.goto(re.search(r"http\S+/sign-in/\S+", demo.output)[0])
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("/")
    [rerun] = demo.get("runs", job="book_revenue", retries=1)["results"]
    crawl = Crawl(page.request)
    rerun = f"/runs/{rerun['id']}/"
    crawl.follow(rerun, f"{rerun}compare/", *add_what_the_demo_lacks(demo), "/", "/jump/?q=order")
    wanted = {
        route for route, view in routes() if "GET" in view.access_rule and not NO_PAGE.search(route)
    }
    for route in sorted(wanted):
        if route[1:] not in crawl.reached:
            crawl.guess(route)
    found = {route: "was not reached" for route in wanted if route[1:] not in crawl.reached}

    for path in ["/no-such-page/", *(path for paths in crawl.pages.values() for path in paths)]:
        page.set_viewport_size(WIDE)
        page.emulate_media(color_scheme="light")
        page.goto(path)
        if path == "/api-docs/":
            page.locator(".opblock").first.wait_for()
        # The sidebar is the same everywhere, and a third of the work.
        context = None if path == "/" else {"exclude": [".sidebar"]}
        complaints = complaints_about(page, context) + page.evaluate(BROKEN_WORDS)
        page.set_viewport_size(PHONE)
        page.emulate_media(color_scheme="dark")
        page.evaluate("new Promise(requestAnimationFrame)")
        complaints += complaints_about(page, context, BY_THEME_OR_WIDTH)
        complaints += page.evaluate(BROKEN_WORDS)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            complaints.append("is wider than a phone")
        if page.evaluate(HIDES_SOMETHING_SIDEWAYS):
            complaints.append("has a table or tabs that scroll sideways on a phone")
        if complaints:
            found[path] = complaints
    assert not found, "\n".join(f"{path} {said}" for path, said in found.items())


def test_a_fault_would_be_seen(browser):
    page = browser.new_page()
    page.set_content("<html lang=en><title>t</title><main><button></button></main>")
    assert [each.partition(":")[0] for each in complaints_about(page)] == ["button-name"]
    page.set_content("<p style='width: 2em; overflow-wrap: anywhere'>a Marketing</p>")
    assert page.evaluate(BROKEN_WORDS) == ["breaks the word Marketing"]
