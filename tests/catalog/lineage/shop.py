"""A small warehouse whose lineage is all in SQL."""

from tests.factories import NOON, dataset, run_event, schema


def built(name, sql, *inputs, at=NOON, **facets):
    return run_event(
        at=at, job=name, inputs=inputs, outputs=[name], job_facets={"sql": {"query": sql}}, **facets
    )


def table(name, *columns, at=NOON):
    return run_event(at=at, job=f"load {name}", outputs=[dataset(name, schema=schema(*columns))])


RAW = table("raw.orders", "id", "amount", "status", "note")
MODELS = [
    built("s.stg_orders", "select * from raw.orders", "raw.orders"),
    built(
        "s.fct_revenue", "select id, amount from s.stg_orders where status = 'paid'", "s.stg_orders"
    ),
    built("s.notes", "select id, note from s.stg_orders", "s.stg_orders"),
]
DEFINITIONS = """
- {metric: Revenue KPI, dataset: fct_revenue, expression: sum(amount), owner: Finance}
- {dashboard: Board, metrics: [revenue kpi], owner: board@example.com, certified: true}
- dashboard: Support
  queries: {Notes: select note from notes, Orders: select count(id) from notes}
- {report: Daily revenue, datasets: [Board]}
- {consumer: ledger, reads: fct_revenue, fields: [id], contact: ledger@example.com}
"""


def columns(api, asset_id, column, direction, key="columns", **query):
    answer = api.get(f"datasets/{asset_id}/lineage", direction=direction, column=column, **query)
    names = {c["dataset"]: api.get(f"datasets/{c['dataset']}")["name"] for c in answer[key]}
    return [f"{names[c['dataset']]}.{c['name']}" for c in answer[key]]


def impact(api, name, **query):
    answer = api.get(f"datasets/{api.id_of(name)}/impact", **query)
    lists = ("datasets", "dashboards", "reports", "consumers")
    return sorted(each["name"] for key in lists for each in answer[key])


def titled(api, title):
    return next(a["id"] for a in api.get("datasets", q=title)["results"] if a["name"] == title)
