"""The band in which a load's rows, or a business metric, is expected.

Several forecasts each give a range, and a value is at fault only outside all of them. Sizes are
compared as logarithms of ratios, and every statistic is a median, so faults do not move it.
"""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from incidents.detection.series import (
    DAY,
    WEEK,
    Band,
    Indexes,
    Vector,
    cycles_before,
    pick,
    preceding,
    quantile,
    seconds,
    usual_gap,
)

HISTORY = 900  # Five weeks of hourly loads, or over two years of daily ones.
FEWEST = 7
FEWEST_ROWS = 4  # Where fewer are usual, a load may well have none.
ERRORS_KEPT = 28
LEVEL_KEPT = 21
LOOKS_BACK = 12  # Loads before the first to judge, for the start of a fault that still lasts.
# The smallest changes worth telling: a quarter down, or three quarters up.
SMALLEST_DROP, SMALLEST_RISE = 0.29, 0.56
STEADY = 0.055  # Up to this usual error, a fault can be told from the start of a new level.
QUIET_DATES = (1224, 1225, 1226, 1231, 101)


def is_anomalous(times: Sequence[datetime], counts: Sequence[int]) -> bool:
    """Whether the last load is outside the band that the loads before it give."""
    values = np.array(counts[-HISTORY:], dtype=np.float64)
    band = expected_band(seconds(times[-HISTORY:]), values, first=len(values) - 1)
    return bool(band.breached_by(values[-1:])[0])


def expected_band(
    times: Vector, values: Vector, first: int, width: float = 1.0, is_count: bool = True
) -> Band:
    """For the points from `first` on. A NaN among the values is not learned from."""
    if len(times) <= FEWEST or times[-1] - times[0] < DAY:
        return Band.unknown(len(times) - first)
    if np.fmin.reduce(values) < 0:  # Ratios need a scale that stays above zero.
        known = values[: max(first, FEWEST)]
        lift = np.fmax.reduce(known) - 2 * np.fmin.reduce(known)
        lifted = expected_band(times, np.maximum(values + lift, lift / 1e6), first, width, False)
        return Band(lifted.expected - lift, lifted.low - lift, lifted.high - lift)
    with np.errstate(all="ignore"):
        model = _Model(times, values, max(first - LOOKS_BACK, 0), width, is_count)
        return model.band().at(slice(first - model.points[0], None))


