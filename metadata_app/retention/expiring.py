"""Deletes old records of each kind that has a retention period.

What they add up to is kept for ever: runs, loads, checks' results, findings, incidents and history.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.models import Event, Producer, Profile, QueuedEvent, Release, Run, Scan, State
from metadata_app.models import Retention
from outbox.models import Message

SHORTEST_DAYS = 7
# Each batch is a short transaction that takes none of the apply step's locks.
BATCH_ROWS = 2_000
SECONDS_A_ROUND = 30
PREVIEW_COUNTS_TO = 1_000_000
RETENTION = Actor("retention", "")

# The lock waits for any import that has found a file stored, and is about to rely on it.
DELETE_UNUSED_ARTIFACTS = """
    LOCK catalog_release IN SHARE MODE;
    DELETE FROM catalog_artifact
    WHERE digest NOT IN (SELECT value::uuid FROM catalog_release, jsonb_each_text(files))
"""


@dataclass(frozen=True)
class Kind:
    title: str
    effect: str
    older_than: Callable[[datetime], QuerySet[Any]]


def _events(moment: datetime) -> QuerySet[Event]:
    # Ids follow arrival, so bounding them keeps the search to the old end of the log.
    ids = Event.objects.order_by("id").values_list("id", flat=True)
    old = Event.objects.filter(received_at__lt=moment)
    if first_recent := ids.filter(received_at__gte=moment).first():
        old = old.filter(id__lt=first_recent)
    return old.filter(
        ~Exists(QueuedEvent.objects.filter(event=OuterRef("id"))),
        ~Exists(Producer.objects.filter(last_event=OuterRef("id"))),
        ~Exists(Run.objects.filter(id=OuterRef("run_id"), state=State.RUNNING, is_lost=False)),
        id__gt=ids.first() or 0,  # The first one tells since when Headwater has watched.
    )


def _releases(moment: datetime) -> QuerySet[Release]:
    """Results that come without a manifest are read against their project's latest."""
    same = Release.objects.filter(project=OuterRef("project"), namespace=OuterRef("namespace"))
    later = same.filter(files__has_key="manifest", generated_at__gt=OuterRef("generated_at"))
    return Release.objects.filter(Exists(later), generated_at__lt=moment)


def _profiles(moment: datetime) -> QuerySet[Profile]:
    later = Profile.objects.filter(name=OuterRef("name"), id__gt=OuterRef("id"), error="")
    return Profile.objects.filter(Exists(later), profiled_at__lt=moment)


def _scans(moment: datetime) -> QuerySet[Scan]:
    later = Scan.objects.filter(source=OuterRef("source"), id__gt=OuterRef("id"))
    return Scan.objects.filter(Exists(later), ended_at__lt=moment)


def _messages(moment: datetime) -> QuerySet[Message]:
    """A thread goes whole, and not while a channel still waits to hear that its alert ended."""
    thread = Message.objects.filter(thread=OuterRef("thread"))
    ended = thread.filter(payload__step="resolve", id__gt=OuterRef("id"))
    waiting = Q(~Exists(ended), payload__step="trigger")
    live = Message.objects.filter(Q(created_at__gte=moment) | Q(due_at__isnull=False) | waiting)
    return Message.objects.exclude(thread__in=live.values("thread"))


KINDS = {
    "events": Kind(
        "Raw events",
        "Runs, loads, lineage and errors stay. An old run loses its log tail and raw facets.",
        _events,
    ),
    "releases": Kind("dbt releases", "Each project's latest manifest stays.", _releases),
    "profiles": Kind("Profiles", "Each dataset's latest stays, and drift is untouched.", _profiles),
    "scans": Kind("Scan records", "What the scans found stays.", _scans),
    "messages": Kind("Sent messages", "Incidents keep their timelines.", _messages),
}


def preview(kind: str, days: int, now: datetime) -> int:
    """How many would go now, counted no further than PREVIEW_COUNTS_TO."""
    return KINDS[kind].older_than(now - timedelta(days=days))[:PREVIEW_COUNTS_TO].count()


@transaction.atomic
def set_periods(days_by_kind: dict[str, int | None], actor: Actor) -> None:
    before = dict(Retention.objects.values_list("kind", "days"))
    for kind, days in days_by_kind.items():
        if days != before.get(kind):
            Retention.objects.filter(kind=kind).delete()
            if days:
                Retention.objects.create(kind=kind, days=days)
            audit(actor, "retention.set", kind, days=days, before=before.get(kind))


def expire(now: datetime) -> None:
    """One round. What it leaves goes in the next."""
    for period in Retention.objects.all():
        stop_at, deleted = time.monotonic() + SECONDS_A_ROUND, 0
        old = KINDS[period.kind].older_than(now - timedelta(days=period.days))
        while time.monotonic() < stop_at:
            if not (ids := list(old.order_by("id").values_list("id", flat=True)[:BATCH_ROWS])):
                break
            deleted += old.model.objects.filter(id__any=ids).only("id").delete()[0]
        if deleted and period.kind == "releases":
            with transaction.atomic():
                for statement in DELETE_UNUSED_ARTIFACTS.split(";"):
                    sql.execute(statement)
        if deleted:
            audit(RETENTION, "retention.deleted", period.kind, count=deleted, days=period.days)
