import re
from html import unescape

import pytest

from tests.catalog.lineage.shop import DEFINITIONS, MODELS, RAW, titled
from tests.factories import check_run, dataset, load, minutes, run_event


def cards(page):
    return sorted(unescape(t) for t in re.findall(r'class="title[^>]*title="([^"]*)"', page))


def follow(api, page, link_id):
    return api.page(
        "/lineage/" + unescape(re.search(rf'id="{link_id}"[^>]*href="([^"]*)"', page)[1])
    )


def graph(api, name, **query):
    return api.page("/lineage/", focus=api.id_of(name), **query)


@pytest.fixture
def shop(api):
    api.send(RAW, *MODELS)
    api.apply(DEFINITIONS)
    return api


def test_two_hops_are_shown_and_an_expansion_can_be_undone(shop):
    page, side = graph(shop, "raw.orders"), f"side-d{shop.id_of('s.notes')}"
    assert cards(page) == ["raw.orders", "s.fct_revenue", "s.notes", "s.stg_orders"]
    expanded = follow(shop, page, side)
    assert set(cards(expanded)) - set(cards(page)) == {"Support"}
    assert cards(follow(shop, expanded, side)) == cards(page)


def test_a_column_lights_its_whole_path(shop):
    page = graph(shop, "raw.orders", column="amount", hops=1)
    lit = re.findall(r'data-state="value"[^>]*title="([^"]*)"', page)
    assert lit == ["amount", "amount", "amount", "sum(amount)", "Revenue KPI"]


def test_a_fan_out_is_folded_with_its_faults_in_sight(api, clock):
    api.send(*(load(f"t{n:02}", inputs=["hub"]) for n in range(40)), check_run("t39", id=False))
    page = graph(api, "hub")
    assert {"32 more", "t39"} < set(cards(page))
    assert "8 more" in cards(follow(api, page, f"open-more-d{api.id_of('hub')}"))


def test_groups_and_the_list(shop):
    assert cards(graph(shop, "s.notes", group="schema")) == ["Dashboards", "raw", "s", "s.notes"]
    assert cards(graph(shop, "s.notes", group="layer")) == [
        "Consumption",
        "Source",
        "Transformation",
        "s.notes",
    ]
    listed = graph(shop, "s.notes", view="list")
    assert re.findall(r"\d (?:up|down)stream", listed) == [
        "2 upstream",
        "1 upstream",
        "1 downstream",
    ]


def test_cycles_self_edges_the_past_and_odd_parameters(api):
    pairs = ("ab", "bc", "ca", "aa", "ba")
    api.send(*(load(to, minutes(0), inputs=[p[0] for p in pairs if p[1] == to]) for to in "abc"))
    page = graph(api, "a")
    assert (cards(page), page.count('class="grip"')) == (["a", "b", "c"], len(pairs))
    assert cards(graph(api, "a", as_of="2026-03-01")) == ["a"]
    assert "Give a date" in graph(api, "a", as_of="soon", hops="x", open="u", cols="?", column="?")
    assert api.request("GET", "/lineage/", focus=api.id_of("a"), column="\0").status_code == 400


def test_a_dashboard_becomes_a_report_in_one_click(shop, signed_in, clock):
    shop.apply("{dataset: notes, freshness: {error_after: 1h}}")
    browser, support = signed_in("editor"), titled(shop, "Support")
    for _ in range(2):
        browser.post(f"/dashboards/{support}/report/")
    shop.settle()  # A new report is unknown until the worker has traced it.
    assert [r["name"] for r in shop.get("reports")["results"]].count("Support") == 1
    assert shop.report("Support")["status"] == "green"
    clock(61)
    assert shop.report("Support")["status"] == "red"


def test_a_model_shows_the_versions_that_it_read(shop):
    features = dataset("s.notes", version={"datasetVersion": "snapshot-41"})
    model = dataset("churn", "mlflow://models", datasetType={"datasetType": "MODEL"})
    shop.send(run_event(job="train", inputs=[features], outputs=[model]))
    shop.apply("{api: Scoring, versions: {churn: v7}}")
    assert "snapshot-41" in shop.page(f"/datasets/{titled(shop, 'churn')}/")
    assert "v7" in shop.page(f"/datasets/{titled(shop, 'Scoring')}/")
    assert "Scoring" in shop.page(f"/datasets/{shop.id_of('raw.orders')}/impact/")


def test_an_edge_is_rejected_in_the_browser(shop, signed_in):
    ends = {"upstream": "stg_orders", "downstream": "notes", "wrong": "on", "note": "Moved."}
    page = signed_in("editor").post("/lineage/corrections/new/", ends, follow=True).content.decode()
    assert all(words in page for words in ("Moved.", "Observed in a run", "Closed", "Withdraw"))
    assert cards(graph(shop, "s.notes")) == ["Support", "s.notes"]
