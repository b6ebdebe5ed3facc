"""Finds the records that a consumer skipped between two of its runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

# Transaction markers take offsets too, and tools disagree on whether the end is included.
HARMLESS = 10

Ranges = Mapping[str, Sequence[int]]  # The first and last offset read, by partition.


class Gap(NamedTuple):
    partition: str
    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1


def skipped(earlier: Iterable[Ranges], read: Ranges) -> list[Gap]:
    """What lies between the furthest that earlier runs got, and where this one began."""
    reached: dict[str, int] = {}
    for ranges in earlier:
        for partition, (_, last) in ranges.items():
            reached[partition] = max(last, reached.get(partition, last))
    gaps = (Gap(p, reached[p] + 1, first - 1) for p, (first, _) in read.items() if p in reached)
    return sorted(gap for gap in gaps if gap.size > HARMLESS)


def still_unread(gaps: Iterable[Gap], read: Ranges) -> list[Gap]:
    left = []
    for gap in gaps:
        first, last = read.get(gap.partition, (gap.last + 1, gap.last + 1))
        left += [
            gap._replace(last=min(gap.last, first - 1)),
            gap._replace(first=max(gap.first, last + 1)),
        ]
    return [gap for gap in left if gap.size > HARMLESS]


def in_words(gaps: Sequence[Gap]) -> str:
    shown = (f"{gap.first:,} to {gap.last:,} of partition {gap.partition[:40]}" for gap in gaps[:4])
    return "; ".join(shown) + (f"; and {len(gaps) - 4:,} more ranges" if len(gaps) > 4 else "")
