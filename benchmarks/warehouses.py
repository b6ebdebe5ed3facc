"""Checks, a profile and drift on 1,000,000 rows of 12 columns, beside Soda, DataHub and Evidently.

Each side is timed warm, inside its own process, from its definitions to its results. The answers
are compared first. BENCHMARK_ROWS sets another size.
"""

import json
import math
import os
import subprocess
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil

from metadata_app.operations import database
from tests.needs import CHECKOUT
from tests.servers import Server, eventually
from tests.warehouses import Postgres

ROWS = int(os.environ.get("BENCHMARK_ROWS", 1_000_000))
CRAWLED_TABLES = ROWS // 200
ROUNDS = 3
QUIET = {
    "SODA_CORE_TELEMETRY_ENABLED": "false",
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "GX_ANALYTICS_ENABLED": "false",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}
ORDERS = """
    SELECT
        n::bigint AS id,
        (random() * 50000)::int AS customer,
        CASE WHEN random() > 0.001 THEN exp(3 + {shift} + random() + random()) END AS amount,
        1 + (random() * 9)::int AS quantity,
        round(random()::numeric * 0.5, 2)::float8 AS discount,
        (random() * 100 + 100 * {shift})::int AS score,
        random() * 30 AS weight,
        (ARRAY['EUR', 'EUR', 'USD', 'GBP'])[1 + floor(random() * 4)] AS currency,
        CASE WHEN random() < 0.0005 THEN 'lost'
            ELSE (ARRAY['paid', 'sent', 'done'])[1 + floor(random() * 3)] END AS status,
        'C' || (10 + floor(random() * 40)) AS country,
        (ARRAY['web', 'app', 'shop'])[1 + floor(random() * 3)] AS channel,
        timestamp '2026-01-01' + n * interval '10 seconds' AS placed_at
    FROM generate_series(1, {rows}) AS n
"""
DRIFTING = [
    *("customer", "amount", "quantity", "discount", "score", "weight"),
    *("currency", "status", "country", "channel"),
]
NOT_NULL = ["id", "customer", "amount", "quantity", "currency", "status", "country", "placed_at"]
ACCEPTED = {
    "currency": ["EUR", "USD", "GBP"],
    "status": ["paid", "sent", "done"],
    "channel": ["web", "app", "shop"],
}
BETWEEN = {
    "customer": (0, 50_000),
    "amount": (0, 145),
    "quantity": (1, 10),
    "discount": (0, 0.5),
    "score": (0, 100),
    "weight": (0, 30),
}
PATTERN = "^C[0-9]{2}$"


def run(folder):
    with Server(folder) as server:
        shop = Postgres(server.database)
        shop.run("SELECT setseed(0.5)", *make("orders", ROWS))
        for measure in (checks, profile, drift, crawl, memory):
            yield from measure(server, shop)


def make(table, rows, shift=0):
    select = ORDERS.format(rows=rows, shift=shift)
    return (
        f"DROP TABLE IF EXISTS {table}",
        f"CREATE TABLE {table} AS {select}",
        f"VACUUM ANALYZE {table}",
    )


def define(server, shop, table, **said):
    source = {"source": "shop", "url": shop.url, "every": "1d", "include": [table]}
    server.apply(json.dumps([source, {"dataset": table, "profile": False, **said}]))
    shop.api = server


def scan(server):
    """The seconds of the whole scan, its crawl too, and those of the command."""
    began = time.perf_counter()
    asked = server.request("POST", "/api/v1/scans", '{"source": "shop"}').json()
    while not (found := server.get(f"scans/{asked['id']}"))["ended_at"]:
        time.sleep(0.2)
    server.settle()
    assert not found["error"] and "error" not in found["tally"], found
    ended, started = (datetime.fromisoformat(found[key]) for key in ("ended_at", "started_at"))
    return (ended - started).total_seconds(), time.perf_counter() - began


def peer(name, shop, **given):
    """Runs benchmarks/peers/NAME_peer.py, which prints its seconds and its answers."""
    python = CHECKOUT / ".peers" / name / "bin/python"
    script = Path(__file__).with_name("peers") / f"{name}_peer.py"
    asked = json.dumps({"url": shop.url, "database": shop.parameters, "rounds": ROUNDS, **given})
    done = subprocess.run(
        [python, script], input=asked, env=os.environ | QUIET, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3_000:]
    return json.loads(done.stdout.splitlines()[-1])


def against(ours, theirs, name, goal):
    return f"{ours:.2f} s; {name} {theirs:.2f} s; {theirs / ours:.1f}x (goal {goal}x)"


def twenty_checks():
    """For each: its name, Headwater's kind and terms, and Soda's column and check."""
    for column in NOT_NULL:
        yield f"{column} null", "not_null", {}, column, {"missing": {}}
    for column, values in ACCEPTED.items():
        soda = {"invalid": {"valid_values": values}}
        yield f"{column} values", "accepted_values", {"values": values}, column, soda
    for column, (low, high) in BETWEEN.items():
        soda = {"invalid": {"valid_min": low, "valid_max": high}}
        yield f"{column} range", "between", {"min": low, "max": high}, column, soda
    soda = {"invalid": {"valid_format": {"name": "code", "regex": PATTERN}}}
    yield "country format", "matches", {"pattern": PATTERN}, "country", soda
    yield "id unique", "unique", {}, "id", {"duplicate": {}}


