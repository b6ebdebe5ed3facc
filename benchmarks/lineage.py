"""The lineage graph and impact in a large catalog: the median of five, and the slowest.

LINEAGE_SIZES=DATASETS,COLUMNS,RUNS sets the size.
"""

import os
import statistics
import time
from datetime import UTC, datetime, timedelta

from benchmarks.catalogs import Sizes, big_catalog
from tests.catalog.lineage import corpus, experiment


def timed(server, path):
    times = []
    for _ in range(6):
        began = time.perf_counter()
        server.page(path)
        times.append((time.perf_counter() - began) * 1000)
    return f"{statistics.median(times[1:]):,.0f} ms, {max(times[1:]):,.0f} ms"


def accuracy():
    agreed, extra, missed = map(len, experiment.compare())
    label = f"{len(experiment.QUERIES)} queries against DuckDB"
    yield f"{label}: precision", f"{agreed / (agreed + extra):.1%} ({extra} pairs not seen)"
    yield f"{label}: recall", f"{agreed / (agreed + missed):.1%} of {agreed + missed} pairs"
    if corpus.PROJECTS.exists():
        _, columns, unresolved, _ = zip(*corpus.resolved_columns(), strict=True)
        total = sum(map(len, columns))
        share = 1 - sum(map(len, unresolved)) / total
        yield f"columns resolved in {len(columns)} models (goal 97%)", f"{share:.1%} of {total:,}"


def run(folder):
    yield from accuracy()
    sizes = Sizes(*map(int, filter(None, os.environ.get("LINEAGE_SIZES", "").split(","))))
    began = time.perf_counter()
    with big_catalog(folder, sizes) as catalog:
        size = f"{sizes.datasets:,} datasets and {sizes.runs:,} runs"
        yield size, f"ready in {time.perf_counter() - began:.0f} s"
        numbers = (catalog.hub, catalog.typical, catalog.chain[-1], catalog.wide)
        hub, typical, deep, wide = map(catalog.id_of, numbers)
        now = datetime.now(UTC)
        earlier = f"{now - timedelta(hours=3):%Y-%m-%dT%H:%M}"
        graphs = {
            "a typical dataset": typical,
            "the same, as of three hours ago": f"{typical}&as_of={earlier}",
            "the same, with a column's path": f"{typical}&column=order_id",
            "the hub": hub,
            "the hub, with a column's path": f"{hub}&column=order_id",
            "the widest table, also a hub": wide,
            "the end of the longest chain, 10 hops": f"{deep}&hops=10",
        }
        for label, focus in graphs.items():
            yield (
                f"graph of {label} (goal 200 ms)",
                timed(catalog.server, f"/lineage/?focus={focus}"),
            )
        impact = catalog.server.get(f"datasets/{hub}/impact")
        assert len(impact["datasets"]) == catalog.descendants
        impacts = {
            "page": f"/datasets/{hub}/impact/",
            "API": f"/api/v1/datasets/{hub}/impact",
            "CSV": f"/api/v1/datasets/{hub}/impact.csv",
            "one column": f"/datasets/{hub}/impact/?column=order_id",
            "an interval": f"/datasets/{hub}/impact/?start={earlier}",
        }
        for label, path in impacts.items():
            label = f"impact on {catalog.descendants:,}, {label} (goal 500 ms)"
            yield label, timed(catalog.server, path)
