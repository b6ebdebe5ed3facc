"""How long a run may go without a word before it counts as lost."""

from collections.abc import Sequence
from datetime import timedelta

FEWEST_TO_LEARN_FROM = 3
UNTIL_LEARNED = timedelta(hours=24)
SHORTEST = timedelta(minutes=15)


def lost_after(usual: Sequence[timedelta]) -> timedelta:
    """`usual` holds a job's recent durations or, for a stream, the gaps between its heartbeats."""
    if len(usual) < FEWEST_TO_LEARN_FROM:
        return UNTIL_LEARNED
    near_longest = sorted(usual)[int(len(usual) * 0.95)]
    return max(3 * near_longest, SHORTEST)
