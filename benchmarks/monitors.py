"""The monitors' sweep: it costs by what is due, not by the size of the catalog."""

import os
import random
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta

import msgspec

from benchmarks.applying import send
from benchmarks.events import NAMESPACE
from metadata_app.operations import database
from tests.needs import CHECKOUT
from tests.servers import Server

SCALE = float(os.environ.get("BENCHMARK_SCALE", "1"))
DATASETS, LOADED = int(100_000 * SCALE), int(10_000 * SCALE)
HOURLY = LOADED // 20  # These have five weeks of history, and the others 60 days.

# Sending a million past runs would time the apply step, which has its own benchmark. So each
# dataset's first run is copied into its past, with other times and counts.
COPY_INTO_THE_PAST = """
    CREATE TEMP TABLE past AS
    SELECT
        access.activity_id, gen_random_uuid() AS id, 0.95 + random() / 10 AS size,
        back * step + random() * interval '3 minutes' AS ago
    FROM catalog_access AS access
    JOIN catalog_datasetname AS name ON name.key = access.name_id,
    LATERAL (SELECT split_part(name.name, '_', 2)::int AS number) AS numbered,
    LATERAL (
        SELECT interval '1 hour' * CASE WHEN number < {hourly} THEN 1 ELSE 24 END AS step
    ) AS stepped,
    generate_series(1, CASE WHEN number < {hourly} THEN 840 ELSE 60 END) AS back
    WHERE number < {loaded};

    INSERT INTO catalog_access
    SELECT copy.* FROM past JOIN catalog_access AS access USING (activity_id),
    jsonb_populate_record(access, jsonb_build_object(
        'activity_id', id, 'row_count', (row_count * size)::int, 'loaded_at', loaded_at - ago,
        'happened_at', happened_at - ago, 'schema_at', schema_at - ago
    )) AS copy
    ORDER BY ago DESC;

    INSERT INTO catalog_run
    SELECT copy.* FROM past JOIN catalog_run AS run ON run.id = past.activity_id,
    jsonb_populate_record(run, jsonb_build_object(
        'id', past.id, 'happened_at', happened_at - ago, 'ended_at', ended_at - ago,
        'started_at', ended_at - ago - size * interval '10 minutes'
    )) AS copy
    ORDER BY ago DESC;
"""
SWEEP = """
import time
from django.utils import timezone
from incidents.judging import judge
times = []
for _ in range(12):
    began = time.perf_counter()
    judge(timezone.now())
    times.append(time.perf_counter() - began)
print(max(times[1:]))
"""


def event(number, run_id, kind, at, rows):
    facets = {"schema": {"fields": [{"name": "id", "type": "bigint"}]}}
    output = {"namespace": NAMESPACE, "name": f"table_{number}", "facets": facets}
    return msgspec.json.encode(
        {
            "eventType": kind,
            "eventTime": at,
            "producer": "https://producer.example",
            "run": {"runId": run_id},
            "job": {"namespace": "jobs", "name": f"build_{number}"},
            "outputs": [output | {"outputFacets": {"outputStatistics": {"rowCount": rows}}}],
        }
    )


def run(folder):
    now, chance = datetime.now(UTC), random.Random(6)
    with Server(folder) as server, database.connect(server.database) as connection:
        # The loaded ones are due now, and the others have a rule that holds for another day.
        ago = [timedelta(hours=1 if n < HOURLY else 24) for n in range(DATASETS)]
        first = [event(n, uuid.uuid4(), "COMPLETE", now - ago[n], 1_000) for n in range(DATASETS)]
        send(server, first)
        server.settle()
        connection.execute(COPY_INTO_THE_PAST.format(hourly=HOURLY, loaded=LOADED))
        connection.execute(f"""
            UPDATE catalog_asset SET reported_warn_after = '2 days'
            WHERE split_part(name, '_', 2)::int >= {LOADED};
            INSERT INTO catalog_change (asset_id, since, received_at, is_replay)
            SELECT id, now(), now(), false FROM catalog_asset WHERE reported_warn_after IS NOT NULL
        """)
        connection.execute("ANALYZE")
        server.settle()

        faulty, events = set(chance.sample(range(LOADED), LOADED // 100)), []
        for number in range(LOADED):
            run_id, rows = uuid.uuid4(), 300 if number in faulty else 1_000
            events.append(event(number, run_id, "START", now - timedelta(minutes=10), None))
            events.append(event(number, run_id, "COMPLETE", now, rows))
        began = time.perf_counter()
        send(server, events)
        server.settle()
        took = time.perf_counter() - began
        yield f"{LOADED:,} new loads received, applied and judged", f"{took:.1f} s (goal: 60)"
        found = server.get("findings", kind="volume")["count"]
        yield "  partial loads found", f"{found} of {len(faulty)}"
        [(watched,)] = connection.execute("SELECT count(due_at) FROM catalog_status")

        shell = [sys.executable, CHECKOUT / "manage.py", "shell", "-v0", "-c", SWEEP]
        slowest = float(subprocess.check_output(shell, env=server.environment).split()[-1])
        yield f"A sweep of {watched:,} datasets, none due", f"{slowest * 1000:.0f} ms (goal: 1,000)"
