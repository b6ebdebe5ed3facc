"""Sends one message as a Standard Webhook."""

import base64
import hmac
import json
from dataclasses import dataclass
from datetime import datetime, timedelta

import httpx

from outbox.addresses import is_link_local
from outbox.models import Message

TIMEOUT_SECONDS = 15


@dataclass
class NotDelivered(Exception):
    reason: str
    is_permanent: bool = False
    retry_after: timedelta = timedelta(0)


def signing_key(secret: str) -> bytes:
    """Raises ValueError for a secret that is not `whsec_` and the base64 of 24 to 64 bytes."""
    key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    if not 24 <= len(key) <= 64:
        raise ValueError("wrong length")
    return key


def send(message: Message, now: datetime) -> None:
    body = json.dumps(message.payload).encode()
    message_id, timestamp = str(message.public_id), str(int(now.timestamp()))
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
    }
    if secret := message.channel.secret:
        signed = f"{message_id}.{timestamp}.".encode() + body
        signature = hmac.digest(signing_key(secret), signed, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"

    url = httpx.URL(message.channel.webhook)
    try:
        if is_link_local(url.host):
            raise NotDelivered("The address is link-local.", is_permanent=True)
        with httpx.stream(
            "POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS
        ) as answer:
            status, wait = answer.status_code, answer.headers.get("Retry-After", "")
    except (OSError, httpx.HTTPError) as error:
        # The error's own text may quote the address, which is a secret.
        raise NotDelivered(f"No answer ({type(error).__name__}).") from error
    if not httpx.codes.is_success(status):
        retry_after = timedelta(seconds=min(int(wait), 3600) if wait.isdecimal() else 0)
        raise NotDelivered(f"It answered {status}.", status == httpx.codes.GONE, retry_after)
