"""Sets of time, as sorted lists of (start, end) that do not touch."""

from collections.abc import Iterable
from datetime import datetime, timedelta

Interval = tuple[datetime, datetime]


def union(*sets: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(each for intervals in sets for each in intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        elif start < end:
            merged.append((start, end))
    return merged


def within(intervals: Iterable[Interval], start: datetime, end: datetime) -> list[Interval]:
    return union((max(a, start), min(b, end)) for a, b in intervals if a < end and b > start)


def without(intervals: Iterable[Interval], *others: Iterable[Interval]) -> list[Interval]:
    holes, left = union(*others), []
    for start, end in intervals:
        for hole_start, hole_end in holes:
            if hole_start < end and hole_end > start:
                left.append((start, hole_start))
                start = hole_end
        left.append((start, end))
    return [(start, end) for start, end in left if start < end]


def length(intervals: Iterable[Interval]) -> timedelta:
    return sum((end - start for start, end in intervals), timedelta(0))
