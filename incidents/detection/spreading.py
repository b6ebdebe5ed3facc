"""How long bad or stale data stays in each dataset below a fault, once the fault has ended."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from incidents.detection.freshness import NEVER
from incidents.detection.intervals import Interval


class Load(NamedTuple):
    began_at: datetime  # It may have read its inputs at any time from here to its end.
    ended_at: datetime


def bad_data_in(loads: Sequence[Load], noticed: Interval) -> Interval:
    """A check sees what the load before it brought, both when it fails and when it passes again."""
    start, end = noticed
    spoiled = max((load.ended_at for load in loads if load.ended_at <= start), default=start)
    mended = max((load.ended_at for load in loads if start < load.ended_at <= end), default=end)
    return spoiled, mended


def spread(
    origin: int,
    at_fault: Interval,
    inputs: Mapping[int, Mapping[int, datetime]],
    loads: Mapping[int, Sequence[Load]],
    holds_up: bool,
) -> dict[int, Interval]:
    """When each dataset held the fault's effects. One without loads, such as a view, stores none.

    `inputs` gives what each dataset reads, and until when it did.
    With `holds_up`, one that missed a load of its own while it waited is affected too.
    """
    affected = {origin: at_fault}
    for dataset in _downward(origin, inputs):
        above = [
            (affected[each][0], min(affected[each][1], until))
            for each, until in inputs[dataset].items()
            if each in affected and affected[each][0] < until
        ]
        if not above:
            continue
        start, end = min(each[0] for each in above), max(each[1] for each in above)
        if not (own := loads.get(dataset)):
            affected[dataset] = (start, end)
            continue
        spoiled = [load.ended_at for load in own if load.began_at < end and load.ended_at >= start]
        if began := [*spoiled[:1], *(_missed(own, start, end) if holds_up else ())]:
            rebuilt = next((load.ended_at for load in own if load.began_at >= end), NEVER)
            affected[dataset] = (min(began), rebuilt)
    return affected


def _downward(origin: int, inputs: Mapping[int, Iterable[int]]) -> list[int]:
    """All below the origin, each after its inputs. A cycle is entered where the fault enters it."""
    readers = defaultdict(list)
    for dataset, sources in sorted(inputs.items()):
        for source in sources:
            readers[source].append(dataset)
    path, seen, finished = [origin], {origin}, []
    while path:
        if not readers[path[-1]]:
            finished.append(path.pop())
        elif (reader := readers[path[-1]].pop()) not in seen:
            seen.add(reader)
            path.append(reader)
    return finished[-2::-1]


def _missed(loads: Sequence[Load], start: datetime, end: datetime) -> list[datetime]:
    earlier = [load.ended_at for load in loads if load.ended_at < start]
    if len(earlier) < 2:
        return []
    gap = earlier[-1] - earlier[-2]
    expected_at = earlier[-1] + gap
    # Long before the fault, it would have been dormant.
    return [max(expected_at, start)] if start - gap <= expected_at < end else []
