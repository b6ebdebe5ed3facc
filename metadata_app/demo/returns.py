"""The shop's returns pipeline. Nobody gave it a rule, so all that is found in it was learned."""

import random
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from catalog.parsing.digests import key_of

Json = dict[str, Any]

STARTS_AT = time(6, 10, tzinfo=ZoneInfo("Europe/Paris"))
SOURCE = {"namespace": "kafka://events.shop.example:9092", "name": "returns"}
TABLE = {"namespace": "postgres://warehouse.shop.example:5432", "name": "shop.raw.returns_raw"}
JOB = {"namespace": "python", "name": "load_returns"}
# What goes wrong, by how many working days before the demo first started. All of it is over.
PARTIAL, LATE, RENAMED, REJECTS, SLOW, DOUBLED, WIDENED = 3, 6, 8, 11, 13, 16, 24


def returns_between(after: datetime, until: datetime, began_at: datetime) -> list[Json]:
    days = (after.date() + timedelta(n) for n in range(-1, (until - after).days + 3))
    events = (e for day in days if day.weekday() < 5 for e in _run(day, began_at.date()))
    return [event for event in events if after < event["eventTime"] <= until]


def _run(day: date, began_on: date) -> Iterator[Json]:
    ago = sum((day + timedelta(n)).weekday() < 5 for n in range((began_on - day).days))
    chance = random.Random(f"returns {day}")
    start = datetime.combine(day, STARTS_AT).astimezone(UTC) + timedelta(hours=5 * (ago == LATE))
    took = timedelta(minutes=chance.gauss(11, 1) * (3.2 if ago == SLOW else 1))
    # Monday's load holds the weekend's returns too.
    sent = round(1_400 * (2.2 if day.weekday() == 0 else 1) * chance.gauss(1, 0.04))
    rejected = round(sent * (0.09 if ago == REJECTS else chance.uniform(0, 0.004)))
    read = round(sent * {PARTIAL: 0.4, DOUBLED: 2}.get(ago, 1))
    lag = 2_700 if ago == SLOW else chance.uniform(20, 60)

    agreed = {"assertion": "reconciliation", "name": "returns sent and read"}
    totals = {"success": ago != PARTIAL, "expected": str(sent), "actual": str(min(read, sent))}
    output = TABLE | {
        "facets": {
            "schema": {"fields": _columns(ago)},
            "documentation": {"description": "One row for each item that a customer sent back."},
            "ownership": {"owners": [{"name": "team:Supply"}]},
            "dataQualityAssertions": {"assertions": [agreed | totals]},
        },
        "outputFacets": {
            "outputStatistics": {"rowCount": read - rejected},
            "headwater_usage": {"rejectedRows": rejected},
        },
    }
    refunds = {"name": "refunds", "value": round(read * chance.gauss(38, 1), 2), "unit": "EUR"}
    run = {"runId": key_of("returns", str(day))}
    event = {"producer": "https://shop.example/python", "job": JOB, "run": run}
    yield event | {"eventType": "START", "eventTime": start}
    yield event | {
        "eventType": "COMPLETE",
        "eventTime": start + took,
        "run": run | {"facets": {"headwater_measures": {"metrics": [refunds]}}},
        "inputs": [SOURCE | {"inputFacets": {"headwater_usage": {"lagSeconds": round(lag)}}}],
        "outputs": [output],
    }


def _columns(ago: int) -> list[Json]:
    columns = {
        "return_id": "bigint",
        "order_id": "int" if ago > WIDENED else "bigint",
        "reason" if ago > RENAMED else "reason_code": "varchar",
        "refund_cents": "int",
    }
    if ago <= WIDENED:
        columns["depot"] = "varchar"
    return [{"name": name, "type": kind} for name, kind in columns.items()]
