import pytest

from catalog.models import Metric
from tests.factories import dataset, run_event, schema

REVENUE = """
metric: Revenue KPI
dataset: fct_revenue
expression: sum(amount)
time_column: Placed_At
filter: status = 'paid'
parts: {Order count: count(*), Average: avg(amount)}
owner: Finance
certified: true
"""


@pytest.fixture
def shop(api):
    columns = schema("amount", "status", "placed_at", "note")
    api.send(run_event(outputs=[dataset("shop.fct_revenue", schema=columns)]))
    return api


def test_a_metric_is_an_asset_below_its_dataset(shop):
    assert shop.apply(REVENUE) == ["metric Revenue KPI: applied"]
    assert shop.apply(REVENUE) == ["metric Revenue KPI: unchanged"]
    metric = Metric.objects.get()
    assert list(metric.parts.items()) == [("Order count", "count(*)"), ("Average", "avg(amount)")]
    assert (metric.time_column, metric.asset.owner) == ("placed_at", "Finance")
    assert shop.lineage("shop.fct_revenue", "downstream") == ["Revenue KPI"]
    assert [each["name"] for each in shop.get("datasets", q="kpi")["results"]] == ["Revenue KPI"]
    page = shop.page(f"/datasets/{metric.asset_id}/")
    assert "Certified" in page
    assert "sum(amount)" in page


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("sum(amont)", "no column amont"),
        ("amount", "Give an aggregate"),
        ("sum(amount); drop table x", "Give one expression"),
        ("max((select 1 from other))", "without a subquery"),
        ("sum(amount", "Not understood"),
    ],
)
def test_a_bad_expression_is_refused_with_its_line(shop, expression, reason):
    problem = shop.try_apply(REVENUE.replace("sum(amount)", expression)).content.decode()
    assert "line 4: expression" in problem
    assert reason in problem


def test_a_metric_is_made_edited_and_retired_in_the_browser(shop, signed_in):
    browser = signed_in("editor")
    typed = {"name": "Sales", "dataset": "fct_revenue", "expression": "sum(amount)"}
    assert browser.post("/dashboards/metrics/new/", typed).status_code == 302
    assert b"already one" in browser.post("/dashboards/metrics/new/", typed).content
    asset_id = Metric.objects.get().asset_id
    browser.post(f"/dashboards/{asset_id}/edit/", typed | {"parts": "Orders: count(*)"})
    assert Metric.objects.values_list("parts", "is_approved").get() == (
        {"Orders": "count(*)"},
        False,
    )
    browser.post(f"/dashboards/{asset_id}/retire/")
    assert shop.lineage("shop.fct_revenue", "downstream") == []
