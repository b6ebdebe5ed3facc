"""One message each morning, for people who chose it, about the datasets that they follow."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Q

from accounts.models import User
from catalog.lineage.walking import walk
from catalog.wording import counted
from incidents.alerts import wording
from incidents.alerts.audience import inbox_of, reachable_people
from incidents.models import Digest, Incident, IncidentState
from outbox.delivery import add_to_outbox
from outbox.models import Site

MORNING = time(8)
DAY = timedelta(days=1)
SENT_AT_ONCE = 50


def next_morning(now: datetime) -> datetime:
    local = now.astimezone(ZoneInfo(Site.load().zone))
    today = datetime.combine(local.date(), MORNING, local.tzinfo)
    return today if today > local else today + DAY


def send_digests(now: datetime) -> int:
    """A day with nothing to tell gets no message."""
    sent = 0
    for digest in Digest.objects.filter(due_at__lte=now)[:SENT_AT_ONCE]:
        person = reachable_people().filter(id=digest.person_id).first()
        if person and (incidents := _incidents_of(person, since=digest.due_at - DAY)):
            still_open = sum(incident.is_open for incident in incidents)
            title = (
                f"Your daily digest: {counted(still_open, 'open incident')}, "
                f"{len(incidents) - still_open:,} recovered"
            )
            add_to_outbox(
                inbox_of(person), wording.summary("digest", title, incidents, Site.load()), now
            )
            sent += 1
        digest.due_at = next_morning(now)
        digest.save()
    return sent


def _incidents_of(person: User, since: datetime) -> list[Incident]:
    followed = set(person.follows.values_list("dataset_id", flat=True))
    feeding = followed | walk(followed, "upstream").hops.keys()
    is_recent = Q(state=IncidentState.RESOLVED, resolved_at__gte=since)
    recent = Incident.objects.filter(Q(state=IncidentState.OPEN) | is_recent)
    is_feeding = Q(findings__dataset__id__any=feeding) | Q(root_dataset__id__any=feeding)
    reaching = recent.filter(is_feeding).distinct()
    return list(reaching.select_related("root_dataset").order_by("state", "severity", "opened_at"))
