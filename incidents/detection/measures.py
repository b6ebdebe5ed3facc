"""Bands for what a job's runs measure: duration, lag, rejected rows and success."""

import numpy as np

from incidents.detection.series import (
    DAY,
    WEEK,
    Band,
    Vector,
    cycles_before,
    pick,
    preceding,
    quantile,
    usual_gap,
)

HISTORY = 400
KEPT = 60
FEWEST = 8
LEAST_SLOWER = 180.0  # Seconds. No one needs to hear that ten seconds became forty.
SLOW_HELD_FOR = 24  # Runs. After that, the longer time is the usual one.
RATE_OVER = 20  # Runs.


def duration_band(times: Vector, durations: Vector, first: int, width: float = 1.0) -> Band:
    band = ceiling(times, durations, first, width, LEAST_SLOWER, SLOW_HELD_FOR)
    earlier = pick(durations, preceding(np.arange(first, len(times)), KEPT))
    quick = np.fmin(quantile(earlier, 0.15), _at_this_time(times, durations, first, np.fmin))
    low = np.minimum(band.expected / 3**width, quick / 2)
    return Band(band.expected, np.where(band.expected < LEAST_SLOWER, 0, low), band.high)


def ceiling(
    times: Vector, values: Vector, first: int, width: float, least: float, held_for: int = 10**9
) -> Band:
    """For what is bad only when high: well past p95, twice p50, and `least` more than p50."""
    earlier = pick(values, preceding(np.arange(first, len(times)), KEPT))
    p50, p75, p95 = (quantile(earlier, share, FEWEST) for share in (0.5, 0.75, 0.95))
    tail = np.minimum(p95 - p50, 4 * (p75 - p50))  # Past faults must not stretch it.
    high = p50 + np.maximum(np.maximum(3 * tail, p50), least) * width
    # The nightly run of an hourly job, or Sunday's full refresh, is long every time.
    high = np.maximum(high, np.nan_to_num(1.5 * _at_this_time(times, values, first, np.fmax)))

    judged, held = values[first:], 0
    for at in range(1, len(judged)):
        held = held + 1 if judged[at - 1] > high[at - 1] else 0
        if 0 < held < held_for:  # While it lasts, what came before it stays the measure.
            p50[at], high[at] = p50[at - 1], high[at - 1]
    return Band(p50, np.where(np.isnan(p50), np.nan, 0), high)


def _at_this_time(times: Vector, values: Vector, first: int, choose: np.ufunc) -> Vector:
    """The usual value at this time of day, or of the week."""
    points = np.arange(first, len(times))
    if len(times) < FEWEST or times[-1] - times[0] < 2 * DAY:
        return np.full(len(points), np.nan)
    within = min(usual_gap(times), DAY) / 2
    daily, weekly = (
        quantile(
            pick(values, cycles_before(times, points, cycle * np.arange(1, 6), within)), 0.5, 2
        )
        for cycle in (DAY, WEEK)
    )
    found: Vector = choose(daily, weekly)
    return found


def success_rates(succeeded: Vector, first: int, width: float = 1.0) -> tuple[Vector, Band]:
    """The percentage of the last runs that succeeded, and how low chance alone could take it."""
    points = np.arange(first, len(succeeded))
    total = np.append(0, np.cumsum(succeeded))
    start = np.maximum(points + 1 - RATE_OVER, 0)
    rates = (total[points + 1] - total[start]) / (points + 1 - start)
    oldest = np.maximum(start - 200, 0)
    usual = (total[start] - total[oldest]) / np.maximum(start - oldest, 1)
    chance = np.sqrt(usual * (1 - usual) * (1 / RATE_OVER + 1 / np.maximum(start - oldest, 1)))
    low = usual - np.maximum(3.5 * chance, 0.17) * width
    # One unbroken run of failures is a finding already; this is for a job that fails on and off.
    breaks = np.append(0, np.cumsum(np.diff(succeeded, prepend=1) < 0))
    low = np.where(breaks[points + 1] - breaks[start] >= 3, low, np.minimum(low, rates))
    band = np.array([usual, np.maximum(low, 0), np.ones(len(points))]) * 100
    rates = np.where(points + 1 >= RATE_OVER // 2, rates * 100, np.nan)
    return rates, Band(*np.where(start >= RATE_OVER, band, np.nan))
