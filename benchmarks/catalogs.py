"""Seeded catalogs of any size, with hubs, deep chains, wide tables and skewed owners.

    with big_catalog(folder, Sizes(datasets=10_000, columns=200_000, runs=500_000)) as catalog:
        catalog.server.page(f"/datasets/{catalog.id_of(catalog.hub)}/")

Each dataset's latest run goes in as an event, and its earlier ones are copied from that in SQL.
With BENCHMARK_CATALOGS set to a folder, a catalog is built there once and used again.
`python -m benchmarks.catalogs DATASETS COLUMNS RUNS` builds one.
"""

import json
import os
import random
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import msgspec

from benchmarks.events import NAMESPACE, TYPES, WORDS
from catalog.parsing.digests import digest
from metadata_app.operations import database
from tests.needs import CHECKOUT
from tests.servers import Server

SUFFIXES = ("id", "name", "cents", "at", "count", "code", "flag", "rate")
COLUMN_NAMES = [f"{word}_{suffix}" for suffix in SUFFIXES for word in WORDS]
OWNERS = 200
RUNS_WITH_INPUTS = 3  # Older runs keep their output's row alone, which halves the time to build.
COPIED = {
    "catalog_run": "id",
    "catalog_access": "activity_id",
    "catalog_checkresult": "activity_id",
}
FACTS = """format(
    '{{"id":"%s","is_run":true,"first_at":%s,"last_at":%3$s,"details":{{}},"ending":[1,%3$s]}}',
    {id}, to_json(coalesce(started_at, ended_at) - {shift}), to_json(ended_at - {shift})
)"""


@dataclass(frozen=True)
class Sizes:
    datasets: int = 100_000
    columns: int = 2_000_000
    runs: int = 5_000_000
    seed: int = int(os.environ.get("BENCHMARK_SEED", 1))


