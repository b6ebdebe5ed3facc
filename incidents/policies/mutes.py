"""How a mute of what lies downstream holds back alerts."""

from datetime import datetime, timedelta

from incidents.models import (
    Action,
    DownstreamMute,
    Entry,
    Incident,
    Mode,
    Occasion,
    Policy,
    Progress,
)
from incidents.policies.rules import Verb

# The longest that a new incident's alert waits for a policy that may mute it.
GRACE = timedelta(seconds=15)


def apply_mutes(incident: Incident, now: datetime) -> datetime | None:
    """Mutes an incident that is rooted downstream. Returns until when its heads-ups must wait."""
    holds = []
    for mute in DownstreamMute.objects.filter(ends_at__gt=now):
        if incident.root_dataset_id in mute.source_ids:
            holds.append(mute.ends_at)
        # Only once, so that a person can unmute it.
        elif incident.root_dataset_id in mute.below_ids and incident.id not in mute.incident_ids:
            mute.incident_ids.append(incident.id)
            mute.save(update_fields=["incident_ids"])
            incident.muted_until = max(mute.ends_at, incident.muted_until or now)
            text = f"Muted it, as it is downstream of: {mute.reason}"
            Entry.objects.create(
                incident=incident, happened_at=now, actor=mute.made_by, kind="muted", text=text
            )
    return max(holds, default=None)


def is_mute_coming(incident: Incident, now: datetime) -> bool:
    """Whether a policy that mutes has yet to act on what came with this incident, or before it."""
    if not timedelta(0) <= now - incident.detected_at < GRACE:
        return False
    muting = Policy.objects.filter(
        mode=Mode.LIVE, definition__orders__contains=[{"verb": Verb.MUTE}]
    )
    if not (triggers := list(muting.values_list("trigger", flat=True))):
        return False
    undecided = Occasion.objects.filter(
        due_at__isnull=False, policy=None, trigger__in=triggers, noted_at__lte=incident.detected_at
    )
    due = Action.objects.filter(due_at__isnull=False, verb=Verb.MUTE, state=Progress.DUE)
    return undecided.exists() or due.exists()
