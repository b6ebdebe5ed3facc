"""The status page, SLOs, the leadership page, incidents and the gate in a large catalog."""

import json
import os
import re
from datetime import UTC, datetime
from urllib.parse import quote

from benchmarks.catalogs import Sizes, big_catalog
from benchmarks.lineage import timed
from tests.factories import run_event

REPORTS = 50


def run(folder):
    sizes = Sizes(*map(int, filter(None, os.environ.get("LINEAGE_SIZES", "").split(","))))
    with big_catalog(folder, sizes) as catalog:
        server = catalog.server
        # A fifth of them lie below the hub, which then fails.
        numbers = [
            *range(catalog.descendants - 10, catalog.descendants),
            *range(sizes.datasets - 40, sizes.datasets),
        ]
        datasets = [
            server.get(f"datasets/{catalog.id_of(number)}") for number in [catalog.hub, *numbers]
        ]
        documents = [{"status_page": "Fifty", "reports": [f"Timed {n}" for n in range(REPORTS)]}]
        for number, dataset in enumerate(datasets[1:]):
            documents += [
                {"dataset": dataset["name"], "freshness": {"warn_after": "26h"}},
                {"report": f"Timed {number}", "datasets": dataset["name"], "target": "99%"},
            ]
        server.apply(json.dumps(documents))
        hub = {key: datasets[0][key] for key in ("namespace", "name")}
        server.send(run_event("FAIL", datetime.now(UTC), "benchmark", outputs=[hub]))
        [incident] = server.get("incidents", state="open", dataset=datasets[0]["id"], limit=1)[
            "results"
        ]
        path = re.search(r'href="(/status/\d+/)"', server.page("/status/"))[1]
        for label, each in {
            f"a status page of {REPORTS} reports (goal 100 ms)": path,
            "SLOs": "/slos/",
            "leadership": "/leadership/",
            "its rows without an owner": "/leadership/owner/",
            "incidents": "/incidents/",
            "the incident of a hub": f"/incidents/{incident['id']}/",
        }.items():
            yield label, timed(server, each)
        for label, dataset in {
            "below the hub": datasets[10],
            "at the far end": datasets[-1],
        }.items():
            path = f"/api/v1/gate?dataset={quote(dataset['name'])}"
            yield f"the gate, of a dataset {label} (goal 50 ms)", timed(server, path)
