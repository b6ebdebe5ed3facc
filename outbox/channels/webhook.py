"""Standard Webhooks."""

import base64
import hmac
from dataclasses import replace

import msgspec
from django.utils import timezone

from accounts.encryption import unseal
from outbox.channels.failures import NotDelivered
from outbox.channels.posting import post
from outbox.models import Message, Site

GONE = 410


def signing_keys(secrets: str) -> list[bytes]:
    """Raises ValueError unless each is `whsec_` and the base64 of 24 to 64 bytes."""
    keys = [base64.b64decode(s.removeprefix("whsec_"), validate=True) for s in secrets.split()]
    if not all(24 <= len(key) <= 64 for key in keys):
        raise ValueError("wrong length")
    return keys


def send(message: Message, site: Site) -> None:
    notice = message.notice
    data = {"title": notice.title, "thread": message.thread, "is_page": notice.is_page}
    body = msgspec.json.encode(
        {"type": notice.type, "timestamp": message.created_at, "data": data | notice.data}
    )
    message_id, timestamp = str(message.public_id), str(int(timezone.now().timestamp()))
    headers = {"webhook-id": message_id, "webhook-timestamp": timestamp}
    signed = f"{message_id}.{timestamp}.".encode() + body
    if keys := signing_keys(unseal(message.channel.sealed_secret)):
        signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in keys)
        headers["webhook-signature"] = " ".join(f"v1,{each.decode()}" for each in signatures)
    try:
        post(message.channel, body, headers)
    except NotDelivered as failure:
        # A receiver under repair may answer anything, and only 410 means that it is gone.
        is_permanent = failure.status == GONE if failure.status else failure.is_permanent
        raise replace(failure, is_permanent=is_permanent) from None
