"""The scan worker's tasks. It loads no others, and each of these loads only what it needs."""

from django.utils import timezone

from catalog.warehouses.scheduling import SCAN_SOURCE
from metadata_app.celery import app


@app.task(name=SCAN_SOURCE)
def scan_source(source_id: int) -> None:
    from catalog.warehouses.scanning import run_scans

    run_scans(source_id)


@app.task(name="headwater.sync_dashboards")
def sync_dashboards(tool_id: int) -> None:
    from catalog.dashboards.tools.syncing import sync

    sync(tool_id, timezone.now())
