"""Step 1: check an event, clean it, and append it to the log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from catalog import sql
from catalog.ingest.cleaning import clean_event
from catalog.ingest.waking import wake_worker
from catalog.parsing.digests import digest
from catalog.parsing.openlineage.envelope import read_envelope
from catalog.parsing.openlineage.events import event_time, reporter_of

OPENLINEAGE = "openlineage"

# An event sent again is the same row, so a retry keeps its first time of arrival.
# Digest order keeps two overlapping batches from deadlocking.
APPEND = """
    WITH appended AS (
        INSERT INTO catalog_event
            (format, received_at, sender, digest, reporter, run_id, happened_at, body)
        SELECT %(format)s, %(now)s, %(sender)s, event.*
        FROM unnest(
            %(digests)s::uuid[],
            %(reporters)s::text[],
            %(run_ids)s::uuid[],
            %(times)s::timestamptz[],
            %(bodies)b::bytea[]
        ) AS event (digest)
        ORDER BY digest
        ON CONFLICT (digest) DO NOTHING
        RETURNING id, octet_length(body) AS size_bytes
    )
    INSERT INTO catalog_queuedevent (event_id, received_at, size_bytes)
    SELECT id, %(now)s, size_bytes FROM appended
"""


@dataclass(frozen=True, slots=True)
class Accepted:
    body: bytes
    reporter: str
    run_id: str | None
    happened_at: datetime


def accept(body: bytes, now: datetime) -> Accepted:
    """Raises BadEvent."""
    body = clean_event(body)
    envelope = read_envelope(body)
    run_id = str(envelope.run.run_id) if envelope.run else None
    return Accepted(body, reporter_of(envelope), run_id, event_time(envelope, now))


def append(events: Sequence[Accepted], sender: str, now: datetime) -> None:
    """Outside a transaction, the events are committed when this returns."""
    if not events:
        return
    sql.execute(
        APPEND,
        format=OPENLINEAGE,
        now=now,
        sender=sender,
        digests=[digest(event.body) for event in events],
        reporters=[event.reporter for event in events],
        run_ids=[event.run_id for event in events],
        times=[event.happened_at for event in events],
        bodies=[event.body for event in events],
    )
    transaction.on_commit(wake_worker)
