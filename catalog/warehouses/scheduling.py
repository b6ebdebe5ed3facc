"""Decides which sources to scan. A `Scan` row is the request; its task is only a wake-up call."""

import logging
from datetime import datetime, timedelta

from celery import current_app
from django.db import transaction
from django.db.models import F, Q

from catalog.ingest.waking import SCANS
from catalog.models import CheckRule, Scan, Source
from catalog.warehouses.connecting import within

logger = logging.getLogger(__name__)

SCAN_SOURCE = "headwater.scan_source"
SHORTEST_PAUSE = timedelta(minutes=1)  # Between runs of a check on a table that never rests.


def is_due(now: datetime) -> Q:
    """For a rule: its time has come, or its table has been loaded since it ran."""
    is_loaded = Q(
        every=None,
        ran_at__lte=now - SHORTEST_PAUSE,
        name__asset__last_loaded_at__gt=F("ran_at"),
        name__asset__last_loaded_at__lte=now,
    )
    return Q(due_at__lte=now) | is_loaded


def request_scan(source: Source, requested_by: str, now: datetime) -> Scan:
    """One that has not begun serves for this request too."""
    with transaction.atomic():
        scan = source.scans.select_for_update().filter(started_at=None, ended_at=None).first()
        scan = scan or Scan(source=source, requested_at=now)
        scan.requested_by = requested_by or scan.requested_by
        scan.save()
        transaction.on_commit(lambda: wake_scanner(source.id))
    return scan


def start_due_scans(now: datetime) -> None:
    unfinished = set(Scan.objects.filter(ended_at=None).values_list("source_id", flat=True))
    due_rules = CheckRule.objects.filter(is_due(now), retired_at=None)
    any_rule_is_due = due_rules.exists()
    for source in Source.objects.all():
        if source.id in unfinished:
            wake_scanner(source.id)
        elif source.due_at <= now or (
            any_rule_is_due and not source.error and due_rules.filter(within(source)).exists()
        ):
            request_scan(source, "", now)


def wake_scanner(source_id: int) -> None:
    try:
        current_app.send_task(SCAN_SOURCE, [source_id], queue=SCANS, expires=60, retry=False)
    except Exception as error:  # The next sweep will find the scan.
        logger.warning("Could not wake the scan worker: %s", error)
