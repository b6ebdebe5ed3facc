"""Says what a scan found as OpenLineage events, which enter the log like any producer's."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.utils import timezone

from catalog.ingest.receiving import accept, append
from catalog.models import Source
from catalog.warehouses.dialects import DIALECTS
from catalog.warehouses.tables import Load, Table

Json = dict[str, Any]

PRODUCER = "Headwater scans"


def report(source: Source, events: Sequence[Json]) -> None:
    now = timezone.now()
    if accepted := [accept(msgspec.json.encode(event), now) for event in events]:
        append(accepted, f"source {source.name}", now)


def dataset_event(namespace: str, name: str, at: datetime, facets: Json) -> Json:
    dataset = {"namespace": namespace, "name": name, "facets": facets}
    return {"eventTime": at, "producer": PRODUCER, "dataset": dataset}


def description_of(table: Table, earlier_descriptions: dict[str, str]) -> Json:
    """A newer schema replaces an older whole, so what another tool said of a column is kept."""
    fields = [
        {
            "name": column.name,
            "type": column.type,
            "description": column.comment or earlier_descriptions.get(column.name, ""),
            "nullable": column.is_nullable,
        }
        for column in table.columns
    ]
    return {
        "schema": {"fields": fields},
        "documentation": {"description": table.comment},
        "datasetType": {"datasetType": "VIEW" if table.is_view else "TABLE"},
    }


def totals_of(table: Table) -> Json:
    return {"dataQualityMetrics": {"rowCount": table.row_count, "bytes": table.size_bytes}}


def load_of(load: Load, at: datetime) -> Json:
    rows = {"outputStatistics": {"rowCount": load.rows_added}} if load.rows_added else {}
    return {"headwater_load": {"loadedAt": at}, **rows}


def lifecycle(change: str) -> Json:
    return {"lifecycleStateChange": {"lifecycleStateChange": change}}


def view_event(source: Source, view: Table, inputs: Sequence[str], at: datetime) -> Json:
    facet = {"query": view.view_sql, "dialect": DIALECTS[source.kind].sql_dialect}
    return {
        "eventTime": at,
        "producer": PRODUCER,
        "job": {"namespace": source.namespace, "name": view.full_name, "facets": {"sql": facet}},
        "inputs": [{"namespace": source.namespace, "name": name} for name in inputs],
        "outputs": [{"namespace": source.namespace, "name": view.full_name}],
    }
