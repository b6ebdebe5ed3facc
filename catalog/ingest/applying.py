"""Step 2: claim pending events, parse them to facts, and write those."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from catalog import sql
from catalog.history.recording import Author, Senders
from catalog.ingest.receiving import DASHBOARDS, DBT, OPENLINEAGE
from catalog.ingest.writing import write_facts
from catalog.isolating import isolate
from catalog.memory import release_memory
from catalog.parsing import dashboards
from catalog.parsing.dbt import imports as dbt
from catalog.parsing.errors import BadEvent
from catalog.parsing.facts import Facts
from catalog.parsing.openlineage import events as openlineage
from headwater.limits import MEGABYTE

logger = logging.getLogger(__name__)

PARSERS = {OPENLINEAGE: openlineage.parse, DBT: dbt.parse, DASHBOARDS: dashboards.parse}
BATCH_EVENTS = 2_000
BATCH_BYTES = 16 * MEGABYTE

# By lock, not by a cursor over ids, which would pass an event whose transaction commits late.
CLAIM = """
    SELECT event_id, size_bytes
    FROM catalog_queuedevent
    WHERE reason = ''
    ORDER BY event_id
    LIMIT %(limit)s
    FOR UPDATE SKIP LOCKED
"""
# Pending events are left to the worker, so that their faults still alert.
NEXT_IN_LOG = """
    SELECT id, octet_length(body)
    FROM catalog_event
    WHERE id > %(after)s
        AND NOT EXISTS (SELECT FROM catalog_queuedevent WHERE event_id = id AND reason = '')
    ORDER BY id
    LIMIT %(limit)s
"""
LOAD = """
    SELECT id, digest::text, format, received_at, sender, reporter, body, run_id::text
    FROM catalog_event
    WHERE id = ANY(%(ids)s::bigint[])
"""
DEQUEUE = "DELETE FROM catalog_queuedevent WHERE event_id = ANY(%(ids)s::bigint[])"
SET_ASIDE = """
    INSERT INTO catalog_queuedevent (event_id, received_at, size_bytes, reason)
    SELECT id, received_at, octet_length(body), %(reason)s FROM catalog_event WHERE id = %(id)s
"""
NOTE_PRODUCERS = """
    INSERT INTO catalog_producer AS producer (reporter, sender, last_event_id, last_received_at)
    SELECT DISTINCT ON (reporter, sender) reporter, sender, id, received_at
    FROM catalog_event
    WHERE id = ANY(%(ids)s::bigint[])
    ORDER BY reporter, sender, received_at DESC, happened_at DESC
    ON CONFLICT (reporter, sender) DO UPDATE
    SET last_event_id = excluded.last_event_id, last_received_at = excluded.last_received_at
    WHERE excluded.last_received_at >= producer.last_received_at
"""


class Logged(NamedTuple):
    id: int
    digest: str
    format: str
    received_at: datetime
    sender: str
    reporter: str
    body: bytes
    run_id: str | None


@dataclass(frozen=True, slots=True)
class Batch:
    applied: int = 0
    set_aside: int = 0
    is_full: bool = False
    last_id: int = 0


def apply_pending(limit: int = BATCH_EVENTS) -> Batch:
    """Apply one batch. Workers parse side by side, and take turns to write."""
    with transaction.atomic():
        return _apply_batch(sql.query(CLAIM, limit=limit), limit, is_replay=False)


def replay_log() -> Iterator[Batch]:
    batch = Batch(is_full=True)
    while batch.is_full:
        with transaction.atomic():
            sizes = sql.query(NEXT_IN_LOG, after=batch.last_id, limit=BATCH_EVENTS)
            batch = _apply_batch(sizes, BATCH_EVENTS, is_replay=True)
        yield batch


def _apply_batch(sizes: list[tuple[int, int]], limit: int, is_replay: bool) -> Batch:
    ids, total_bytes = [], 0
    for event_id, size_bytes in sizes:
        if total_bytes < BATCH_BYTES:
            ids.append(event_id)
            total_bytes += size_bytes
    if not ids:
        return Batch()
    events = [Logged(*row) for row in sql.query_binary(LOAD, ids=ids)]
    reasons = _apply(events, is_replay)
    if logger.isEnabledFor(logging.INFO):
        for event in (each for each in events if each.id not in reasons):
            about = {"event_id": event.id, "run_id": event.run_id}
            logger.info("Event %s was applied.", event.id, extra=about)
    sql.take_lock(sql.Lock.CATALOG)
    sql.execute(NOTE_PRODUCERS, ids=ids)
    sql.execute(DEQUEUE, ids=ids)
    for event_id, reason in reasons.items():
        sql.execute(SET_ASIDE, id=event_id, reason=reason)
    is_full = len(sizes) == limit or len(ids) < len(sizes)
    if not is_full:  # Or else the next batch needs it again.
        release_memory(total_bytes)
    return Batch(len(ids) - len(reasons), len(reasons), is_full, ids[-1])


def _apply(events: Sequence[Logged], is_replay: bool) -> dict[int, str]:
    """Write what can be written, and return why each of the other events cannot be."""

    def write(some: Sequence[Logged]) -> None:
        facts = Facts()
        senders = Senders(facts)
        for event in some:
            said = PARSERS[event.format](event.body, event.digest, event.received_at)
            senders.note(event.digest, Author(event.sender, event.reporter), said)
            facts.absorb(said)
        write_facts(facts, min(event.received_at for event in some), is_replay, senders)

    return {event.id: _reason(event, error) for event, error in isolate(events, write)}


def _reason(event: Logged, error: Exception) -> str:
    about = {"event_id": event.id, "run_id": event.run_id}
    if isinstance(error, BadEvent):
        logger.warning("Event %s was set aside.", event.id, extra=about)
        return str(error)
    logger.error("Event %s was set aside.", event.id, exc_info=error, extra=about)
    return f"{type(error).__name__}: {error}"[:500]
