"""A catalog for the console: hourly jobs that fail, retry, slow down, deploy and test."""

import uuid
from datetime import timedelta

from benchmarks.catalogs import Catalog, Sizes
from benchmarks.events import NAMESPACE, WORDS
from metadata_app.operations import database
from tests.servers import eventually

SIZES = Sizes(datasets=5_000, columns=100_000, runs=5_000_000)
HOSTS, CHILDREN = 40, 2_000
PARENT_RUN, FAILED_RUN = (str(uuid.UUID(int=number)) for number in (1, 2))

# Each dataset was on time, but for a late spell, an odd load and a new column now and then.
JUDGEMENTS = """
    CREATE TEMPORARY TABLE moments AS
    SELECT id, schema_id, last_loaded_at - n * interval '1 hour' AS at, lot
    FROM catalog_asset, generate_series(2, {hours}) AS n, abs(hashint8(id * 9973 + n)::int8) AS lot
    WHERE last_loaded_at IS NOT NULL AND lot % 1000 < 7;

    INSERT INTO incidents_finding (
        kind, dataset_id, signature, severity, summary, detail, is_learned, is_pinned,
        began_at, started_at, ended_at
    )
    SELECT
        CASE WHEN lot % 1000 < 4 THEN 'late' ELSE 'volume' END, id, '',
        CASE WHEN lot % 3 = 0 THEN 'red' ELSE 'yellow' END, 'odd', '', true, false,
        at, at, at + interval '50 minutes'
    FROM moments WHERE lot % 1000 < 6;

    INSERT INTO catalog_schemachange
        (dataset_id, changed_at, activity_id, schema_id, diff, is_breaking)
    SELECT
        id, at, gen_random_uuid(), schema_id,
        '[{{"kind": "added", "column": "note", "is_breaking": false}}]', lot % 7 = 0
    FROM moments WHERE lot % 1000 = 6;

    INSERT INTO incidents_hindsight (asset_id, since, until)
    SELECT id, last_loaded_at - interval '{hours} hours', last_loaded_at
    FROM catalog_asset WHERE last_loaded_at IS NOT NULL
    ON CONFLICT (asset_id) DO UPDATE SET since = excluded.since;

    INSERT INTO catalog_stalesummary (job_id) SELECT key FROM catalog_job;
"""


def _lot(column, out_of):
    return f"abs(uuid_hash_extended({column}, n) % {out_of})"


class BusyCatalog(Catalog):
    def event(self, number, at):
        event = super().event(number, at)
        context = {"environment": "production", "host": f"worker-{number % HOSTS}", "retryCount": 0}
        event["run"]["facets"] |= {
            "headwater_context": context | {"config": {"batch_size": "500"}},
            "tags": {"tags": [{"key": WORDS[number % len(WORDS)]}] if number % 5 == 0 else []},
        }
        event["job"]["facets"] = {
            "sourceCodeLocation": {"url": "https://git.example/shop", "version": "c0ffee" * 6},
            "tags": {"tags": [{"key": f"dag_{number % 50}"}]},
        }
        facets = event["outputs"][0]["facets"]
        if number % 5 == 0:
            facets["version"] = {"datasetVersion": "0"}
            facets["headwater_usage"] = {"partitions": [{"key": "hour=0"}], "schemaVersion": "1"}
        if number % 10 == 0:
            checks = [{"assertion": kind, "success": True} for kind in ("unique", "not_null")]
            facets["dataQualityAssertions"] = {"assertions": checks}
        return event

    def events(self, at):
        for number, event in enumerate(super().events(at)):
            started = {"eventType": "START", "eventTime": at - timedelta(seconds=60 + number % 600)}
            yield event | started | {"inputs": [], "outputs": []}
            yield event

    def varied(self, table):
        """Two runs in a hundred fail, one is a retry and one is slow. Code changes every 4 days."""
        stretch = f"CASE WHEN {_lot('id', 103)} = 0 THEN 3 ELSE 0.9 + {_lot('id', 21)} / 100.0 END"
        took = f"(ended_at - started_at) * {stretch}"
        fails = f"{_lot('id', 100)} < 2"
        return {
            "catalog_run": {
                "state": f"CASE WHEN {fails} THEN 'failed' ELSE state END",
                "error_summary": f"CASE WHEN {fails} THEN 'connection refused' ELSE '' END",
                "started_at": f"ended_at - n * interval '1 hour' - {took}",
                "retry_count": f"({_lot('id', 101)} = 0)::int",
                "revision": "md5((n / 96)::text)",
                "labels": "array_replace(labels, 'partition:hour=0', 'partition:hour=' || n)",
            },
            "catalog_access": {"version": "CASE WHEN version IS NOT NULL THEN n::text END"},
            "catalog_checkresult": {
                "result": f"CASE WHEN {_lot('check_key', 100)} < 2 THEN 'fail' ELSE result END"
            },
        }[table]

    def build(self):
        super().build()
        with database.connect(self.server.database) as connection:
            connection.execute(JUDGEMENTS.format(hours=self.sizes.runs // self.sizes.datasets))
            [(at,)] = connection.execute("SELECT max(happened_at) FROM catalog_run")
            self.server.send(*self._hard_runs(at))
            stale = "SELECT FROM catalog_stalesummary LIMIT 1"
            eventually(lambda: not connection.execute(stale).rowcount, 900)
            connection.execute(
                "ANALYZE catalog_jobsummary, catalog_schemachange, incidents_finding"
            )

    def _hard_runs(self, at):
        """A failure of the hub with a long trace, and a run with very many children."""
        failed = self.event(self.hub, at + timedelta(seconds=1)) | {"eventType": "FAIL"}
        failed["eventTime"] = failed["eventTime"].isoformat()
        error = {"message": "out of memory", "stackTrace": "  at some.deep.Frame.call\n" * 20_000}
        failed["run"] = {"runId": FAILED_RUN, "facets": {"errorMessage": error}}
        yield failed
        for number in range(CHILDREN + 1):
            run = {"runId": str(uuid.UUID(int=100 + number))}
            run["facets"] = {"parent": {"run": {"runId": PARENT_RUN}}}
            event = {
                "producer": "https://benchmark.example",
                "run": run if number else {"runId": PARENT_RUN},
                "job": {"namespace": NAMESPACE, "name": f"fan_out{'.task' if number else ''}"},
            }
            ended_at = at - timedelta(seconds=number)
            for kind, ago in (("START", 30 if number else CHILDREN + 30), ("COMPLETE", 0)):
                moment = ended_at - timedelta(seconds=ago)
                yield event | {"eventType": kind, "eventTime": moment.isoformat()}
