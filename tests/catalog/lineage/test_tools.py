from datetime import timedelta

import pytest
from django.utils import timezone

from catalog.dashboards.tools.syncing import claim_due, sync
from catalog.dashboards.versions import query_edits
from catalog.models import Asset, DashboardTool
from tests.catalog.lineage.bi_servers import SECRET, Metabase, Superset, serving
from tests.catalog.lineage.shop import columns, impact, table, titled
from tests.factories import WAREHOUSE

AMOUNT, ID, NOTE = "shop.s.fct_revenue.amount", "shop.s.fct_revenue.id", "shop.s.notes.note"
TABLES = (table("shop.s.fct_revenue", "id", "amount", "fee"), table("shop.s.notes", "id", "note"))


def field(target, **options):
    return ["field", target, options or None]


def native(sql, **tags):
    return {"type": "native", "native": {"query": sql, "template-tags": tags}}


def built(**parts):
    return {"type": "query", "query": {k.replace("_", "-"): v for k, v in parts.items()}}


def synced(api):
    [tool_id] = claim_due(DashboardTool.objects.get().due_at)
    assert claim_due(timezone.now() - timedelta(minutes=1)) == []
    sync(tool_id, timezone.now())
    api.settle()
    assert api.get("ingestion")["failed"] == 0
    return DashboardTool.objects.get()


@pytest.fixture
def metabase(api):
    api.send(*TABLES)
    with serving(Metabase()) as tool:
        api.apply(f"{{metabase: BI, url: '{tool.url}', api_key: {SECRET}}}")
        yield tool


QUESTIONS = {
    "built": (
        built(source_table=1, aggregation=[["sum", field(12)]], filter=[">", field(11), 5]),
        [AMOUNT],
        [ID],
    ),
    "staged": (
        {
            "stages": [
                {"source-table": 1, "aggregation": [["sum", {}, ["field", {}, 12]]]},
                {"filters": [[">", {}, ["field", {}, "sum"], 1]]},
            ]
        },
        [AMOUNT],
        [],
    ),
    "joined": (
        built(
            source_table=1,
            fields=[field(13, **{"join-alias": "N"})],
            joins=[
                {
                    "source-table": 2,
                    "alias": "N",
                    "condition": ["=", field(11), field(14, **{"join-alias": "N"})],
                }
            ],
        ),
        [NOTE],
        [ID, "shop.s.notes.id"],
    ),
    "by key": (
        built(source_table=1, breakout=[field(13, **{"source-field": 11})]),
        [NOTE],
        [ID, "shop.s.notes.id"],
    ),
    "on a card": (
        built(
            source_table="card__9",
            aggregation=[["avg", ["expression", "x"]]],
            expressions={"x": ["*", field("paid"), 2]},
        ),
        [AMOUNT],
        [],
    ),
    "native": (
        native(
            "select sum(amount) from s.fct_revenue where true [[and {{f}}]] [[and 1 = {{n}}]]",
            f={"dimension": field(11)},
        ),
        [AMOUNT],
        [ID],
    ),
    "nested": (
        native("select paid from {{#9-paid}} p", **{"#9-paid": {"card-id": 9}}),
        [AMOUNT],
        [],
    ),
    "a metric": (built(source_table=1, aggregation=[["metric", 8]]), ["Sales.value", AMOUNT], []),
}


def test_metabase_questions_resolve_to_columns(api, metabase):
    metabase.card(9, "Paid", native("select amount as paid, fee from s.fct_revenue"))
    metabase.card(
        8, "Sales", built(source_table=1, aggregation=[["sum", field(12)]]), type="metric"
    )
    for number, (name, (query, *_)) in enumerate(QUESTIONS.items(), 100):
        metabase.card(number, name, query)
        metabase.dashboard(
            number, f"Board {number}", number, key=("dashcards", "ordered_cards")[number % 2]
        )
    tool = synced(api)
    assert (tool.error, tool.notes, tool.dashboard_count) == ("", [], len(QUESTIONS))
    for number, (name, (_, values, shaping)) in enumerate(QUESTIONS.items(), 100):
        board = titled(api, f"Board {number}")
        assert columns(api, board, name, "upstream") == values, name
        assert sorted(columns(api, board, name, "upstream", "indirect")) == shaping, name
    assert impact(api, "shop.s.fct_revenue", column="fee") == []
    assert "sum(amount)" in api.page(f"/datasets/{titled(api, 'Sales')}/")


