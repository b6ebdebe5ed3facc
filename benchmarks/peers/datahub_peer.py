"""Runs in DataHub's environment, once for each of its settings, and reports the fastest."""

import json
import sys
import tempfile
import time
from pathlib import Path

from datahub.ingestion.run.pipeline import Pipeline

asked = json.load(sys.stdin)
place = asked["database"]
# The figures that Headwater gives: it has no standard deviation and no sample values.
FIGURES = {
    "enabled": True,
    "include_field_quantiles": True,
    "include_field_histogram": True,
    "include_field_distinct_value_frequencies": True,
    "include_field_stddev_value": False,
    "include_field_sample_values": False,
}
SETTINGS = {
    "default": {},
    "flattened": {"query_combiner_flatten_enabled": True},
    "uncombined": {"query_combiner_enabled": False},
}


def ingest(profiling, path):
    config = {
        "host_port": f"{place['host']}:{place['port']}",
        "database": place["dbname"],
        "username": place["user"],
        "password": place["password"],
        "profiling": profiling,
    }
    recipe = {
        "source": {"type": "postgres", "config": config},
        "sink": {"type": "file", "config": {"filename": str(path)}},
    }
    began = time.perf_counter()
    pipeline = Pipeline.create(recipe, report_to=None, no_progress=True)
    pipeline.run()
    pipeline.raise_from_status()
    return time.perf_counter() - began


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "events.json")
    ingest({"enabled": False}, path)  # To warm it.
    settings = {name: ingest(FIGURES | more, path) for name, more in SETTINGS.items()}
    events = json.loads(path.read_text())
[profile] = [
    each["aspect"]["json"] for each in events if each.get("aspectName") == "datasetProfile"
]
answers = {
    field["fieldPath"]: field | {"nulls": field["nullCount"], "distinct": field["uniqueCount"]}
    for field in profile["fieldProfiles"]
}
print(json.dumps({"seconds": min(settings.values()), "settings": settings, "answers": answers}))