class Catalog:
    """Datasets go by number. A tenth of them, and no others, descend from `hub`."""

    hub = 0

    def __init__(self, sizes):
        self.sizes, self.server = sizes, None
        self.descendants = sizes.datasets // 10
        self.chain = range(self.descendants + 1, self.descendants + 1 + min(200, self.descendants))
        self.wide = self.chain.stop  # The widest table, and a second hub.
        self.typical = sizes.datasets * 3 // 4
        chance = random.Random(sizes.seed)
        self.sources = [self._sources(number, chance) for number in range(sizes.datasets)]
        wide = {self.wide + n: min(5_000, sizes.columns // 20) // (n + 1) for n in range(10)}
        usual = (sizes.columns - sum(wide.values())) / (sizes.datasets - len(wide))
        self.widths = [
            wide.get(number) or max(2, round(usual * chance.uniform(0.4, 1.6)))
            for number in range(sizes.datasets)
        ]

    def _sources(self, number, chance):
        if number in (self.hub, self.chain.start):
            return []
        if number in self.chain:
            return [number - 1]
        if number <= self.descendants // 5:
            return [self.hub]
        first = 0 if number <= self.descendants else self.wide
        if number == first or (first and chance.random() < 0.1):
            return []
        picks = range(chance.choice((1, 1, 2, 3)))
        return sorted({first + int((number - first) * chance.random() ** 2) for _ in picks})

    def name_of(self, number):
        subject, other = WORDS[number % len(WORDS)], WORDS[number // 7 % len(WORDS)]
        return f"shop.{WORDS[number // 13 % len(WORDS)]}s.{subject}_{other}_{number}"

    def id_of(self, number):
        return self.server.id_of(self.name_of(number), NAMESPACE)

    def columns_of(self, number):
        """`order_id` first, which every dataset has."""
        width, offset = self.widths[number], number % 40
        names = COLUMN_NAMES[1 + offset : offset + width]
        return ["order_id", *names, *(f"field_{n}" for n in range(width - 1 - len(names)))]

    def event(self, number, at):
        chance = random.Random(self.sizes.seed * 1_000_003 + number)
        columns = self.columns_of(number)
        inputs = [{"namespace": NAMESPACE, "name": self.name_of(n)} for n in self.sources[number]]
        lineage = {}
        for source, named in zip(self.sources[number], inputs, strict=True):
            theirs = self.columns_of(source)[:50]
            for column in columns[:50]:
                field = column if column in theirs else chance.choice(theirs)
                if column not in lineage or column in theirs:
                    lineage[column] = {"inputFields": [named | {"field": field}]}
        subjects = " and ".join(chance.sample(WORDS, 2))
        facets = {
            "schema": {"fields": [{"name": c, "type": TYPES[len(c) % 5]} for c in columns]},
            "documentation": {"description": f"One row for each {subjects}."},
            "ownership": {"owners": [{"name": f"team:Team {int(OWNERS ** chance.random())}"}]},
            "tags": {"tags": [{"key": chance.choice(WORDS), "value": "true"}]},
            "columnLineage": {"fields": lineage},
            "outputStatistics": {"rowCount": chance.randint(1_000, 10**6)},
        }
        hour = at.replace(minute=0, second=0, microsecond=0)
        interval = {"nominalStartTime": hour - timedelta(hours=1), "nominalEndTime": hour}
        return {
            "eventType": "COMPLETE",
            "eventTime": at,
            "producer": "https://benchmark.example",
            "run": {
                "runId": uuid.UUID(int=chance.getrandbits(128)),
                "facets": {"nominalTime": interval},
            },
            "job": {"namespace": "benchmark", "name": f"build.{self.name_of(number)}"},
            "inputs": inputs,
            "outputs": [{"namespace": NAMESPACE, "name": self.name_of(number), "facets": facets}],
        }

    def events(self, at):
        return (self.event(number, at) for number in range(self.sizes.datasets))

    def varied(self, table):
        """SQL for the columns that should differ in the copy made `n` hours earlier."""
        return {}

    def definitions(self):
        """Fifty each of dashboards, reports and consumers, half of them below the hub."""
        for n in range(50):
            last = self.descendants if n % 2 else self.sizes.datasets - 1
            name = self.name_of(max(last - n, 0))
            yield {"dataset": name, "freshness": {"error_after": "30d"}}
            yield {"dashboard": f"Dashboard {n}", "datasets": name}
            yield {"report": f"Report {n}", "datasets": name}
            yield {"consumer": f"Consumer {n}", "reads": name, "contact": f"team{n}@example.com"}

    def build(self):
        events = self.events(datetime.now(UTC) - timedelta(minutes=1))
        while batch := list(islice(events, 1_000)):
            answer = self.server.request(
                "POST", "/api/v1/lineage/batch", msgspec.json.encode(batch)
            )
            assert answer.json()["failed_events"] == [], answer.text
        self.server.settle()
        self.server.apply(json.dumps(list(self.definitions())))
        _add_earlier_runs(self.server, self.sizes.runs // self.sizes.datasets - 1, self.varied)


def _add_earlier_runs(server, copies, varied):
    """One an hour. Building the indexes afterwards is several times faster."""

    def copy(table, key):
        with database.connect(server.database) as connection, connection.transaction():
            connection.execute("SET maintenance_work_mem = '512MB'; SET statement_timeout = 0")
            indexes = connection.execute(
                "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s", [table]
            ).fetchall()
            [(primary, definition)] = connection.execute(
                "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
                "WHERE conrelid = %s::regclass AND contype = 'p'",
                [table],
            )
            connection.execute(f"ALTER TABLE {table} DROP CONSTRAINT {primary}")
            for name, _ in indexes:
                connection.execute(f"DROP INDEX IF EXISTS {name}")
            shift, new_id = "n * interval '1 hour'", f"md5({key}::text || n)::uuid"
            special = {
                key: new_id,
                "facts": FACTS.format(id=new_id, shift=shift),
                "execution": "NULL",
                "run_id": new_id,
                **varied(table),
            }
            values = [
                special.get(
                    name, f"{name} - {shift}" if kind.startswith("timestamp") else f'"{name}"'
                )
                for name, kind in connection.execute(
                    "SELECT column_name, data_type FROM information_schema.columns "
                    "WHERE table_name = %s ORDER BY ordinal_position",
                    [table],
                )
            ]
            kept = f"is_output OR n < {RUNS_WITH_INPUTS}" if table == "catalog_access" else "true"
            # Oldest first, so that a job's runs lie as far apart on disk as they really would.
            connection.execute(f"CREATE TEMPORARY TABLE latest AS TABLE {table}")
            connection.execute(
                f"INSERT INTO {table} SELECT {', '.join(values)} "
                f"FROM generate_series({copies}, 1, -1) AS n, "
                f"LATERAL (SELECT * FROM latest WHERE n > 0 AND ({kept}) OFFSET 0) AS latest"
            )
            connection.execute(f"ALTER TABLE {table} ADD CONSTRAINT {primary} {definition}")
            for name, statement in indexes:
                if name != primary:
                    connection.execute(statement)

    if copies > 0:
        with ThreadPoolExecutor() as pool:
            list(pool.map(copy, COPIED, COPIED.values()))
    with database.connect(server.database) as connection:
        connection.execute(
            "UPDATE catalog_edge SET first_seen_at = first_seen_at - %s WHERE job_id IS NOT NULL",
            [timedelta(hours=max(copies, 0))],
        )
        connection.execute("VACUUM ANALYZE")


@contextmanager
def big_catalog(folder, sizes, kind=Catalog):
    """A running server with this catalog."""
    schema = b"".join(path.read_bytes() for path in sorted(CHECKOUT.glob("*/migrations/0*.py")))
    name = "-".join(map(str, (kind.__name__, *astuple(sizes), digest(schema)[:8])))
    folder = Path(os.environ.get("BENCHMARK_CATALOGS") or folder) / name
    folder.mkdir(parents=True, exist_ok=True)
    catalog, built = kind(sizes), folder / "built"
    assert built.exists() or not any(folder.iterdir()), f"{folder} is half built; remove it."
    with Server(folder) as catalog.server:
        if not built.exists():
            catalog.build()
            built.touch()
        catalog.server.settle()
        yield catalog


if __name__ == "__main__":
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as scratch,
        big_catalog(scratch, Sizes(*map(int, sys.argv[1:]))),
    ):
        print(f"Ready in {time.perf_counter() - began:.0f} s.")
