"""Local clocks. A "wall" time is a local date and time, counted in seconds as if it were UTC."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from incidents.detection.series import DAY, HOUR, MINUTE, Vector

# One zone for each of the common sets of dates on which clocks change.
CHANGING = ("Europe/Paris", "America/New_York", "Australia/Sydney", "Pacific/Auckland")


def offset_at(zone: str, at: float) -> float:
    offset = datetime.fromtimestamp(at, ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


@lru_cache(maxsize=1024)
def _changes(zone: str, first_day: int, last_day: int) -> tuple[list[float], Vector]:
    """The hours at which the offset changes, and the offsets before, between and after."""
    changes, offsets = [], [offset_at(zone, first_day * DAY)]
    for day in range(first_day, last_day):
        if (offset := offset_at(zone, (day + 1) * DAY)) != offsets[-1]:
            hours = (day * DAY + hour * HOUR for hour in range(25))
            changes.append(next(at for at in hours if offset_at(zone, at) == offset))
            offsets.append(offset)
    return changes, np.array(offsets)


def _around(zone: str, start: float, end: float) -> tuple[list[float], Vector]:
    # Whole blocks of days, so that most datasets share an entry of the cache.
    return _changes(zone, int(start // DAY) // 512 * 512, int(end // DAY) // 512 * 512 + 512)


def to_wall(zone: str, times: Vector) -> Vector:
    if zone == "UTC":
        return times
    changes, offsets = _around(zone, times[0], times[-1])
    wall: Vector = times + offsets[np.searchsorted(changes, times, side="right")]
    return wall


def from_wall(zone: str, wall: float) -> float:
    """Of a time that comes twice, the later."""
    before, after = (offset_at(zone, wall + shift) for shift in (-DAY, DAY))
    return wall - (after if offset_at(zone, wall - after) == after else before)


def rivals(start: float, end: float) -> list[str]:
    """UTC, and the zones that can be told from it in this time."""
    changing = (z for z in CHANGING if any(start < at < end for at in _around(z, start, end)[0]))
    return ["UTC", *changing]


def roughly(length: float) -> str:
    for unit, size in (("days", DAY), ("h", HOUR), ("min", MINUTE)):
        if length >= (1 if unit == "min" else 2) * size * 0.97:
            return f"{round(length / size)} {unit}"
    return f"{max(round(length), 1)} s"
