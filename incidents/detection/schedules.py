"""Learns when a dataset's loads come, and so when the next one is late.

Three shapes are tried in turn: slots (hourly, weekdays at 06:00, the 1st of the month), loads that
never pause for long in their active hours, and for all else a loose bound on the wait.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Protocol

import numpy as np

from incidents.detection import clocks
from incidents.detection.series import DAY, HOUR, MINUTE, WEEK, Period, Vector, inside, middle
from incidents.detection.slots import Slots, fit_slots

HISTORY = 900
FEWEST = 6
SHORTEST_HISTORY = 2 * DAY
CONTINUOUS_UNDER = 12 * MINUTE
SHORTEST_WAIT = 15 * MINUTE


@dataclass(frozen=True, slots=True)
class Hints:
    """What people have taught, and what Headwater could not see."""

    width: float = 1.0
    blind: Sequence[Period] = ()
    is_holiday: Callable[[date], bool] | None = None
    zone: str = ""


class Schedule(Protocol):
    @property
    def cadence(self) -> float: ...

    def deadline(self, loaded_at: float) -> float:
        """After which the load that follows one at this time is late."""

    def in_words(self) -> str: ...


def learn(arrivals: Vector, hints: Hints) -> Schedule | None:
    """None while there is too little history."""
    if len(arrivals) < FEWEST or arrivals[-1] - arrivals[0] < SHORTEST_HISTORY:
        return None
    # One load that two tools report, or that writes in several parts, is one arrival.
    gaps = np.diff(arrivals[-HISTORY:])
    typical = float(np.sort(gaps[-60:])[int(len(gaps[-60:]) * 0.85)])
    if typical < CONTINUOUS_UNDER:
        return _continuous(arrivals, hints)
    is_last = np.append(np.diff(arrivals) > min(typical / 20, 30 * MINUTE), True)
    arrivals = arrivals[is_last][-HISTORY:]
    if len(arrivals) < FEWEST:
        return None
    return _on_slots(arrivals, hints) or _several_a_day(arrivals, hints) or _loose(arrivals, hints)


@dataclass(frozen=True, slots=True)
class Timed:
    """Slots by each clock that fits. Until a change of clocks tells which, the latest counts."""

    fits: list[Slots]

    @property
    def cadence(self) -> float:
        return self.fits[0].cadence

    def deadline(self, loaded_at: float) -> float:
        return max(fit.deadline(loaded_at) for fit in self.fits)

    def in_words(self) -> str:
        return f"Usually lands {self.fits[0].in_words()}"


def _on_slots(arrivals: Vector, hints: Hints) -> Timed | None:
    gap = middle(np.diff(arrivals[-40:]))
    # An hour's change is within what a weekly load is allowed anyway.
    since = max(arrivals[-min(len(arrivals), 45)] - WEEK, arrivals[-1] - 70 * DAY)
    since = min(since, arrivals[-1] - 3 * WEEK)
    zones = clocks.rivals(since, arrivals[-1] + 4 * DAY) if gap < 5 * DAY else ["UTC"]
    fits = [
        fit
        for zone in ([hints.zone] if hints.zone else zones)
        if (fit := fit_slots(arrivals, gap, zone, hints.width, hints.blind, hints.is_holiday))
    ]
    if not fits:
        return None
    if hints.zone:
        return Timed([replace(fits[0], is_zone_known=True)])
    best = min(fit.misfit for fit in fits)
    return Timed([fit for fit in fits if fit.misfit <= best + 2.5])


@dataclass(frozen=True, slots=True)
class SeveralADay:
    """Uneven times of day, such as 06:00 and 14:30: a daily schedule for each."""

    parts: list[Timed]

    @property
    def cadence(self) -> float:
        return DAY / len(self.parts)

    def deadline(self, loaded_at: float) -> float:
        deadlines = (
            # A load at another of the times does not stand for this one, unless that is past.
            max(fit.deadline(loaded_at, early=HOUR / 2) for fit in part.fits)
            for part in self.parts
        )
        return min(deadlines)

    def in_words(self) -> str:
        times = ", ".join(part.fits[0].usual_time() for part in self.parts[:-1])
        return f"Usually lands by {times} and {self.parts[-1].fits[0].in_words()[3:]}"


def _several_a_day(arrivals: Vector, hints: Hints) -> SeveralADay | None:
    recent = arrivals[arrivals > arrivals[-1] - 5 * WEEK]
    days = len(np.unique(recent // DAY))
    order = np.argsort(recent % DAY)
    of_day = (recent % DAY)[order]
    breaks = np.flatnonzero(np.diff(of_day, append=of_day[0] + DAY) > 25 * MINUTE) + 1
    if days < FEWEST or len(breaks) < 2:
        return None
    groups = np.split(np.roll(order, -breaks[0]), breaks[1:] - breaks[0])
    usual = [np.sort(recent[group]) for group in groups if len(group) >= max(0.6 * days, FEWEST)]
    if not 2 <= len(usual) <= 8 or sum(map(len, usual)) < 0.85 * len(recent):
        return None
    parts = [_on_slots(times, hints) for times in sorted(usual, key=lambda t: t[-1] % DAY)]
    daily = [part for part in parts if part and part.fits[0].step == DAY]
    return SeveralADay(daily) if len(daily) == len(parts) else None


@dataclass(frozen=True, slots=True)
class Continuous:
    cadence: float
    allowance: float
    is_active: list[bool]  # For each hour of the week.

    def deadline(self, loaded_at: float) -> float:
        due_at = loaded_at + self.allowance
        hour = int(due_at // HOUR)

        def is_active(*hours: int) -> bool:
            return all(self.is_active[each % 168] for each in hours)

        # The hours on either side must be active too: it may stop mid-hour, or by a local clock.
        if is_active(*range(int(loaded_at // HOUR) - 1, hour + 3)):
            return due_at
        resumes = (h for h in range(hour + 1, hour + 169) if is_active(h - 1, h, h + 1, h + 2))
        return next(resumes, hour + 168) * HOUR + HOUR + self.allowance

    def in_words(self) -> str:
        hours = "" if all(self.is_active) else " in its active hours"
        return f"Usually lands every {clocks.roughly(self.cadence)}{hours}"


def _continuous(arrivals: Vector, hints: Hints) -> Continuous:
    last = int(arrivals[-1] // HOUR)
    hours = np.arange(max(int(arrivals[0] // HOUR), last - 3 * 168), last + 1)
    hours = hours[~inside(hours * HOUR + HOUR / 2, hints.blind)]
    had_load = np.isin(hours, arrivals // HOUR)

    def share(cycle: int) -> tuple[Vector, Vector]:
        seen = np.bincount(hours % cycle, minlength=cycle)
        filled = np.bincount(hours % cycle, had_load, minlength=cycle)
        return np.resize(filled / np.maximum(seen, 1), 168), np.resize(seen * 1.0, 168)

    (weekly, seen), (daily, _) = share(168), share(24)
    is_active = np.where(seen > 0, weekly > 0.6, daily > 0.6)
    gaps = np.sort(np.diff(arrivals[-HISTORY:]))
    gaps = gaps[gaps < HOUR] if gaps[0] < HOUR else gaps
    allowance = max(3 * float(gaps[int(len(gaps) * 0.95)]), SHORTEST_WAIT) * hints.width
    return Continuous(middle(gaps), allowance, is_active.tolist())


@dataclass(frozen=True, slots=True)
class Loose:
    cadence: float
    allowance: float

    def deadline(self, loaded_at: float) -> float:
        return loaded_at + self.allowance

    def in_words(self) -> str:
        usual, longest = clocks.roughly(self.cadence), clocks.roughly(self.allowance)
        return f"Lands about every {usual} at no fixed time, and is late after {longest}"


def _loose(arrivals: Vector, hints: Hints) -> Loose | None:
    is_seen = np.ones(len(arrivals) - 1, dtype=np.bool_)
    for start, end in hints.blind:
        is_seen &= (arrivals[1:] < start) | (arrivals[:-1] > end)
    gaps = np.sort(np.diff(arrivals)[is_seen])
    if len(gaps) < FEWEST - 1:
        return None
    usual, long = middle(gaps), float(gaps[int(len(gaps) * 0.9)])
    # A pause that comes back each week is usual; one long wait was a fault, and teaches nothing.
    weeks = (arrivals[-1] - arrivals[0]) / WEEK
    recurring = float(gaps[-int(np.clip(weeks / 2, 1 + (weeks > 2), 1 + len(gaps) // 10))])
    allowance = max(usual + 4 * (long - usual), 1.5 * usual, 1.5 * recurring)
    return Loose(usual, usual + (allowance - usual) * hints.width)
