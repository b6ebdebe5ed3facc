"""What people do to an incident. Pages and the API both come here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.ingest.waking import wake_worker
from catalog.wording import duration_in_words
from incidents.alerts.splitting import hand_down
from incidents.grouping.incidents import regroup
from incidents.grouping.summing import sum_up
from incidents.models import Entry, Finding, Incident, IncidentState, Verdict
from incidents.monitors.teaching import mark_normal

LONGEST_MUTE = timedelta(days=7)

Record = Callable[[str, str], None]


class CannotChange(Exception):
    pass


@contextmanager
def changing(incident: Incident, actor: Actor) -> Iterator[Record]:
    """Gives `record(kind, text)`, for the timeline. Saves the incident, and lets alerts follow."""
    with transaction.atomic():
        sql.take_lock(sql.Lock.JUDGING)
        incident.refresh_from_db()
        if incident.merged_into_id:
            raise CannotChange(f"It has been merged into incident {incident.merged_into_id}.")
        now = timezone.now()

        def record(kind: str, text: str) -> None:
            Entry.objects.create(
                incident=incident, happened_at=now, actor=actor.name, kind=kind, text=text
            )
            audit(actor, f"incident.{kind}", f"{incident.id}: {incident.title}", text=text)

        yield record
        incident.save()
        sum_up([incident.id], now)
        incident.refresh_from_db()
        transaction.on_commit(wake_worker)


def acknowledge(incident: Incident, actor: Actor) -> None:
    with changing(incident, actor) as record:
        _require_open(incident)
        if not incident.acknowledged_at:
            incident.acknowledged_at = timezone.now()
            incident.assignee = incident.assignee or actor.person()
            record("acknowledged", "Acknowledged.")


@transaction.atomic
def resolve(incident: Incident, actor: Actor, verdict: str, note: str = "") -> None:
    """Health stays as the evidence has it, unless the alarm was false."""
    with changing(incident, actor) as record:
        verb = "Resolved" if incident.is_open else "Recorded the cause"
        incident.verdict = verdict
        incident.closed_at = timezone.now() if incident.is_open else incident.closed_at
        record("resolved", f"{verb}: {Verdict(verdict).label.lower()}. {note}".strip())
    if verdict == Verdict.FALSE_ALARM:
        for finding in incident.findings.filter(dismissed_at=None):
            mark_normal(finding, actor)


def reopen(incident: Incident, actor: Actor) -> None:
    with changing(incident, actor) as record:
        if not (incident.closed_at and incident.findings.filter(ended_at=None).exists()):
            raise CannotChange("Only one that a person resolved, and that still stands, reopens.")
        incident.closed_at, incident.verdict, incident.state = None, "", IncidentState.OPEN
        record("reopened", "Reopened.")


def mute(incident: Incident, actor: Actor, duration: timedelta | None) -> None:
    """None ends the mute."""
    with changing(incident, actor) as record:
        if duration:
            _require_open(incident)
        incident.muted_until = timezone.now() + duration if duration else None
        record("muted", f"Muted for {duration_in_words(duration)}." if duration else "Unmuted.")


def comment(incident: Incident, actor: Actor, text: str) -> None:
    with changing(incident, actor) as record:
        record("commented", text)


def revise(incident: Incident, actor: Actor, values: dict[str, object], said: list[str]) -> None:
    with changing(incident, actor) as record:
        for name, value in values.items():
            setattr(incident, name, value)
        for sentence in said:
            record("revised", sentence)


def announce(incident: Incident, actor: Actor, note: str, expected_at: datetime | None) -> None:
    with changing(incident, actor) as record:
        _require_open(incident)
        incident.public_note, incident.expected_at = note, expected_at
        eta = f"Expected by {expected_at:%d %b, %H:%M %Z}." if expected_at else ""
        text = f"Told the status page: {note} {eta}" if note or eta else "Cleared the public note."
        record("announced", text.strip())


@transaction.atomic
def merge(incident: Incident, actor: Actor, other: Incident) -> Incident:
    """Make `other` an effect of this one's root. Returns the one that remains: the older."""
    with changing(incident, actor) as record:
        other.refresh_from_db()
        if other.id == incident.id or other.merged_into_id or not (other.root and incident.root):
            raise CannotChange("Give another incident that has findings of its own.")
        record("merged", f"Merged with incident {other.id}: {other.title}")
    other.findings.filter(cause=None).update(cause=incident.root, is_pinned=True)
    regroup([incident.id, other.id], timezone.now())
    return Incident.objects.get(findings=incident.root_id)


@transaction.atomic
def split(incident: Incident, actor: Actor, finding: Finding) -> Incident:
    """Give a finding, with all that it explains, an incident of its own. Returns that."""
    with changing(incident, actor) as record:
        finding.refresh_from_db()
        if finding.incident_id != incident.id or finding.id == incident.root_id:
            raise CannotChange("Give one of its findings, other than its root.")
        record("split", f"Split off: {finding.headline}")
    Finding.objects.filter(id=finding.id).update(cause=None, stalled_source=None, is_pinned=True)
    regroup([incident.id], timezone.now())
    part = Incident.objects.get(findings=finding.id)
    hand_down(incident, part, timezone.now())
    with changing(part, actor) as record:
        record("split", f"Split off from incident {incident.id}: {incident.title}")
    return part


def _require_open(incident: Incident) -> None:
    if not incident.is_open:
        raise CannotChange("It is no longer open.")
