"""Looking back along a series. Each result for a point rests only on the points before it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Indexes = NDArray[np.intp]
Period = tuple[float, float]  # Times are seconds since 1970.

MINUTE, HOUR, DAY, WEEK = 60.0, 3_600.0, 86_400.0, 604_800.0


def quantile(rows: Vector, share: float = 0.5, fewest: int = 1) -> Vector:
    """Along the last axis, without the NaNs. Many times quicker than NumPy's `nanquantile`."""
    ordered = np.sort(rows.reshape(-1, rows.shape[-1]))
    known = rows.shape[-1] - np.isnan(ordered).sum(axis=1)
    place = np.maximum(known - 1, 0) * share
    each, below = np.arange(len(ordered)), place.astype(np.intp)
    low, high = ordered[each, below], ordered[each, np.ceil(place).astype(np.intp)]
    found: Vector = np.where(known >= fewest, low + (high - low) * (place - below), np.nan)
    return found.reshape(rows.shape[:-1])


def middle(values: Vector) -> float:
    """The median of at least one value."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def preceding(points: Indexes, count: int) -> Indexes:
    """For each point, the `count` before it; -1 where there is none."""
    found: Indexes = np.maximum(points[:, None] - np.arange(1, count + 1), -1)
    return found


def cycles_before(
    times: Vector, points: Indexes, lags: NDArray[np.floating], within: float
) -> Indexes:
    """For each point, the one nearest to each lag before it; -1 where none is `within` reach."""
    wanted = times[points, None] - lags
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, wanted)
    is_found = (np.abs(times[nearest] - wanted) <= within) & (nearest < points[:, None])
    return np.where(is_found, nearest, -1)


def pick(values: Vector, indexes: Indexes) -> Vector:
    """NaN for the index -1."""
    return np.where(indexes < 0, np.nan, values[..., indexes])


def usual_gap(times: Vector) -> float:
    return max(middle(np.diff(times[-200:])), 1.0)


def seconds(moments: Iterable[datetime]) -> Vector:
    return np.array([moment.timestamp() for moment in moments])


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def inside(times: Vector, periods: Iterable[Period]) -> NDArray[np.bool_]:
    found = np.zeros(times.shape, dtype=np.bool_)
    for start, end in periods:
        found |= (times >= start) & (times <= end)
    return found


@dataclass(frozen=True, slots=True)
class Band:
    """What was expected of each point: NaN where nothing was."""

    expected: Vector
    low: Vector
    high: Vector

    @classmethod
    def unknown(cls, size: int) -> "Band":
        return cls(*np.full((3, size), np.nan))

    def at(self, places: Indexes | slice) -> "Band":
        return Band(self.expected[places], self.low[places], self.high[places])

    def breached_by(self, values: Vector) -> NDArray[np.bool_]:
        return (values < self.low) | (values > self.high)
