"""One full example of each kind of input, and ways to change every part of one."""

import json

import yaml
from django.utils import timezone

from tests import dbt_artifacts as dbt
from tests.contracts import contract
from tests.factories import WAREHOUSE, column_lineage, dataset, run_event

DEFINITIONS = """
- {dataset: orders, description: About, owner: Sales, tags: [gold], runbook: 'https://a.example/r',
   freshness: {warn_after: 2h}}
- {metric: Takings, dataset: orders, expression: sum(amount), owner: Sales, description: Sum}
- {dashboard: Weekly, url: 'https://bi.example/7', metrics: [Takings],
   queries: {Fees: select amount from orders}}
- {report: Revenue, datasets: [orders], target: 99%, owner: Sales}
- {status_page: Partners, description: For them, reports: [Revenue]}
- {maintenance: Move, reports: [Revenue], from: '2099-03-06 22:00', to: '2099-03-07 02:00',
   note: Soon}
- {slo: Passing, dataset: orders, signal: quality, target: 99.5%}
- {consumer: Finance, reads: orders, contact: fin@example.com, use_case: Books, fields: [amount]}
- {edge: raw, to: orders, note: By a procedure}
- {rule: Developers, match: '*.dbt_*.*', environment: development}
- {owner: Sales, contact: sales@example.com}
- {policy: Advise, trigger: run_ended, condition: 'run.state == "failed"', actions: [advise]}
"""


def events():
    now = timezone.now()
    written = dataset(
        "orders",
        schema={
            "fields": [
                {"name": name, "type": "int", "description": "Cents"} for name in ("amount", "fee")
            ]
        },
        documentation={"description": "One row an order"},
        ownership={"owners": [{"name": "Shop", "type": "TEAM"}]},
        tags={"tags": [{"key": "area", "value": "sales"}]},
        storage={"storageLayer": "iceberg", "fileFormat": "parquet"},
        version={"datasetVersion": "v7"},
        columnLineage=column_lineage(amount="raw.total"),
        outputStatistics={"rowCount": 5},
        dataQualityAssertions={
            "assertions": [{"assertion": "positive", "column": "amount", "success": False}]
        },
    )
    job = {
        "sql": {"query": "insert into orders select total from raw", "dialect": "postgres"},
        "documentation": {"description": "Builds them"},
        "sourceCodeLocation": {"type": "git", "url": "https://git.example/r", "version": "abc1"},
    }
    facets = {
        "errorMessage": {"message": "It broke", "stackTrace": "At line 1"},
        "nominalTime": {"nominalStartTime": "2026-03-01T00:00:00Z"},
        "tags": {"tags": [{"key": "shift", "value": "night"}]},
        "airflow": {"taskInstance": {"log_url": "https://logs.example/1", "try_number": 1}},
        "headwater_process": {"host": "box", "command": "make", "lastLines": {"stderr": "Oh no"}},
        "headwater_measures": {"stages": [{"name": "Copy", "seconds": 3}]},
        "unknown": {"any": "thing"},
    }
    read, copy = ["raw", dataset("feed", "kafka://bus:9092")], written | {"name": "copy"}
    return [
        run_event(kind, now, "build", read, [written, copy], None, job, **facets)
        for kind in ("COMPLETE", "FAIL")
    ]


def dbt_project():
    model = dbt.node(
        "model.stock",
        description="What is left",
        tags=["daily"],
        meta={"owner": "Depot"},
        original_file_path="models/stock.sql",
        columns={"sku": {"name": "sku", "description": "Its code", "data_type": "text"}},
    )
    exposure = dbt.node("exposure.board", "model.stock", type="dashboard", url="https://b.example")
    return {
        "namespace": WAREHOUSE,
        "revision": "f00d",
        "manifest": dbt.manifest(model, exposure),
        "run_results": dbt.run_results(dbt.result("model.stock", "error", message="No such table")),
    }


def as_json(path):
    return lambda api, value: api.request("POST", f"/api/v1/{path}", json.dumps(value))


def as_file(api, value):
    body = {"files": [{"path": "a.yml", "text": json.dumps(value)}]}
    return api.request("POST", "/api/v1/definitions", json.dumps(body))


def as_events(api, value):
    """Stops at the first that is refused."""
    for event in value if isinstance(value, list) and value else [value]:
        if (response := as_json("lineage")(api, event)).status_code != 201:
            break
    return response


def examples():
    """By name, each input and how it is sent. Later ones rest on the first."""
    load = {"dataset": "pings", "source": "app", "schema_version": "v2", "record_count": 1}
    described = {"description": {"purpose": "Billing"}, "team": {"name": "Billers"}}
    inputs = {
        "events": (events(), as_events),
        "dbt": (dbt_project(), as_json("dbt")),
        "load": (load | {"ingestion_time": "2026-03-02T12:00Z"}, as_json("loads")),
        "definitions": (yaml.safe_load(DEFINITIONS), as_file),
        "contract": (yaml.safe_load(contract(more=described)), as_file),
    }
    return {name: (json.loads(json.dumps(value)), send) for name, (value, send) in inputs.items()}


def places(value, path=()):
    """The path and value of every part."""
    yield path, value
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(each, (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def renamed(value, texts):
    """With each of these texts replaced wherever it stands, as a key too."""
    if isinstance(value, dict):
        return {texts.get(key, key): renamed(each, texts) for key, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, texts) for each in value]
    return texts.get(value, value) if isinstance(value, str) else value