def our_checks():
    listed = [{kind: {"name": n, "column": c, **terms}} for n, kind, terms, c, _ in twenty_checks()]
    return [*listed, {"row_count": {"name": "rows", "min": 1}}]


def checks(server, shop):
    define(server, shop, "orders", checks=our_checks())
    ours = min(scan(server)[0] for _ in range(1 + 2 * ROUNDS))
    began = time.perf_counter()
    assert server.run("scan", "shop").returncode == 1
    command = time.perf_counter() - began
    soda = peer(
        "soda", shop, checks=[(n, column, check) for n, *_, column, check in twenty_checks()]
    )
    counts = {title: count for title, (_, count) in shop.checks("orders").items()}
    assert counts == soda["answers"] | {"rows": 0}, (counts, soda["answers"])
    yield "20 checks, 3 failing, equal counts", against(ours, soda["seconds"], "Soda", 2)
    yield "the same, by `headwater scan`, until judged", f"{command:.2f} s"


def profile(server, shop):
    define(server, shop, "orders", checks=[], profile=True)
    scan(server)
    seconds = []
    for _ in range(2):
        with database.connect(server.database) as own:
            own.execute("UPDATE catalog_sourcetable SET profiled_at = NULL")
        seconds.append(scan(server)[0])
    ours = shop.get("orders", "profiles")["results"][0]
    datahub = peer("datahub", shop)
    for column in ours["columns"]:
        theirs = datahub["answers"][column["name"]]
        for key in (
            "nulls",
            "distinct",
            *(("min", "max", "mean") * (column["family"] == "number")),
        ):
            assert math.isclose(column[key], float(theirs[key]), rel_tol=1e-9), (column, theirs)
    yield "exact profile, equal figures", against(min(seconds), datahub["seconds"], "DataHub", 2)
    yield "DataHub's settings", ", ".join(f"{k} {s:.1f} s" for k, s in datahub["settings"].items())


class Peak:
    """The scan worker's memory before the block, and at its highest during it, in MB."""

    def __init__(self, server):
        self.process = eventually(lambda: server.part("metadata_app.operations.scan_worker"))

    def __enter__(self):
        self.before = self.highest = self.process.memory_info().rss / 2**20
        self.done = threading.Event()
        threading.Thread(target=self.watch).start()
        return self

    def watch(self):
        with suppress(psutil.Error):
            while not self.done.wait(0.05):
                self.highest = max(self.highest, self.process.memory_info().rss / 2**20)

    def __exit__(self, *_):
        self.done.set()


def drift(server, shop):
    define(server, shop, "orders", drift=DRIFTING)
    scan(server)
    shop.run("ALTER TABLE orders RENAME TO reference", *make("orders", ROWS, shift=0.15))
    scan(server)
    with Peak(server) as peak:
        ours = min(scan(server)[0] for _ in range(ROUNDS))
    found = {each["column"]: each["psi"] for each in shop.get("orders", "drift")}
    evidently = peer("evidently", shop, columns=DRIFTING)
    # It bins numbers by equal width, so only its categories can be compared, and NumPy's deciles.
    for column, psi in evidently["answers"].items():
        assert math.isclose(found[column], psi, abs_tol=1e-3), (column, found[column], psi)
    yield "PSI of 10 columns, equal figures", against(ours, evidently["seconds"], "Evidently", 3)
    added, their_added = peak.highest - peak.before, evidently["megabytes"] - evidently["idle"]
    yield (
        "  memory that the work adds",
        f"{added:.0f} MB; Evidently {their_added:.0f} MB (goal 1/10)",
    )
    yield "  the whole process", f"{peak.highest:.0f} MB; Evidently {evidently['megabytes']:.0f} MB"
    shop.run("DROP TABLE reference")


def crawl(server, _):
    many = Postgres(server.database)
    columns = ", ".join(f"column_{n} {'text' if n % 3 else 'bigint'}" for n in range(12))
    many.run(
        "SET synchronous_commit = off",
        *(f"CREATE TABLE table_{n} ({columns})" for n in range(CRAWLED_TABLES)),
    )
    began = time.perf_counter()
    server.apply(json.dumps({"source": "many", "url": many.url, "every": "1d", "scan_rows": False}))
    for label in ("into the catalog", "again, unchanged"):
        done = server.run("scan", "many")
        assert f"tables {CRAWLED_TABLES:,}," in done.stdout, done
        seconds, began = time.perf_counter() - began, time.perf_counter()
        yield f"crawl of {CRAWLED_TABLES:,} tables, {label}", f"{seconds:.1f} s (goal 20 s)"


def memory(server, shop):
    for table, rows in (("orders", ROWS), ("large", 10 * ROWS)):
        if table == "large":
            shop.run(*(each.replace("CREATE", "CREATE UNLOGGED") for each in make(table, rows)))
        define(server, shop, table, checks=our_checks(), drift=DRIFTING, profile=True)
        with database.connect(server.database) as own:
            own.execute("UPDATE catalog_sourcetable SET profiled_at = NULL")
        with Peak(server) as peak:
            scan(server)
        assert shop.get(table, "profiles")["results"][0]["row_count"] == rows
        define(server, shop, table)  # Without checks.
        yield (
            f"checks, drift and profile of {rows:,} rows",
            f"the worker peaks at {peak.highest:.0f} MB",
        )
