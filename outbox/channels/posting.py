from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime

import httpx
from django.utils import timezone

from accounts.encryption import unseal
from outbox.channels.failures import TIMEOUT_SECONDS, NotDelivered, check_host
from outbox.models import Channel
from outbox.web import web_client

LONGEST_WAIT = timedelta(hours=1)


def post(channel: Channel, body: bytes, headers: Mapping[str, str] | None = None) -> None:
    """Redirects are not followed, and the answer's body is never read."""
    url = httpx.URL(unseal(channel.sealed_address))
    check_host(url.host)
    headers = {"Content-Type": "application/json", **(headers or {})}
    try:
        with web_client().stream(
            "POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS
        ) as answer:
            status = answer.status_code
    except (OSError, httpx.HTTPError) as error:
        # The error's own text may quote the address, which is a secret.
        raise NotDelivered(f"No answer ({type(error).__name__}).") from error
    if not answer.is_success:
        raise NotDelivered(
            f"It answered {status} {httpx.codes.get_reason_phrase(status)}".strip() + ".",
            is_permanent=status < 500 and status not in (408, 429),
            retry_after=min(_wait(answer.headers.get("Retry-After", "")), LONGEST_WAIT),
            status=status,
        )


def _wait(retry_after: str) -> timedelta:
    """The header holds seconds or a date."""
    with suppress(ValueError, TypeError, OverflowError):
        if retry_after.isdecimal():
            return timedelta(seconds=int(retry_after))
        return parsedate_to_datetime(retry_after) - timezone.now()
    return timedelta(0)
