"""Caps the alerts that a channel gets in a short time, and sums up the rest."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import F
from msgspec.structs import replace

from catalog.wording import counted
from incidents.alerts import wording
from incidents.models import Alert
from outbox.delivery import add_to_outbox
from outbox.models import Channel, Site

# Pages and other notices are counted apart, so that notices cannot crowd out a page.
MOST_AT_ONCE, AT_ONCE = 5, timedelta(minutes=10)
BETWEEN_SUMMARIES = timedelta(minutes=5)
STORM = "storm.summary"


def is_storming(channel: Channel, is_page: bool, now: datetime) -> bool:
    recent = channel.messages.filter(created_at__gt=now - AT_ONCE, is_page=is_page)
    openings = recent.filter(thread=F("public_id"), payload__type__startswith="incident.")
    return openings.count() >= MOST_AT_ONCE


def summarise_storms(now: datetime) -> int:
    held = defaultdict(list)
    for alert in Alert.objects.filter(thread=None).select_related("channel").order_by("id"):
        held[alert.channel, alert.is_page].append(alert)
    sent = 0
    for (channel, is_page), alerts in held.items():
        recent = channel.messages.filter(created_at__gt=now - BETWEEN_SUMMARIES, is_page=is_page)
        if recent.filter(payload__type=STORM).exists():
            continue
        incidents = list(dict.fromkeys(alert.incident for alert in alerts))  # Some may have merged.
        title = f"Many faults at once: {counted(len(incidents), 'more incident')}"
        notice = wording.summary(STORM, title, incidents, Site.load())
        message = add_to_outbox(channel, replace(notice, step="trigger", is_page=is_page), now)
        summarised = Alert.objects.filter(id__any=[alert.id for alert in alerts])
        summarised.update(thread=message.thread, is_summarised=True)
        sent += 1
    return sent
