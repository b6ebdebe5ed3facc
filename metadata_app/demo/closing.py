"""Finance's daily close, and the afternoon on which a rerun gave another figure for revenue.

Someone corrected a rate in `dim_currencies`, and the day was run again on the new version.
"""

import random
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from catalog.parsing.digests import key_of

Json = dict[str, Any]

LAKE = "s3://shop-lake"
STARTS_AT, RERUN_AT = time(3, tzinfo=UTC), time(14, 10, tzinfo=UTC)
RERUN_DAYS_AGO, DAYS_A_REVISION = 2, 12
WRONG_RATE, RIGHT_RATE, SHARE_IN_POUNDS = 1.07, 1.17, 0.31
# When each task starts, and how long it takes, in seconds. The first is the whole close.
PLAN = {
    "": (0, 420),
    "freeze_sales": (5, 170),
    "load_currencies": (5, 40),
    "book_revenue": (185, 225),
}
TABLES = {
    "closed_sales": (
        "Each finished day's sales, frozen for the books.",
        ["sale_id bigint", "day date", "currency varchar", "amount_cents bigint"],
    ),
    "dim_currencies": (
        "One row per currency, with its rate to the euro.",
        ["currency varchar", "euro_rate decimal"],
    ),
    "booked_revenue": ("Each day's revenue in euros, as booked.", ["day date", "revenue decimal"]),
}
SQL = """select day, {total} as revenue
from finance.closed_sales
join finance.dim_currencies using (currency)
where day = :day
group by day"""


class Close(NamedTuple):
    day: date
    days_ago: int
    is_rerun: bool

    def id_of(self, task: str) -> str:
        return key_of("closing", task, str(self.day), str(self.is_rerun))

    def version_of(self, table: str) -> str:
        is_remade = (self.is_rerun or self.days_ago < RERUN_DAYS_AGO) and table != "closed_sales"
        return str(400 - self.days_ago + is_remade)


def closing_between(after: datetime, until: datetime, began_at: datetime) -> list[Json]:
    events: list[Json] = []
    for day in (after.date() + timedelta(n) for n in range((until - after).days + 2)):
        days_ago = (began_at.date() - day).days
        events += _close(Close(day, days_ago, False))
        if days_ago == RERUN_DAYS_AGO:
            events += _close(Close(day, days_ago, True))
    return [event for event in events if after < event["eventTime"] <= until]


def _close(close: Close) -> Iterator[Json]:
    began = datetime.combine(close.day, RERUN_AT if close.is_rerun else STARTS_AT)
    chance = random.Random(f"closing {close.day}")
    sales = round(9_500 * chance.uniform(0.97, 1.03))
    takings, pace = sales * chance.uniform(59, 63), chance.uniform(0.92, 1.08)
    rate = RIGHT_RATE if close.is_rerun or close.days_ago != RERUN_DAYS_AGO else WRONG_RATE
    revenue = round(takings * (1 + SHARE_IN_POUNDS * (rate - 1)), 2)
    for task, (offset, seconds) in PLAN.items():
        if close.is_rerun and task == "freeze_sales":
            continue
        start = began + timedelta(seconds=offset * pace)
        event = _event(close, task)
        yield event | {"eventType": "START", "eventTime": start}
        done = event | {
            "eventType": "COMPLETE",
            "eventTime": start + timedelta(seconds=seconds * pace),
        }
        if task == "freeze_sales":
            done["outputs"] = [_table(close, "closed_sales", "output", sales)]
        elif task == "load_currencies":
            done["outputs"] = [_table(close, "dim_currencies", "output", 31)]
            why = "Run by hand: the feed's rate for GBP was wrong\n" if close.is_rerun else ""
            done = _with_log(done, task, f"{why}INFO GBP = {rate} EUR\nINFO Wrote 31 rates")
        elif task:
            done = _booked(done, close, sales, revenue, seconds * pace)
        yield done


def _booked(done: Json, close: Close, sales: int, revenue: float, seconds: float) -> Json:
    output = _table(close, "booked_revenue", "output", 1)
    counted = {"assertion": "reconciliation", "name": "sales frozen and booked", "success": True}
    output["facets"]["dataQualityAssertions"] = {
        "assertions": [
            counted | {"expected": str(sales), "actual": str(sales)},
            {"assertion": "not_null", "column": "revenue", "success": True},
        ]
    }
    shares = {"read sales": 0.55, "convert": 0.3, "write": 0.15}
    measures = {
        "stages": [
            {"name": name, "seconds": round(seconds * part)} for name, part in shares.items()
        ],
        "metrics": [{"name": "revenue", "value": revenue, "unit": "EUR"}],
    }
    log = f"INFO Read {sales} sales\nINFO Booked {revenue:.2f} EUR"
    done = _with_log(done, "book_revenue", log, headwater_measures=measures)
    read = {"closed_sales": sales, "dim_currencies": 31}
    inputs = [_table(close, name, "input", rows) for name, rows in read.items()]
    return done | {"inputs": inputs, "outputs": [output]}


def _with_log(event: Json, task: str, log: str, **more: Json) -> Json:
    process = {"command": f"python close.py {task}", "exitCode": 0, "lastLines": {"output": log}}
    facets = event["run"]["facets"] | {"headwater_process": process} | more
    return event | {"run": event["run"] | {"facets": facets}}


def _event(close: Close, task: str) -> Json:
    end = datetime.combine(close.day, time(tzinfo=UTC))
    context = {
        "environment": "production",
        "host": f"finance-worker-{close.day.day % 3}",
        "retryCount": int(close.is_rerun),
        "config": {"books_currency": "EUR", "rounding": "half-even"},
        "configRelease": "close-7",
    }
    run_facets: Json = {
        "nominalTime": {"nominalStartTime": end - timedelta(days=1), "nominalEndTime": end},
        "headwater_context": context,
    }
    revisions_ago = max(close.days_ago // DAYS_A_REVISION, 0)
    revision = key_of("revision", str(revisions_ago)).replace("-", "")
    job_facets: Json = {
        "ownership": {"owners": [{"name": "team:Finance"}]},
        "sourceCodeLocation": {"url": "https://git.shop.example/finance", "version": revision},
    }
    if task:
        run_facets["parent"] = {"run": {"runId": close.id_of("")}}
    if task == "book_revenue":
        total = "sum(amount_cents * euro_rate) / 100"
        job_facets["sql"] = {
            "query": SQL.format(total=total if revisions_ago else f"round({total}, 2)")
        }
    return {
        "producer": "https://shop.example/python",
        "run": {"runId": close.id_of(task), "facets": run_facets},
        "job": {
            "namespace": "python",
            "name": f"daily_close.{task}".rstrip("."),
            "facets": job_facets,
        },
    }


def _table(close: Close, name: str, side: str, rows: int) -> Json:
    about, columns = TABLES[name]
    usage: Json = {"version": {"id": close.version_of(name), "kind": "snapshot"}, "rejectedRows": 0}
    if name != "dim_currencies":
        usage["partitions"] = [{"key": f"day={close.day - timedelta(days=1)}", "rowCount": rows}]
    fields = [dict(zip(("name", "type"), column.split(), strict=True)) for column in columns]
    return {
        "namespace": LAKE,
        "name": f"finance.{name}",
        "facets": {
            "version": {"datasetVersion": close.version_of(name)},
            "schema": {"fields": fields},
            "documentation": {"description": about},
            "ownership": {"owners": [{"name": "team:Finance"}]},
        },
        f"{side}Facets": {f"{side}Statistics": {"rowCount": rows}, "headwater_usage": usage},
    }