class _Model:
    def __init__(
        self, times: Vector, values: Vector, first: int, width: float, is_count: bool
    ) -> None:
        self.times, self.values, self.width, self.is_count = times, values, width, is_count
        self.sizes = np.where(values > 0, values, np.nan)  # Empty loads have a rule of their own.
        self.gap = usual_gap(times)
        self.is_daily = self.gap > 0.75 * DAY
        self.points = np.arange(first, len(times))
        # Judging a point takes the errors before it, and those take the level before them.
        self.reach = np.arange(max(first - ERRORS_KEPT - LEVEL_KEPT, 0), len(times))
        self.weekly, self.forecasts = self._forecast()

    def _earlier(self, points: Indexes, cycle: float, count: int) -> Indexes:
        lags = cycle * np.arange(1, count + 1)
        return cycles_before(self.times, points, lags, min(self.gap, DAY) / 2)

    def _spread(self, over_reach: Vector) -> Vector:
        """As long as the series, so that the same indexes serve."""
        whole = np.full((*over_reach.shape[:-1], len(self.times)), np.nan)
        whole[..., self.reach] = over_reach
        return whole

    def _forecast(self) -> tuple[Vector, Vector]:
        """The usual size at this time of the week; and the forecasts, their median first."""
        sizes, reach = self.sizes, self.reach
        weeks = self._earlier(reach, WEEK, 8 if self.is_daily else 5)
        daily = quantile(pick(sizes, preceding(reach, 7)))
        if not self.is_daily:
            daily = _or(quantile(pick(sizes, self._earlier(reach, DAY, 7))), daily)
        weekly = _or(quantile(pick(sizes, weeks)), daily)

        def at_recent_level(usual: Vector, count: int) -> Vector:
            ratios = self._spread(sizes[reach] / usual)
            return usual * quantile(pick(ratios, preceding(reach, count)))

        previous = np.append(np.nan, sizes[:-1])
        forecasts = [
            at_recent_level(weekly, LEVEL_KEPT),
            at_recent_level(daily, 2),
            previous[reach] * quantile(pick(sizes / previous, weeks), fewest=2),
            pick(sizes, weeks[:, 0]),
        ]
        others = [at_recent_level(weekly, 3), at_recent_level(weekly, 7)]
        agreed = quantile(np.array([*forecasts, *others]).T)
        return self._spread(weekly), self._spread(np.array([agreed, *forecasts]))

    def band(self) -> Band:
        points, before = self.points, preceding(self.points, ERRORS_KEPT)
        forecast = self.forecasts[:, points]
        misses = np.abs([np.log(self.sizes / self.forecasts), self.sizes - self.forecasts])
        relative, absolute = self.width * quantile(pick(misses, before), fewest=5)
        expected, noise = forecast[0], relative[0]
        chance = np.sqrt(forecast) * self.is_count * self.width  # Small counts vary by luck.

        smallest_drop = SMALLEST_DROP * self.width
        lows = np.minimum(
            forecast * np.exp(-np.maximum(2 * relative, smallest_drop)),
            forecast - np.maximum(absolute, 2 * chance),
        )
        highs = np.maximum(
            forecast * np.exp(np.maximum(4 * relative, 0.5 * self.width)),
            forecast + np.maximum(3 * absolute, 2 * chance),
        )
        # A forecast has no say if it has been poor, or if it rests on one point that was a fault.
        is_poor = relative > 2.2 * np.fmin.reduce(relative) + 0.01
        apart = np.abs(np.log(forecast[2:] / expected)) * [[2], [1], [1]]  # The first rests on two.
        is_apart = apart > np.clip(20 * noise, 0.15, 0.42)
        is_poor[2:] |= is_apart & (noise < STEADY)
        lows[is_poor] = highs[is_poor] = np.nan
        highs[2] = np.nan  # It is blind to the weekday, so it would excuse a doubled Sunday.
        low = np.fmin(
            np.fmin.reduce(lows),
            np.minimum(
                expected * np.exp(-np.maximum(3 * noise, smallest_drop)), expected - 2 * chance[0]
            ),
        )
        high = np.fmax(
            np.fmax.reduce(highs),
            np.maximum(
                expected * np.exp(np.maximum(4.5 * noise, SMALLEST_RISE * self.width)),
                expected + 4 * chance[0],
            ),
        )
        quiet = self._quiet_share()
        low = np.where(quiet < 1, low * quiet, np.fmax(low, self._sustained(noise, chance[0])))
        low, high = self._with_recoveries(low, high, noise)
        expected = expected.copy()
        self._hold_drops(expected, low, quiet, relative[1])
        self._hold_rises(expected, high, relative[1])
        low, high = self._while_young(low, high * self._catching_up())
        is_learning = np.isnan(noise) | (points < FEWEST) | (self._age < DAY)
        band = np.array([expected, self._with_empties(low), high])
        return Band(*np.where(is_learning, np.nan, band))

    @property
    def _age(self) -> Vector:
        age: Vector = self.times[self.points] - self.times[0]
        return age

    def _quiet_share(self) -> Vector:
        """Under 1 around the year's end, and where the same time last year was quiet."""
        days = (self.times[self.points] // DAY).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        dates = (months.astype(int) % 12 + 1) * 100 + (days - months).astype(int) + 1
        # Only what follows people's week takes their holidays: a full copy of a table does not.
        week = pick(self.weekly, preceding(self.points, 7 if self.is_daily else 24))
        varies = np.fmin.reduce(week, axis=1) < 0.9 * np.fmax.reduce(week, axis=1)
        share = np.where(varies & (dates[:, None] == QUIET_DATES).any(axis=1), 0.3, 1.0)
        if self._age[-1] > 364 * DAY and self.gap < 1.5 * DAY:
            lags = DAY * np.array([364.0, 365, 366, 371])  # By weekday, and by date.
            then = cycles_before(self.times, self.points, lags, min(self.gap, DAY) / 2).ravel()
            usual = quantile(pick(self.sizes, self._earlier(np.maximum(then, 0), WEEK, 5)))
            dip = np.fmin.reduce((pick(self.sizes, then) / usual).reshape(-1, 4), axis=1)
            share *= np.where(varies & (dip < 0.9), dip, 1.0)
        return share

    def _sustained(self, noise: Vector, chance: Vector) -> Vector:
        """A higher floor after two low points: three in a row say more than one does."""
        ratios = self.sizes / self.weekly
        earlier = pick(ratios, preceding(self.points, LEVEL_KEPT + 2))
        level = np.minimum(quantile(earlier[:, 2:5]), quantile(earlier[:, 2:]))
        limit = level * np.exp(-np.maximum(0.38 * self.width, 3 * noise))
        weekly = self.weekly[self.points]
        floor = np.minimum(limit * weekly, level * weekly - 2 * chance)
        return np.where(earlier[:, :2].max(axis=1) < limit, floor, np.nan)

    def _hold_drops(self, expected: Vector, low: Vector, quiet: Vector, noise: Vector) -> None:
        """Quick forecasts follow a drop down, so while it lasts the level before it is kept."""
        sizes, weekly = self.sizes[self.points], self.weekly[self.points]
        levels = np.minimum(self.forecasts[1, self.points] / weekly, 1)
        for start in np.flatnonzero(sizes < low).tolist():
            share = min(np.exp(-0.33 * self.width), np.exp(-7 * noise[start]))
            limit = min(levels[start] * share, 1.3 * sizes[start] / weekly[start])
            for at in range(start + 1, min(start + self._held_for + 1, len(sizes))):
                if quiet[at] < 1 or not sizes[at] < limit * weekly[at]:
                    break
                low[at] = max(low[at], limit * weekly[at])
                expected[at] = max(expected[at], levels[start] * weekly[at])

    def _hold_rises(self, expected: Vector, high: Vector, noise: Vector) -> None:
        """The same for loads that stay doubled, where the series is steady enough to tell."""
        sizes, weekly = self.sizes[self.points], self.weekly[self.points]
        levels = np.maximum(self.forecasts[1, self.points] / weekly, 1)
        for start in np.flatnonzero(sizes > high).tolist():
            limit = levels[start] * np.exp(max(SMALLEST_RISE * self.width, 12 * noise[start]))
            for at in range(start + 1, min(start + self._held_for + 1, len(sizes))):
                if not sizes[at] > limit * weekly[at]:
                    break
                high[at] = min(high[at], limit * weekly[at])
                expected[at] = min(expected[at], levels[start] * weekly[at])

    def _with_recoveries(self, low: Vector, high: Vector, noise: Vector) -> tuple[Vector, Vector]:
        """After a fault that lasted, a return to the usual for this time of week is no new one."""
        weekly = self.weekly[self.points]
        *recent, _, _, last_week = self.forecasts[:, self.points] / weekly
        is_settled = (noise < STEADY) & (np.abs(np.log(last_week)) < 0.15)
        return (
            np.where(is_settled & (np.fmax(*recent) > 1.7), np.minimum(low, 0.8 * weekly), low),
            np.where(is_settled & (np.fmin(*recent) < 0.75), np.maximum(high, 1.2 * weekly), high),
        )

    @property
    def _held_for(self) -> int:
        """A week of loads. After that, a new level is the usual one."""
        return int(max(WEEK / self.gap, 3))

    def _catching_up(self) -> Vector:
        """A load after missed ones may bring their rows too."""
        if not self.is_count:
            return np.ones(len(self.points))
        waits = np.diff(self.times, prepend=self.times[0])
        usual = np.fmax(quantile(pick(waits, self._earlier(self.points, WEEK, 3))), self.gap)
        return np.maximum(np.round(waits[self.points] / usual), 1)

    def _while_young(self, low: Vector, high: Vector) -> tuple[Vector, Vector]:
        """Until a whole week has been seen, only what is far outside all of it counts."""
        is_young = self._age < WEEK
        if not is_young.any():
            return low, high
        seen = pick(self.sizes, preceding(self.points, 100))
        return (
            np.where(is_young, np.minimum(low, 0.6 * quantile(seen, 0.1)), low),
            np.where(is_young, np.maximum(high, 1.7 * quantile(seen, 0.9)), high),
        )

    def _with_empties(self, low: Vector) -> Vector:
        """An empty load is a fault where rows are usual, however wide the band; and only there."""
        values = self.values[self.points]
        low = np.maximum(low, 0)
        if not (values == 0).any():
            return low
        # Empty loads in a row count from before the first, so that they never become the usual.
        places = np.arange(len(self.values))
        last_with_rows = np.maximum.accumulate(np.where(self.values > 0, places, 0))[self.points]
        recent = pick(self.values, preceding(last_with_rows + 1, 50))
        slots = self._earlier(self.points, WEEK if self.is_daily else DAY, 7)
        weeks = self._earlier(self.points, WEEK, 5)
        same_time, same_day = (
            pick(self.values, np.where(each > last_with_rows[:, None], -1, each))
            for each in (slots, weeks)
        )
        usual = np.fmin(_or(quantile(same_time), quantile(recent)), quantile(same_day, fewest=2))
        is_fault = (quantile(recent, 0.0) > 0) & (usual >= FEWEST_ROWS * self.is_count)
        is_rare = (quantile(recent, 0.15) > 0) | (quantile(same_time, 0.2, fewest=3) > 0)
        is_fault |= is_rare & (usual > 6 * self.is_count)
        floor = np.where(is_fault, np.fmax(low, np.minimum(usual / 10, 1)), 0)
        return np.where(values == 0, floor, low)


def _or(preferred: Vector, otherwise: Vector) -> Vector:
    return np.where(np.isnan(preferred), otherwise, preferred)
