"""dbt's artifacts with defaults, so that a test states only what matters to it."""

import json

from tests.factories import WAREHOUSE, minutes


def metadata(kind, at):
    """Artifacts of the same minute are of one invocation."""
    return {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}/v1.json",
        "generated_at": minutes(at).isoformat(),
        "invocation_id": f"invocation-{at}",
        "project_name": "shop",
        "adapter_type": "postgres",
    }


def node(node_id, *parents, **fields):
    """`node("model.orders", "source.raw")`"""
    resource_type, _, name = node_id.partition(".")
    return {
        "unique_id": node_id,
        "resource_type": resource_type,
        "name": name,
        "database": "shop",
        "schema": "public",
        "depends_on": {"nodes": parents},
        "compiled_code": "select 1",
        **fields,
    }


def manifest(*nodes, at=0):
    artifact = {"metadata": metadata("manifest", at), "nodes": {}}
    for each in nodes:
        kind = each["resource_type"]
        section = "nodes" if kind in ("model", "seed", "snapshot", "test") else f"{kind}s"
        artifact.setdefault(section, {})[each["unique_id"]] = each
    return artifact


def result(node_id, status="success", **fields):
    return {"unique_id": node_id, "status": status, "timing": [], **fields}


def run_results(*results, at=0, which="build", **arguments):
    arguments = {"which": which, **arguments}
    return {"metadata": metadata("run-results", at), "results": results, "args": arguments}


def catalog(node_id, at=0, schema="public", stats=None, **types):
    columns = {
        name: {"name": name, "type": type_, "index": index}
        for index, (name, type_) in enumerate(types.items())
    }
    relation = {"database": "shop", "schema": schema, "name": node_id.partition(".")[2]}
    table = {"metadata": relation, "columns": columns, "stats": stats}
    return {"metadata": metadata("catalog", at), "nodes": {node_id: table}}


def source_results(node_id, max_loaded_at, at=0):
    measured = {"unique_id": node_id, "max_loaded_at": max_loaded_at}
    return {"metadata": metadata("sources", at), "results": [measured]}


def post(api, **fields):
    return api.request("POST", "/api/v1/dbt", json.dumps({"namespace": WAREHOUSE, **fields}))


def send(api, manifest=None, **fields):
    response = post(api, **fields, **({"manifest": manifest} if manifest else {}))
    assert response.status_code in (200, 201), response.content
    api.settle()
    assert api.get("ingestion")["failed"] == 0
    return response.json()
