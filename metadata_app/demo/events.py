"""The OpenLineage events that the shop's pipelines send. The same time gives the same events."""

import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from catalog.parsing.digests import key_of
from metadata_app.demo import orders
from metadata_app.demo.shop import EPOCH, FAULTS, HISTORY, HOUR, Fault, Table, tables

Json = dict[str, Any]

LONGEST_RUN = timedelta(minutes=35)
STAGES = {"join the group": 0.02, "poll the topic": 0.7, "write rows": 0.28}


def events_between(after: datetime, until: datetime, began_at: datetime) -> list[Json]:
    """In order of time. `began_at` is when the demo first started, which places its faults."""
    events = [
        event
        for table in tables().values()
        if table.job
        for start in _starts(table, after - LONGEST_RUN, until)
        for event in (_stream if table.job.startswith("flink") else _run)(table, start, began_at)
        if after < event["eventTime"] <= until
    ]
    return sorted(events, key=lambda event: event["eventTime"])


def loads_between(after: datetime, until: datetime) -> list[Json]:
    """What a cron job without OpenLineage reports each morning."""
    return [
        {
            "dataset": "shop.raw.exchange_rates",
            "namespace": tables()["orders_raw"].namespace,
            "source": "bank.rates_feed",
            "ingestion_time": at.isoformat(),
            "schema_version": "v3",
            "record_count": 31,
        }
        for at in _starts(tables()["products_raw"], after, until)
    ]


def last_load_of(table: Table, now: datetime, began_at: datetime) -> datetime:
    """When the latest run that has loaded it began."""
    start = now - (now - EPOCH - table.offset) % table.period
    while not any(
        event["eventType"] == "COMPLETE" and event["eventTime"] <= now
        for event in _run(table, start, began_at)
    ):
        start -= table.period
    return start


def _starts(table: Table, after: datetime, until: datetime) -> Iterator[datetime]:
    period = table.period
    start = after - (after - EPOCH - table.offset) % period
    while (start := start + period) <= until:
        yield start


def _fault(table: Table, start: datetime, began_at: datetime) -> Fault | None:
    for fault in (*FAULTS, orders.consumer_down(began_at)):
        if fault.table == table.leaf and timedelta(0) <= start - began_at + fault.ago < fault.lasts:
            return fault
    return None


def _is_held_up(table: Table, start: datetime, began_at: datetime) -> bool:
    """A job does not start when the one before it, on the same schedule, did not load."""
    for source in (tables()[name] for name in table.reads):
        if source.job and source.period == table.period:
            last_start = start - (start - EPOCH - source.offset) % source.period
            fault = _fault(source, last_start, began_at)
            if (fault and not fault.check) or _is_held_up(source, last_start, began_at):
                return True
    return False


def _run(table: Table, start: datetime, began_at: datetime) -> Iterator[Json]:
    fault = _fault(table, start, began_at)
    if _is_held_up(table, start, began_at) or (
        fault and not (fault.error or fault.check or fault.hangs)
    ):
        return
    chance = random.Random(f"{table.name} {start}")
    end = start + timedelta(seconds=(40 + 15 * math.log1p(table.rows)) * chance.uniform(0.8, 1.2))
    interval_end = start - table.offset
    interval_start = interval_end - table.period
    if table.leaf == "orders_raw":
        is_restart = orders.is_restart(start, began_at)
        end = start + (orders.SHORT_RUN if is_restart else orders.USUAL_RUN * chance.gauss(1, 0.02))
        while _fault(table, interval_start + table.offset, began_at):  # It takes up what is left.
            interval_start -= table.period
    nominal = {"nominalStartTime": interval_start, "nominalEndTime": interval_end}
    run: Json = {"runId": key_of(table.name, str(start)), "facets": {"nominalTime": nominal}}
    job, inputs = _job(table.leaf), [_described(name) for name in table.reads]
    yield _event("START", start, run, job, inputs, [_identity(table)])

    if fault and fault.hangs:
        return
    if fault and fault.error:
        error = {"message": fault.error, "stackTrace": _trace(table, fault.error)}
        failed = run | {"facets": {"errorMessage": error | {"programmingLanguage": "python"}}}
        yield _event("FAIL", start + (end - start) / 4, failed, job)
        return
    output, inputs = _described(table.leaf), []
    rows = round(table.rows * orders.demand(table, start) * chance.gauss(1, 0.04))
    if table.leaf == "orders_raw":
        said = orders.consumed(interval_start, interval_end, began_at)
        rows, usage = said["rows"], {"headwater_usage": {"offsets": said["offsets"]}}
        inputs = [_described("checkout-orders") | {"inputFacets": usage}]
        took = (end - start).total_seconds()
        stages = [{"name": name, "seconds": round(took * part)} for name, part in STAGES.items()]
        process = {"command": "python load_orders.py", "lastLines": {"output": said["log"]}}
        facets = {"headwater_measures": {"stages": stages}, "headwater_process": process}
        run = run | {"facets": run["facets"] | facets}
    elif table.leaf in ("stg_orders", "orders", "fct_revenue") and orders.is_restart(
        start, began_at
    ):
        rows = orders.consumed(interval_end - orders.LOST_FOR, interval_end, began_at)["rows"]
    if table.rows:
        statistics = {"outputStatistics": {"rowCount": rows, "size": rows * 96}}
        output = output | {"outputFacets": statistics}
    yield _event("COMPLETE", end, run, job, inputs, [output])
    if table.checks:
        yield from _test(table, end, fault.check if fault else "", chance)


