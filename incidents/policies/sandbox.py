"""Runs the real steps on made-up events, in a transaction that is always rolled back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction

from catalog import sql
from catalog.history.recording import HEADWATER
from catalog.ingest.receiving import Accepted
from catalog.ingest.writing import write_facts
from catalog.models import Change
from catalog.parsing.digests import digest
from catalog.parsing.facts import Facts
from catalog.parsing.openlineage.events import parse
from incidents.judging import judge_changes
from incidents.monitors.unjudged import ToJudge


@contextmanager
def sandbox() -> Iterator[None]:
    """Real events wait meanwhile, so keep it short."""
    with transaction.atomic():
        sql.take_lock(sql.Lock.CATALOG)
        sql.take_lock(sql.Lock.JUDGING)
        yield
        transaction.set_rollback(True)


def play(events: Sequence[Accepted], now: datetime) -> list[ToJudge]:
    """Applies and judges them, inside a sandbox. Returns what they changed."""
    facts = Facts()
    for event in events:
        facts.absorb(parse(event.body, digest(event.body), now))
    Change.objects.all().delete()  # The real ones come back with the rollback.
    write_facts(facts, now, is_replay=False, cause=HEADWATER)
    rows = Change.objects.values_list("asset_id", "job_id", "since")
    changes = [ToJudge(asset, str(job) if job else None, since) for asset, job, since in rows]
    judge_changes(changes, now, now)
    return changes
