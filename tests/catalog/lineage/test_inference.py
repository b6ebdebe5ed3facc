import json
from itertools import permutations

import pytest

from catalog.ingest.applying import apply_pending
from catalog.lineage.inferring import infer_stale
from catalog.parsing.sql.tracing import trace
from tests import dbt_artifacts as dbt
from tests.catalog.lineage.shop import DEFINITIONS, MODELS, RAW, built, columns, table, titled
from tests.factories import minutes, run_event


def model(name, sql, *parents, checksum="1", **fields):
    return dbt.node(
        f"model.{name}", *parents, compiled_code=sql, checksum={"checksum": checksum}, **fields
    )


def sources_of(api, name, column, **query):
    return columns(api, api.id_of(name), column, "upstream", **query)


@pytest.mark.parametrize("events", list(permutations([RAW, *MODELS[:2]])))
def test_sql_gives_column_lineage_in_any_order(api, events):
    for event in events:
        api.send(event)
    assert sources_of(api, "s.fct_revenue", "amount") == [
        "s.stg_orders.amount",
        "raw.orders.amount",
    ]
    assert sources_of(api, "s.fct_revenue", "amount", key="indirect") == ["s.stg_orders.status"]
    assert api.get(f"datasets/{api.id_of('s.stg_orders')}/coverage")["columns"][-1] == "note"


def test_the_chain_from_dashboard_to_source_is_walkable_both_ways(api):
    api.send(RAW, *MODELS)
    api.apply(DEFINITIONS)
    chain = [
        "Board.Revenue KPI",
        "Revenue KPI.value",
        "s.fct_revenue.amount",
        "s.stg_orders.amount",
        "raw.orders.amount",
    ]
    assert columns(api, titled(api, "Board"), "Revenue KPI", "upstream") == chain[1:]
    assert columns(api, api.id_of("raw.orders"), "amount", "downstream") == chain[-2::-1]
    assert columns(api, titled(api, "Support"), "Notes", "upstream")[-1] == "raw.orders.note"


def test_a_table_that_only_the_sql_names_becomes_an_inferred_edge_once_it_is_known(api):
    api.send(RAW, built("s.x", "select amount * rate r from raw.orders, raw.rates", "raw.orders"))
    assert "raw.rates" in api.get("unread-sql")["results"][0]["reason"]
    assert api.lineage("s.x", "upstream") == ["raw.orders"]
    api.send(table("raw.rates", "rate"))
    assert sorted(sources_of(api, "s.x", "r")) == ["raw.orders.amount", "raw.rates.rate"]
    edges = api.get(f"datasets/{api.id_of('s.x')}/edges")["results"]
    assert [(e["origin"], e["kind"]) for e in edges] == [
        ("observed", "runtime"),
        ("inferred", "technical"),
    ]
    assert api.get("unread-sql")["results"] == []
    api.send(built("s.x", "select amount r from raw.orders", "raw.orders", at=minutes(60)))
    assert api.lineage("s.x", "upstream") == ["raw.orders"]
    assert len(sources_of(api, "s.x", "r", as_of=minutes(30).isoformat())) == 2


def test_unparsed_sql_is_listed_and_keeps_its_table_lineage(api):
    api.send(RAW, built("s.x", "selec amount form raw.orders !", "raw.orders"))
    [unread] = api.get("unread-sql")["results"]
    assert (unread["dataset"]["name"], unread["reason"][:14]) == ("s.x", "Not understood")
    assert api.lineage("s.x", "upstream") == ["raw.orders"]
    assert sources_of(api, "s.x", "amount") == []


def test_a_cycle_and_a_self_edge_settle(api):
    api.send(
        built("s.a", "select *, 1 as x from s.b", "s.b"),
        built("s.b", "select *, 2 as y from s.a", "s.a"),
        built("s.c", "select n + 1 as n from s.c", "s.c"),
    )
    assert api.get("ingestion")["pending"] == 0
    assert columns(api, api.id_of("s.a"), "x", "downstream") == ["s.b.x"]


def test_importing_again_parses_only_what_changed_and_what_reads_its_columns(api):
    def parsed(first, at):
        nodes = [
            model("a", f"select {first}"),
            model("b", "select * from shop.public.a", "model.a"),
            model("c", "select x from shop.public.b", "model.b"),
            model("d", "select x from shop.public.c", "model.c"),
        ]
        assert dbt.post(api, manifest=dbt.manifest(*nodes, at=at)).status_code == 201
        apply_pending()
        asked = []
        infer_stale(lambda question: asked.append(question.output.names[0][-1]) or trace(question))
        return "".join(asked)

    assert parsed("1 as x", 0) == "abcd"
    assert parsed("1 as x", 1) == ""
    assert parsed("2 as x", 2) == "a"
    assert parsed("2 as x, 3 as y", 3) == "abc"


