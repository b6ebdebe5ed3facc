"""Counts each share by owner, and keeps each day's last count, so that there is a trend."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max

from metadata_app.leadership.measures import SHARES
from metadata_app.models import Tally

STALE_AFTER = timedelta(hours=2)


@transaction.atomic
def take_tally(now: datetime) -> None:
    rows = []
    for among in dict.fromkeys(share.among for share in SHARES.values()):
        # Shares of the same assets are counted in one pass.
        keys = [key for key, share in SHARES.items() if share.among is among]
        counts = {f"with_{key}": Count("id", SHARES[key].having()) for key in keys}
        for owner, total, *found in among().values_list("owner").annotate(Count("id"), **counts):
            rows += [
                Tally(
                    day=now.date(), counted_at=now, measure=key, owner=owner, having=n, among=total
                )
                for key, n in zip(keys, found, strict=True)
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
