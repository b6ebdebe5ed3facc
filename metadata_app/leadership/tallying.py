"""Counts each share by owner, and keeps each day's last count, so that there is a trend."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max

from metadata_app.leadership.measures import SHARES
from metadata_app.models import Tally

STALE_AFTER = timedelta(hours=2)


@transaction.atomic
def take_tally(now: datetime) -> None:
    rows = [
        Tally(day=now.date(), counted_at=now, measure=key, owner=owner, having=having, among=among)
        for key, share in SHARES.items()
        for owner, having, among in share.among()
        .values_list("owner")
        .annotate(having=Count("id", share.having()), among=Count("id"))
    ]
    Tally.objects.filter(day=now.date()).delete()
    Tally.objects.bulk_create(rows, ignore_conflicts=True)


def counted_at(now: datetime) -> datetime:
    """Counts first, if the worker has not done so lately."""
    latest: datetime | None = Tally.objects.filter(day=now.date()).aggregate(at=Max("counted_at"))[
        "at"
    ]
    if latest and now - latest < STALE_AFTER:
        return latest
    take_tally(now)
    return now
