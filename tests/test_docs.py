"""The manual's links lead somewhere, and its YAML applies. See also end_to_end/test_recipes.py."""

import re

import pytest
from django.conf import settings

from tests.factories import dataset, load, run_event, schema
from tests.needs import CHECKOUT
from tests.receivers import ROUTING_KEY, Receiver
from tests.warehouses import Postgres

README = CHECKOUT / "README.md"
PAGES = [README, *sorted(CHECKOUT.glob("docs/*.md"))]
FOR_OTHER_TOOLS = ("name: contracts", "rule_files:")


def links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
    assert set(PAGES) - {target for target, _ in links(README)} == {README}


@pytest.mark.slow
def test_every_definition_applies(api, clock):
    clock(0)
    warehouse = Postgres(settings.DATABASE_PARAMETERS)
    warehouse.run(
        "CREATE TABLE orders (order_id text, amount_cents int, currency text)",
        "CREATE TABLE fct_revenue (LIKE orders, fee_cents int, amount_eur int, placed_at date)",
    )
    warehouse.attach(api)
    warehouse.scan()
    revenue = f"{warehouse.prefix}fct_revenue"
    api.send(
        *map(load, ("dim_customers", "customer_value")),
        run_event(inputs=["tmp_debug"], outputs=[dataset(revenue, warehouse.namespace)]),
        run_event(job="load_orders", outputs=[dataset("exchange_rates", schema=schema("rate"))]),
    )
    examples = {
        f"{page.name}: {text.splitlines()[0]}": text
        for page in sorted(PAGES, key=lambda page: page.name == "curation.md")  # Names a metric.
        for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        if not text.startswith(FOR_OTHER_TOOLS)
    }
    with Receiver() as receiver:
        values = {"WAREHOUSE_URL": warehouse.url, "PAGERDUTY_KEY": ROUTING_KEY}

        def filled(text):
            text = re.sub(r"https://\w+\.example\.com", receiver.url, text)
            return re.sub(r"\$\{(\w+)\}", lambda name: values.get(name[1], receiver.url), text)

        answers = {name: api.try_apply(filled(text)) for name, text in examples.items()}
    assert len(answers) > 15
    refused = [
        f"{name}: {each.json()}" for name, each in answers.items() if each.status_code != 200
    ]
    assert not refused, "\n".join(refused)
