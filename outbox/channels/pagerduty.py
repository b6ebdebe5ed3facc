"""PagerDuty's Events API, version 2."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import msgspec

from accounts.encryption import unseal
from outbox.channels.failures import NotDelivered
from outbox.channels.posting import post
from outbox.models import Message, Site
from outbox.notices import clipped, safe_links

EVENTS_URL = "https://events.pagerduty.com/v2/enqueue"
KEY_LENGTH = 32
SHORTEST_WAIT = timedelta(seconds=30)


def send(message: Message, site: Site) -> None:
    notice = message.notice
    action = "trigger" if notice.step == "inform" else notice.step
    event: dict[str, Any] = {
        "routing_key": unseal(message.channel.sealed_secret),
        "event_action": action,
        "dedup_key": str(message.thread),
    }
    if action == "trigger":
        details = [("Detail", notice.text), *notice.facts]
        event["payload"] = {
            "summary": clipped(notice.title, 1_024),
            "source": "Headwater",
            "severity": "critical" if notice.is_page else "info",
            "custom_details": {label: clipped(value, 2_000) for label, value in details if value},
        }
        links = safe_links([*notice.links, *notice.items])
        event["links"] = [{"href": url, "text": label} for label, url in links]
    try:
        post(message.channel, msgspec.json.encode(event))
    except NotDelivered as failure:
        raise replace(failure, retry_after=max(failure.retry_after, SHORTEST_WAIT)) from None
