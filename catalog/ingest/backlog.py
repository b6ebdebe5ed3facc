"""How far behind the worker is."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.ingest.waking import wake_worker
from catalog.models import QueuedEvent
from catalog.parsing.times import EARLIEST

# One statement, so one snapshot: an event is always counted, as queued or as its changes.
BACKLOG = """
    SELECT
        count(*) FILTER (WHERE reason = '' AND received_at <= %(before)s),
        (SELECT count(*) FROM catalog_change WHERE received_at <= %(before)s)
            + (SELECT count(*) FROM catalog_status WHERE valid_until <= %(before)s),
        count(*) FILTER (WHERE reason <> '' AND received_at >= %(after)s),
        min(received_at) FILTER (WHERE reason = ''),
        (SELECT count(*) FROM catalog_derivation WHERE staleness > 0)
    FROM catalog_queuedevent
"""


@dataclass(frozen=True, slots=True)
class Backlog:
    to_apply: int
    to_judge: int
    failed: int
    oldest_received_at: datetime | None
    to_parse: int

    @property
    def pending(self) -> int:
        return self.to_apply + self.to_judge + self.to_parse


def read_backlog(received_before: datetime, received_after: datetime = EARLIEST) -> Backlog:
    return Backlog(*sql.query(BACKLOG, before=received_before, after=received_after)[0])


@transaction.atomic
def retry_set_aside(event_id: int | None, actor: Actor, now: datetime) -> int:
    """Queue one set-aside event again, or all of them. Returns how many."""
    set_aside = QueuedEvent.objects.exclude(reason="")
    if event_id is not None:
        set_aside = set_aside.filter(event_id=event_id)
    # As if received now, or its age would read as a worker that has fallen behind.
    if count := set_aside.update(reason="", received_at=now):
        audit(actor, "event.retried", str(event_id or "all"), count=count)
        transaction.on_commit(wake_worker)
    return count
