"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all. See docs/performance.md."""

import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

NAMES = (
    "posting",
    "applying",
    "monitors",
    "starting",
    "everything",
    "sizing",
    "client",
    "dbt",
    "dbt_columns",
    "lineage",
    "warehouses",
    "drills",
    "quiet",
    "alerting",
    "status",
    "console",
    "policies",
    "search",
)

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or NAMES:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{module.__doc__.splitlines()[0]}")
    with tempfile.TemporaryDirectory() as folder:
        for label, figure in module.run(Path(folder)):
            print(f"  {label:<58} {figure}", flush=True)
