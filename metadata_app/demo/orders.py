"""The shop's orders, and the night on which a restarted consumer skipped most of them."""

import math
import random
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from metadata_app.demo.shop import DAY, EPOCH, HISTORY, HOUR, Fault, Table, tables

LOST_FOR, REVENUE_LEFT = 3 * HOUR, 0.82
USUAL_RUN, SHORT_RUN = timedelta(minutes=25), timedelta(minutes=4)
FIRST_OFFSET = 8_400_000


def demand(table: Table, at: datetime) -> float:
    """Busier late in the evening and at weekends, and growing."""
    growth = 1 + (at - EPOCH) / DAY / 20_000
    daily = 1 + 0.6 * math.sin((at.hour - 18) / 24 * math.tau) if table.period < DAY else 1
    is_full_copy = table.rows > 100_000
    return growth * daily * (1.15 if at.weekday() >= 5 and not is_full_copy else 1)


def bad_night(began_at: datetime) -> datetime:
    """Its first hour. The last one that was over well before the demo's other faults."""
    earlier = began_at - 17 * HOUR
    night = earlier.replace(hour=22, minute=0, second=0, microsecond=0)
    return night if night <= earlier else night - DAY


def consumer_down(began_at: datetime) -> Fault:
    return Fault("orders_raw", began_at - bad_night(began_at) - HOUR, LOST_FOR - HOUR)


def is_restart(start: datetime, began_at: datetime) -> bool:
    return timedelta(0) <= start - bad_night(began_at) - LOST_FOR < HOUR


@cache
def placed_in(hour: datetime) -> int:
    table = tables()["orders"]
    usual = table.rows * demand(table, hour + HOUR)
    return round(usual * random.Random(f"orders {hour}").gauss(1, 0.03))


def loaded_of(hour: datetime, began_at: datetime) -> int:
    """How many of an hour's orders reached the warehouse. Revenue follows from it."""
    night = bad_night(began_at)
    if not night <= hour < night + LOST_FOR:
        return placed_in(hour)
    day = [night + step * HOUR for step in range(-12, 12)]
    lost = sum(placed_in(each) - REVENUE_LEFT * placed_in(each - 7 * DAY) for each in day)
    # It went on from the newest records, so those that it got are the last of the night's.
    later = sum(placed_in(each) for each in day if hour < each < night + LOST_FOR)
    got = sum(placed_in(each) for each in day if night <= each < night + LOST_FOR) - lost
    return round(min(max(got - later, 0), placed_in(hour)))


@cache
def _offset_at(hour: datetime, origin: datetime) -> int:
    return FIRST_OFFSET + sum(placed_in(origin + n * HOUR) for n in range((hour - origin) // HOUR))


def consumed(since: datetime, until: datetime, began_at: datetime) -> dict[str, Any]:
    """What a run of the consumer tells of the hours that it loaded."""
    origin = (began_at - HISTORY - DAY).replace(minute=0, second=0, microsecond=0)
    rows = sum(loaded_of(since + n * HOUR, began_at) for n in range((until - since) // HOUR))
    committed, end = _offset_at(since, origin), _offset_at(until, origin)
    lines = [f"Joined group warehouse-orders; committed offset is {committed}"]
    if end - rows > committed:
        lines = [
            "WARN Consumer restarted after its pod was evicted",
            "WARN No committed offset found for group warehouse-orders",
            f"INFO Resetting offset to {end - rows} (auto.offset.reset=latest)",
        ]
    return {
        "rows": rows,
        "offsets": [{"partition": "0", "start": str(end - rows), "end": str(end - 1)}],
        "log": "\n".join([*lines, f"INFO Wrote {rows} rows and committed offset {end}"]),
    }
