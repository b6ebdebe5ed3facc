"""Stores a business metric's hourly samples."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from catalog.ingest.waking import wake_worker
from catalog.models import Change, MetricSample


@transaction.atomic
def record_samples(metric_id: int, samples: Sequence[MetricSample], now: datetime) -> None:
    """Add or replace samples, and have the metric judged again from the first that differs."""
    if not samples:
        return
    earliest = min(sample.period_start for sample in samples)
    stored = MetricSample.objects.filter(metric_id=metric_id, period_start__gte=earliest)
    known = {each.period_start: (each.value, each.parts) for each in stored}
    if changed := [s for s in samples if known.get(s.period_start) != (s.value, s.parts)]:
        MetricSample.objects.bulk_create(
            changed,
            update_conflicts=True,
            unique_fields=["metric", "period_start"],
            update_fields=["value", "parts"],
        )
        since = min(sample.period_start for sample in changed)
        Change.objects.create(asset_id=metric_id, since=since, received_at=now)
        transaction.on_commit(wake_worker)
