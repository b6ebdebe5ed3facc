"""Step 1: check an event, clean it, and append it to the log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from accounts import prepared
from accounts.actors import Actor
from catalog.ingest.cleaning import clean_event
from catalog.ingest.matching import with_whole_names
from catalog.ingest.scoping import check_scope
from catalog.ingest.waking import wake_worker
from catalog.parsing.digests import digest
from catalog.parsing.openlineage.envelope import read_envelope
from catalog.parsing.openlineage.events import parse, reporter_of
from catalog.parsing.times import believable

OPENLINEAGE = "openlineage"
DBT = "dbt"
DASHBOARDS = "dashboards"

# An event sent again is the same row, so a retry keeps its first time of arrival.
APPEND = """
    WITH appended AS (
        INSERT INTO catalog_event
            (digest, format, received_at, sender, reporter, run_id, happened_at, body)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
        ON CONFLICT (digest) DO NOTHING
        RETURNING id
    )
    INSERT INTO catalog_queuedevent (event_id, received_at, size_bytes)
    SELECT id, $3, octet_length($8) FROM appended
"""


@dataclass(frozen=True, slots=True)
class Accepted:
    body: bytes
    reporter: str
    run_id: str | None
    happened_at: datetime
    format: str = OPENLINEAGE


def accept(body: bytes, now: datetime, refuse_ambiguous: bool = False) -> Accepted:
    """Raises BadEvent."""
    body = clean_event(body)
    envelope = read_envelope(body)
    body = with_whole_names(body, envelope, refuse_ambiguous)
    run_id = str(envelope.run.run_id) if envelope.run else None
    return Accepted(body, reporter_of(envelope), run_id, believable(envelope.time, now))


def accept_from(actor: Actor, body: bytes, now: datetime, is_load: bool = False) -> Accepted:
    accepted = accept(body, now, refuse_ambiguous=is_load)
    if actor.namespaces:
        check_scope(actor, parse(accepted.body, digest(accepted.body), now), is_load)
    return accepted


def append(events: Sequence[Accepted], sender: str, now: datetime) -> None:
    """Outside a transaction, the events are committed when this returns."""
    rows = [
        (digest(e.body), e.format, now, sender, e.reporter, e.run_id, e.happened_at, e.body)
        for e in events
    ]
    if len(rows) == 1:
        prepared.run(APPEND, rows[0])
    else:
        with transaction.atomic():
            # Digest order keeps two overlapping batches from deadlocking.
            prepared.run_for_each(APPEND, sorted(rows, key=lambda row: row[0]))
    transaction.on_commit(wake_worker)
