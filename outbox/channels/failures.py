from dataclasses import dataclass
from datetime import timedelta

from outbox.addresses import is_link_local

TIMEOUT_SECONDS = 15


@dataclass
class NotDelivered(Exception):
    reason: str
    is_permanent: bool = False
    retry_after: timedelta = timedelta(0)
    status: int | None = None

    def __str__(self) -> str:
        return self.reason


def check_host(host: str) -> None:
    try:
        if is_link_local(host):
            raise NotDelivered("The address is link-local.", is_permanent=True)
    except (OSError, UnicodeError) as error:
        raise NotDelivered("The host's name does not resolve.") from error