def test_edits_are_kept_and_a_failed_sync_removes_nothing(api, metabase):
    metabase.card(1, "Total", native("select sum(amount) from s.fct_revenue"))
    metabase.paths["card/2"] = 403
    metabase.card(3, "Empty", {})
    metabase.dashboard(1, "Board", 1, 2, 3)
    assert len(synced(api).notes) == 2
    metabase.card(1, "Total", native("select sum(fee) from s.fct_revenue"), "2026-03-02T10:00:00Z")
    synced(api)
    board = titled(api, "Board")
    edit, first = query_edits([board])
    assert (edit.edited_at.day, edit.edited_by, edit.before) == (2, "Ana Ruiz", first.text)
    assert "+select sum(fee)" in api.page(f"/datasets/{board}/")
    assert "answered 403" in api.get("unread-sql")["results"][0]["reason"]

    metabase.card(1, "Total", native("select sum(fee) frm s.fct_revenue !"), "2026-03-02T11:00:00Z")
    synced(api)
    assert impact(api, "shop.s.fct_revenue", column="amount") == ["Board"]

    for status, reason in ((503, "answered 503"), (302, "not followed"), (401, "credentials")):
        metabase.paths["collection"] = status
        assert reason in synced(api).error
    assert impact(api, "shop.s.fct_revenue") == ["Board"]
    page = api.page("/settings/dashboards/")
    assert "credentials" in page
    assert SECRET not in page + DashboardTool.objects.get().sealed_secret

    metabase.paths["collection"], metabase.dashboards = [], {}
    synced(api)
    assert Asset.objects.get(id=board).is_removed
    assert impact(api, "shop.s.fct_revenue") == []


def test_a_dashboards_filter_on_a_models_column_counts_as_a_use(api, metabase):
    metabase.card(9, "Model", native("select amount, fee as charge, id from s.fct_revenue"))
    metabase.card(1, "Total", built(source_table="card__9", aggregation=[["sum", field("amount")]]))
    metabase.dashboard(1, "Board", 1)
    mapping = {"card_id": 1, "target": ["dimension", field("charge")]}
    metabase.dashboards[1]["dashcards"][1]["parameter_mappings"] = [mapping]
    synced(api)
    assert impact(api, "shop.s.fct_revenue", column="fee") == ["Board"]
    assert impact(api, "shop.s.fct_revenue", column="id") == []


@pytest.mark.parametrize(
    "settings",
    [
        {"groupby": [{"sqlExpression": "id -- the key"}, "fee"]},
        {"groupby": ["id"], "adhoc_filters": [{"sqlExpression": "fee > 0 -- paid"}]},
        {"all_columns": ["id"], "order_by_cols": ['["fee", false]']},
        {"id": "id", "parent": "fee"},
    ],
)
def test_no_column_of_a_superset_chart_is_lost(api, settings):
    api.send(*TABLES)
    with serving(Superset()) as superset:
        superset.datasets[1] = {
            **{"database": {"database_name": "W"}, "schema": "s", "table_name": "fct_revenue"},
            "columns": [{"column_name": name} for name in ("id", "amount", "fee")],
        }
        superset.charts[1] = [{"id": 1, "form_data": {"datasource": "1__table", **settings}}]
        api.apply(
            f"{{superset: BI, url: '{superset.url}', username: u, password: {SECRET}, "
            f"databases: {{W: '{WAREHOUSE}/shop'}}}}"
        )
        synced(api)
    assert impact(api, "shop.s.fct_revenue", column="fee") == ["Board 1"]
    assert impact(api, "shop.s.fct_revenue", column="amount") == []


def test_a_saved_secret_is_not_sent_to_a_new_address(api, metabase):
    refused = api.try_apply(f"{{metabase: BI, url: '{metabase.url}/other'}}")
    assert b"for this address" in refused.content


def test_superset_charts_resolve_to_columns_also_when_the_tables_come_later(api):
    plain = {"database": {"database_name": "Warehouse"}, "schema": "s", "table_name": "fct_revenue"}
    kpi = {
        "id": 4,
        "metric_name": "kpi",
        "expression": "SUM(amount)",
        "extra": '{"certification": {}}',
    }
    net = {"column_name": "net", "expression": "amount - fee"}
    adhoc = {
        "expressionType": "SIMPLE",
        "aggregate": "COUNT_DISTINCT",
        "column": {"column_name": "net"},
    }
    where = {"expressionType": "SIMPLE", "subject": "id", "operator": ">", "comparator": 1}
    with serving(Superset()) as superset:
        superset.datasets = {
            1: plain | {"id": 1, "metrics": [kpi], "columns": [{"column_name": "id"}, net]},
            2: plain
            | {
                "sql": "select note n from notes where id > {{ x() }};",
                "columns": [{"column_name": "n"}],
            },
            3: plain | {"database": {"database_name": "Lake"}},
        }
        settings = [
            {"datasource": "1__table", "metric": "kpi"},
            {"datasource": "1__table", "metrics": [adhoc], "adhoc_filters": [where]},
            {"datasource": "2__table", "groupby": ["n"]},
            {"datasource": "3__table"},
        ]
        superset.charts = {
            n: [{"id": n, "slice_name": "C", "form_data": s}] for n, s in enumerate(settings)
        }
        api.apply(
            f"{{superset: BI, url: '{superset.url}', username: u, password: {SECRET}, "
            f"databases: {{Warehouse: '{WAREHOUSE}/shop'}}}}"
        )
        assert "'Lake'" in synced(api).notes[0]
    api.send(*TABLES)
    found = [columns(api, titled(api, f"Board {n}"), "C", "upstream") for n in range(4)]
    assert found == [["kpi.value", AMOUNT], [AMOUNT, "shop.s.fct_revenue.fee"], [NOTE], []]
    assert impact(api, "shop.s.fct_revenue", column="id") == ["Board 1"]
    assert Asset.objects.get(id=titled(api, "kpi")).is_certified