def _test(table: Table, after: datetime, failing: str, chance: random.Random) -> Iterator[Json]:
    assertions = [
        {
            "assertion": check.split()[0],
            "column": check.split()[1],
            "success": check != failing,
            "severity": "warn" if check.endswith(" warn") else "error",
            "expected": "0",
            "actual": str(chance.randint(12, 80) if check == failing else 0),
        }
        for check in table.checks
    ]
    run = {"runId": key_of(table.name, "test", str(after))}
    kind = {"processingType": "BATCH", "integration": "DBT", "jobType": "TEST"}
    job = {"namespace": "dbt", "name": f"test.shop.{table.leaf}", "facets": {"jobType": kind}}
    tested = _identity(table) | {
        "inputFacets": {"dataQualityAssertions": {"assertions": assertions}}
    }
    ending = "FAIL" if failing and not failing.endswith(" warn") else "COMPLETE"
    yield _event("START", after + timedelta(seconds=2), run, job)
    yield _event(ending, after + timedelta(seconds=chance.randint(6, 20)), run, job, [tested])


def _stream(table: Table, at: datetime, began_at: datetime) -> Iterator[Json]:
    run, job = {"runId": key_of(table.name, str(began_at))}, _job(table.leaf)
    if timedelta(0) < at - (began_at - HISTORY) <= table.period:
        inputs = [_described(name) for name in table.reads]
        yield _event("START", at, run, job, inputs, [_described(table.leaf)])
    elif at > began_at - HOUR or at.minute % 20 == 0:  # Older heartbeats are thinned out.
        yield _event("RUNNING", at, run, job)


def _event(
    kind: str,
    at: datetime,
    run: Json,
    job: Json,
    inputs: list[Json] | None = None,
    outputs: list[Json] | None = None,
) -> Json:
    return {
        "eventType": kind,
        "eventTime": at,
        "producer": f"https://shop.example/{job['namespace']}",
        "run": run,
        "job": job,
        "inputs": inputs or [],
        "outputs": outputs or [],
    }


@cache
def _job(leaf: str) -> Json:
    table = tables()[leaf]
    tool, _, name = table.job.partition(" ")
    kind = {
        "processingType": "STREAMING" if tool == "flink" else "BATCH",
        "integration": tool.upper(),
        "jobType": {"dbt": "MODEL", "airflow": "TASK", "spark": "APPLICATION"}.get(tool, "JOB"),
    }
    facets: Json = {"jobType": kind, "ownership": {"owners": [{"name": table.owner}]}}
    if tool == "dbt":
        columns = ",\n".join(f"    {column.split()[0]}" for column in table.columns)
        sources = "\nnatural join ".join(tables()[source].name for source in table.reads)
        facets["sql"] = {"query": table.sql or f"select\n{columns}\nfrom {sources}"}
    return {"namespace": tool, "name": name or f"model.shop.{leaf}", "facets": facets}


def _identity(table: Table) -> Json:
    return {"namespace": table.namespace, "name": table.name}


@cache
def _described(leaf: str) -> Json:
    table = tables()[leaf]
    fields = [
        dict(zip(("name", "type", "description"), column.split(" ", 2), strict=False))
        for column in table.columns
    ]
    lineage = {
        field["name"]: {"inputFields": [_identity(source) | {"field": field["name"]}]}
        for field in fields
        for source in (tables()[name] for name in reversed(table.reads))
        if any(column.split()[0] == field["name"] for column in source.columns)
    }
    facets = {
        "schema": {"fields": fields},
        "columnLineage": None if table.sql else {"fields": lineage},  # Else its SQL tells.
        "documentation": {"description": table.about},
        "ownership": {"owners": [{"name": f"team:{table.owner}"}]},
        "tags": {"tags": [{"key": tag, "value": "true"} for tag in table.tags]},
        "datasetType": {"datasetType": table.type},
    }
    return _identity(table) | {"facets": facets}


def _trace(table: Table, error: str) -> str:
    return (
        "Traceback (most recent call last):\n"
        f'  File "pipelines/{table.leaf}.py", line 41, in main\n'
        "    batch = source.read(interval)\n"
        '  File "pipelines/sources.py", line 88, in read\n'
        "    return self.client.fetch(self.location, interval)\n"
        f"{error}"
    )
