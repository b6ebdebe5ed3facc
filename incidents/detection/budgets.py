"""An objective's arithmetic, in exact fractions, so that rounding cannot turn a miss into a hit."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from zoneinfo import ZoneInfo

from incidents.detection.intervals import Interval

# The share of the whole budget spent in so long, from Google's SRE workbook.
BURNS = {
    "fast": (Fraction(2, 100), timedelta(hours=1)),
    "slow": (Fraction(10, 100), timedelta(days=3)),
}


def window_at(now: datetime, days: int | None, zone: ZoneInfo) -> Interval:
    """The last so many days, or else the calendar month. In UTC, where an hour is an hour."""
    if days:
        return now - timedelta(days=days), now
    first = now.astimezone(zone).date().replace(day=1)
    following = (first + timedelta(days=32)).replace(day=1)
    start, end = (datetime.combine(day, time(), zone).astimezone(UTC) for day in (first, following))
    return start, end


@dataclass(frozen=True)
class Budget:
    """In seconds or in runs. Unknown time and planned maintenance are neither good nor bad."""

    target_percent: Decimal
    good: int
    bad: int
    unknown: int = 0
    planned: int = 0
    to_come: int = 0

    @cached_property
    def attainment(self) -> Fraction | None:
        return Fraction(self.good, self.good + self.bad) if self.good + self.bad else None

    @property
    def is_met(self) -> bool | None:
        return None if self.attainment is None else self.attainment >= self._target

    @cached_property
    def allowed(self) -> Fraction:
        return (1 - self._target) * (self.good + self.bad + self.to_come)

    @cached_property
    def left(self) -> Fraction:
        """As a share of what is allowed; below zero once it is overspent."""
        return 1 - self.share_of(self.bad)

    def share_of(self, bad: int) -> Fraction:
        return bad / self.allowed if self.allowed else Fraction(2 if bad else 0)

    @cached_property
    def attained_percent(self) -> str:
        """Rounded down, to one decimal or to as many as the target has."""
        if self.attainment is None:
            return ""
        places = max(1, -int(self.target_percent.normalize().as_tuple().exponent))
        floored = Decimal(math.floor(self.attainment * 10 ** (2 + places))).scaleb(-places)
        return f"{floored.normalize() if self.bad == 0 else floored:f}%"

    @cached_property
    def left_percent(self) -> int:
        return max(math.floor(self.left * 100), 0)

    @cached_property
    def _target(self) -> Fraction:
        return Fraction(self.target_percent) / 100
