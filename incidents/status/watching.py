from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q
from django.utils import timezone

from catalog.models import Health, Job, Pulse, Status


@dataclass(frozen=True)
class WatchSummary:
    """What "no incidents" rests on."""

    freshness_rules: int
    checked_datasets: int
    jobs: int
    judged_until: datetime | None
    is_live: bool


def watch_summary() -> WatchSummary:
    counts = Status.objects.aggregate(
        freshness_rules=Count("pk", ~Q(timeliness=Health.UNMONITORED)),
        checked_datasets=Count("pk", ~Q(quality=Health.UNMONITORED)),
    )
    return WatchSummary(
        **counts,
        jobs=Job.objects.count(),
        judged_until=Pulse.objects.values_list("judged_until", flat=True).first(),
        is_live=Pulse.recent(timezone.now()).exists(),
    )