def test_an_uncompiled_model_keeps_its_columns_until_its_code_changes(api):
    source, orders = dbt.node("source.raw"), "shop.public.orders"
    dbt.send(api, dbt.manifest(source, model("orders", "select x from raw", "source.raw")))
    dbt.send(api, dbt.manifest(source, model("orders", None, "source.raw"), at=1))
    assert sources_of(api, orders, "x") == ["shop.public.raw.x"]
    answer = dbt.send(
        api, dbt.manifest(source, model("orders", None, "source.raw", checksum="2"), at=2)
    )
    assert "dbt compile" in answer["notes"][0]
    assert sources_of(api, orders, "x") == []
    assert "dbt compile" in api.get(f"datasets/{api.id_of(orders)}/coverage")["problems"][0]
    assert api.lineage(orders, "upstream") == ["shop.public.raw"]


def test_an_ephemeral_model_passes_columns_on(api):
    pasted = "with __dbt__cte__e as (select x as y from raw) select y as z from __dbt__cte__e"
    ephemeral = model(
        "e", "select x as y from raw", "source.raw", config={"materialized": "ephemeral"}
    )
    dbt.send(api, dbt.manifest(dbt.node("source.raw"), ephemeral, model("m", pasted, "model.e")))
    assert sources_of(api, "shop.public.m", "z") == ["shop.public.raw.x"]


def test_dbt_metrics_and_exposures_resolve_to_columns(api):
    where = {"where_filters": [{"where_sql_template": "{{ Dimension('customer__land') }} = 'DE'"}]}
    nodes = [
        *(dbt.node(f"model.{name}") for name in ("orders", "customers")),
        dbt.node(
            "semantic_model.o",
            "model.orders",
            measures=[{"name": "sales", "agg": "sum", "expr": "amount"}],
        ),
        dbt.node(
            "semantic_model.c",
            "model.customers",
            entities=[{"name": "customer", "type": "primary"}],
            dimensions=[{"name": "land", "expr": "country"}],
        ),
        dbt.node(
            "metric.sales",
            "semantic_model.o",
            label="Sales",
            type_params={"measure": {"name": "sales"}},
            filter=where,
            meta={"certified": True},
        ),
        dbt.node("exposure.board", "metric.sales", label="Board", description="**Bold** <b>"),
        dbt.node("exposure.churn", "model.customers", type="ml"),
    ]
    dbt.send(api, dbt.manifest(*nodes))
    board = titled(api, "Board")
    assert columns(api, board, "Sales", "upstream") == ["Sales.value", "shop.public.orders.amount"]
    assert columns(api, board, "Sales", "upstream", "indirect") == ["shop.public.customers.country"]
    assert api.get(f"datasets/{titled(api, 'churn')}")["kind"] == "ml_model"
    assert "sum(amount) where land = &#x27;DE&#x27;" in api.page(
        f"/datasets/{titled(api, 'Sales')}/"
    )


def test_any_graph_can_be_seen_as_of_a_past_date(api):
    for day, source in enumerate(("a", "b", "a")):
        api.send(run_event(at=minutes(day * 1440), inputs=[source], outputs=["out"]))
    seen = [api.lineage("out", "upstream", as_of=f"2026-03-0{day}") for day in (1, 2, 3, 4)]
    assert seen == [[], ["a"], ["b"], ["a"]]
    bad = api.request(
        "GET", f"/api/v1/datasets/{api.id_of('out')}/lineage", direction="upstream", as_of="x"
    )
    assert (bad.status_code, b"as_of" in bad.content) == (400, True)


def correct(api, **body):
    return api.request("POST", "/api/v1/corrections", json.dumps(body))


def test_a_rejected_edge_stays_out_until_the_correction_is_withdrawn(api, clock):
    api.send(RAW, *MODELS)
    clock(10)
    made = correct(api, upstream="stg_orders", downstream="notes", wrong=True).json()
    clock(20)
    api.send(built("s.notes", "select note from s.stg_orders", "s.stg_orders", at=minutes(15)))
    assert api.lineage("s.notes", "upstream") == []
    assert len(api.lineage("s.notes", "upstream", as_of=minutes(5).isoformat())) == 2
    assert api.request("POST", f"/api/v1/corrections/{made['id']}/withdraw").status_code == 204
    api.settle()
    assert sources_of(api, "s.notes", "note") == ["s.stg_orders.note", "raw.orders.note"]


def test_people_add_edges_and_correct_columns(api):
    api.send(RAW, *MODELS, table("crm.contacts", "remark"))
    text = """
    - {edge: contacts, to: notes, source_column: Remark, target_column: note, note: A cron job.}
    - {edge: stg_orders, to: notes, source_column: note, target_column: note, wrong: true}
    """
    assert all(result.endswith("applied") for result in api.apply(text))
    assert all(result.endswith("unchanged") for result in api.apply(text))
    assert sources_of(api, "s.notes", "note") == ["crm.contacts.remark"]
    [edge] = api.get(f"datasets/{api.id_of('crm.contacts')}/edges")["results"]
    assert (edge["origin"], edge["reporter"], edge["job"]) == ("added", "token tests", None)
    refused = correct(api, upstream="contacts", downstream="notes", source_column="nope")
    assert (refused.status_code, b"no column nope" in refused.content) == (400, True)
