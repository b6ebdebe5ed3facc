from datetime import datetime
from typing import NamedTuple

from catalog.models import Health


class Signal(NamedTuple):
    health: str
    reason: str = ""
    valid_until: datetime | None = None


NOT_MONITORED = Signal(Health.UNMONITORED)


def soonest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)
