"""Step 5: one message when an incident reaches someone, and one when it is over."""

from datetime import datetime, timedelta

from django.conf import settings

from accounts.actors import OPERATOR
from catalog.lineage.impact import reach
from catalog.models import Health
from headwater.home import SERVER_FILE
from incidents.models import Incident, IncidentState
from outbox.delivery import add_to_outbox
from outbox.models import Channel

# An import comes in several requests, and a fault in one may be mended in the next.
SETTLING_TIME = timedelta(seconds=2)


def tell(judged_until: datetime, now: datetime) -> int:
    """Returns the number of messages added to the outbox."""
    settled = Incident.objects.filter(changed_at__lte=judged_until - SETTLING_TIME)
    messages = 0
    if Channel.objects.filter(is_default=True).exists():
        for incident in settled.order_by("id"):
            messages += _tell_of(incident, now)
    settled.update(changed_at=None)
    return messages


def _tell_of(incident: Incident, now: datetime) -> int:
    is_open = incident.state == IncidentState.OPEN
    if is_open == bool(incident.alerted_at) or (is_open and incident.severity != Health.RED):
        return 0
    datasets = incident.findings.exclude(dataset=None).values_list("dataset_id", flat=True)
    affected = reach(set(datasets), "downstream", OPERATOR)
    if is_open and not (affected.reports or affected.registrations):
        return 0
    incident.alerted_at = now if is_open else None
    incident.save(update_fields=["alerted_at"])
    base_url = settings.PUBLIC_URL or settings.HOME.read(SERVER_FILE).get("url", "")
    data = {
        "id": incident.id,
        "title": incident.title,
        "owner": incident.root_dataset.owner if incident.root_dataset else "",
        "reports": [report.name for report in affected.reports],
        "consumers": sorted({each.consumer.name for each in affected.registrations}),
        "url": base_url + incident.get_absolute_url(),
    }
    kind = "incident.opened" if is_open else "incident.resolved"
    return add_to_outbox({"type": kind, "timestamp": now.isoformat(), "data": data}, now)
