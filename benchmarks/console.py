"""The console at 5,000 jobs and 5,000,000 runs: the median and p95 of 20 (goal 200 ms at p95).

CONSOLE_SIZES=JOBS,COLUMNS,RUNS sets the size. Where a page is of one job, run or dataset, each
request is for another.
"""

import os
import time
from datetime import timedelta

import numpy as np

from benchmarks.catalogs import Sizes, big_catalog
from benchmarks.console_catalog import FAILED_RUN, PARENT_RUN, SIZES, BusyCatalog
from benchmarks.events import WORDS
from metadata_app.operations import database

REPEATS = 20
KINDS = ("runs", "slow", "checks", "schema", "freshness", "volume")
LATEST_RUNS = """
    SELECT run.id, run.job_id, name.asset_id, run.happened_at
    FROM catalog_run AS run
    JOIN catalog_access ON activity_id = run.id AND is_output AND version = '0'
    JOIN catalog_datasetname AS name ON name.key = name_id
    WHERE run.happened_at > (SELECT max(happened_at) FROM catalog_run) - interval '30 minutes'
    ORDER BY run.id
    LIMIT %s
"""


def timed(server, paths):
    """The first request only warms up."""
    times = []
    for path in paths:
        began = time.perf_counter()
        response = server.request("GET", path)
        times.append((time.perf_counter() - began) * 1000)
        assert response.status_code == 200, (path, response.status_code)
    return "{:,.0f} ms, {:,.0f} ms".format(*np.quantile(times[1:], (0.5, 0.95)))


def pages(catalog, ended_at):
    """Periods are counted back from the catalog's last run, however long ago it was built."""
    until, long_ago = (f"{ended_at - timedelta(days=d):%Y-%m-%dT%H:%MZ}" for d in (0, 20))
    old_revision = catalog.server.get("runs", until=long_ago, limit=1)["results"]
    yield from {"overview": "/", "  of one team": "/?team=Team 2"}.items()
    for kind in KINDS:
        for by in ("hour", "day"):
            yield f"heatmap of {kind}, by {by}", f"/heatmaps/?kind={kind}&by={by}&until={until}"
    yield from {
        "  of runs by day, one team": f"/heatmaps/?by=day&team=Team 2&until={until}",
        "  of runs by day, a later page": f"/heatmaps/?by=day&page={{n}}&until={until}",
        "  of runs by day, in the API": f"/api/v1/heatmap?by=day&until={until}",
        "runs": "/runs/",
        "  in the API": "/api/v1/runs",
        "  failed": "/runs/?state=failed",
        "  of a job": "/runs/?job={job}",
        "  of jobs by name": f"/runs/?job={WORDS[3]}",
        "  of a dataset": "/runs/?dataset={dataset}",
        "  of a hub": f"/runs/?dataset={catalog.id_of(catalog.hub)}",
        "  of a version": "/runs/?dataset={dataset}&version={n}",
        "  before a time": f"/runs/?until={long_ago}",
        "  of a team": "/runs/?team=Team {n}",
        "  in another environment": "/runs/?environment=staging",
        "  on a host": "/runs/?host=worker-{n}",
        "  failed on a host, after a retry": "/runs/?host=worker-{n}&state=failed&retries=1",
        "  of an old revision": "/runs/?revision="
        + "".join(r["revision"][:7] for r in old_revision),
        "  with a run's tag": f"/runs/?tag={WORDS[5]}",
        "  with a job's tag": "/runs/?tag=dag_{n}",
        "  of an old partition": "/runs/?partition=hour=5{n:02}",
        "  retried": "/runs/?retries=1",
        "  with a schema that is not expected": "/runs/?schema_mismatch=true",
        "jobs": "/jobs/",
        "a job": "/jobs/{job}/",
        "a run": "/runs/{run}/",
        "  the failure of a hub, with a long trace": f"/runs/{FAILED_RUN}/",
        "  with 2,000 children": f"/runs/{PARENT_RUN}/",
        "  beside the last good one": "/runs/{run}/compare/",
        "  its manifest": "/api/v1/runs/{run}/manifest",
        "a dataset's versions": "/datasets/{dataset}/versions/",
        "the jump box": f"/jump/?q={WORDS[3]} {{n}}",
        "  with a run's id": "/jump/?q={run}",
    }.items()


def run(folder):
    given = os.environ.get("CONSOLE_SIZES")
    sizes, began = Sizes(*map(int, given.split(","))) if given else SIZES, time.perf_counter()
    with big_catalog(folder, sizes, BusyCatalog) as catalog:
        size = f"{sizes.datasets:,} jobs and {sizes.runs:,} runs"
        yield f"{size}, ready in", f"{time.perf_counter() - began:,.0f} s"
        with database.connect(catalog.server.database) as connection:
            latest = connection.execute(LATEST_RUNS, [REPEATS + 1]).fetchall()
        subjects = [
            {"n": n, "run": run_id, "job": job, "dataset": dataset}
            for n, (run_id, job, dataset, _) in enumerate(latest, start=1)
        ]
        for label, path in pages(catalog, latest[0][-1]):
            yield label, timed(catalog.server, [path.format(**each) for each in subjects])
