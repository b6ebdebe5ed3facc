"""Samples a page or call."""

import time
from itertools import islice
from math import ceil
from statistics import median
from typing import NamedTuple

SAMPLES, FAR_OVER_MS = 20, 1_000


class Timing(NamedTuple):
    p95: float
    median: float


def milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def sample(asks):
    """A timing, or why there is none. Each of `asks` sends one request; the first warms up."""
    times = []
    for ask in islice(asks, SAMPLES + 1):
        began = time.perf_counter()
        response = ask()
        times.append((time.perf_counter() - began) * 1000)
        if not response.is_success:
            return f"answers {response.status_code}"
        if len(times) > 1 and times[0] > FAR_OVER_MS:  # Not worth twenty waits.
            break
    if not times:
        return "not asked"
    times = sorted(times[1:] or times)
    return Timing(times[ceil(len(times) * 0.95) - 1], median(times))
