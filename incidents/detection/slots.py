"""A timetable of evenly spaced slots, some of which stay empty: nights, weekends, holidays."""

import calendar
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from incidents.detection import clocks
from incidents.detection.series import (
    DAY,
    HOUR,
    MINUTE,
    WEEK,
    Period,
    Vector,
    inside,
    middle,
    moment,
)

MONTH = 30.436875 * DAY
STEPS = (*(n * MINUTE for n in (15, 20, 30)), *(n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)), DAY)
EARLY = 0.3  # The share of a step by which a load may come before its slot.
# By the length of a step, the least time that a load is allowed past its usual moment.
LEAST_ALLOWED = ((HOUR, DAY, WEEK, MONTH), (12 * MINUTE, 28 * MINUTE, 2 * HOUR, 5 * HOUR))
# Run times are skewed: one healthy load in a thousand is this many deviations after the median.
DEVIATIONS = 7.0
# The public holidays that most countries share. They count only for those who rest at weekends.
COMMON_HOLIDAYS = ((1, 1), (5, 1), (12, 25), (12, 26))
Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Slots:
    """Slot n is at `n * step + phase`, on the zone's wall clock."""

    zone: str
    is_zone_known: bool  # Else it only stands for the dates on which its clocks change.
    step: float
    phase: float
    allowed: float  # After the slot.
    allowed_next: float  # More after a late load, since the schedule may have moved.
    spread: float
    misfit: float
    is_used: Flags  # For each slot of a week, if they repeat weekly.
    midnight: float | None  # On the wall clock, where it rests at weekends.
    is_closed: Callable[[date], bool]
    last_at: float

    @property
    def cadence(self) -> float:
        """How often it is renewed, on the days on which it is."""
        used_days = 7 * self.is_used.mean()
        return WEEK / used_days if self.step == DAY and used_days < 5 else self.step

    def deadline(self, loaded_at: float, early: float | None = None) -> float:
        wall = loaded_at + clocks.offset_at(self.zone, loaded_at)
        on_grid = _in_even_months(np.array([wall]))[0] if self.step == MONTH else wall
        early = EARLY * self.step if early is None else early
        slot = int((on_grid - self.phase + early) // self.step) + 1
        while not self._is_due(slot, wall):
            slot += 1
        allowed = self.allowed_next if loaded_at <= self.last_at + HOUR / 2 else self.allowed
        return clocks.from_wall(self.zone, self._wall_of(slot) + allowed)

    def _wall_of(self, slot: int) -> float:
        at = slot * self.step + self.phase
        if self.step != MONTH:
            return at
        month = round(at / MONTH)
        return float(_month_starts(np.array([month]))[0]) + at - month * MONTH

    def _is_due(self, slot: int, loaded_at: float) -> bool:
        if not self.is_used[slot % len(self.is_used)]:
            return False
        day, loaded_on = (
            moment(at - (self.midnight or 0)).date() for at in (self._wall_of(slot), loaded_at)
        )
        return day == loaded_on or self.step > DAY or not self.is_closed(day)

    def usual_time(self) -> str:
        return f"{moment(self._usual_at()):%H:%M}"

    def _usual_at(self) -> float:
        slot = round((self.last_at - self.phase) / self.step)
        wall = self._wall_of(slot) + 2 * self.spread
        rounding = 5 * MINUTE if self.step > HOUR else MINUTE
        return -((self._unshown_offset - wall) // rounding) * rounding

    @property
    def _unshown_offset(self) -> float:
        """Without a known zone, times are told in UTC, as clocks stand now."""
        return 0 if self.is_zone_known else clocks.offset_at(self.zone, self.last_at)

    def in_words(self) -> str:
        zone = self.zone if self.is_zone_known else "UTC"
        at, by = moment(self._usual_at()), f"by {self.usual_time()} {zone}"
        local = "" if self.zone == zone else ", following daylight saving"
        if self.step == MONTH:
            is_end = at.day > 27
            return f"{by} {'at the end' if is_end else f'on day {at.day}'} of each month"
        if self.step == WEEK:
            return f"{by} on {at:%A}s"
        if self.step > DAY:
            return f"{by} every {clocks.roughly(self.step)}{local}"
        slots = np.flatnonzero(self.is_used)
        starts = slots * self.step + self.phase - (self.midnight or 0)
        days = _days_in_words(set(((starts // DAY + 3) % 7).astype(int).tolist()))
        if self.step == DAY:
            return f"{by} {days}{local}"
        every = "every hour" if self.step == HOUR else f"every {clocks.roughly(self.step)}"
        if self.is_used.all():
            return f"{every}, by {at.minute} min past" if self.step == HOUR else every
        of_day = np.unique(slots % round(DAY / self.step))
        pauses = np.diff(of_day, append=of_day[0] + DAY / self.step)
        if pauses.max() == 1:
            return f"{every} {days}"
        shift = self.phase - self._unshown_offset + DAY
        first, last = (
            moment(of_day[place % len(of_day)] * self.step + shift)
            for place in (pauses.argmax() + 1, pauses.argmax())
        )
        return f"{every} from {first:%H:%M} to {last:%H:%M} {zone} {days}{local}"


def _days_in_words(weekdays: set[int]) -> str:
    if len(weekdays) == 7:
        return "each day"
    if weekdays == set(range(5)):
        return "on weekdays"
    return f"on {', '.join(calendar.day_abbr[day] for day in sorted(weekdays))}"


def fit_slots(
    arrivals: Vector,
    gap: float,
    zone: str,
    width: float,
    blind: Sequence[Period],
    is_holiday: Callable[[date], bool] | None,
) -> Slots | None:
    """None if the arrivals keep to no slots. `gap` is the median wait between them."""
    wall = clocks.to_wall(zone, arrivals)
    for step in _steps(gap):
        times = _in_even_months(wall) if step == MONTH else wall
        phase = _phase(times[-15:], step)
        slots = ((times - phase) / step + EARLY) // 1
        is_first = np.append(True, slots[1:] != slots[:-1])  # The others are reruns.
        delays = (times - phase - slots * step)[is_first][-60:]
        if len(delays) < 5 or is_first[-60:].mean() < 0.75:
            continue
        # From one load to the next, so that a schedule that moved has not become a vague one.
        changes = np.sort(np.abs(np.diff(delays)))
        spread = float(changes[: max(int(len(changes) * 0.85), 4)].mean()) * 1.2
        drift = abs(middle(np.diff(delays)))
        if spread > step / 9 or (drift > 0.7 * spread and drift > step / 200 and len(changes) > 9):
            continue
        filled = slots[is_first].astype(np.int64)
        offset = wall[-1] - arrivals[-1]
        unseen = [(start + offset - phase, end + offset - phase) for start, end in blind]
        is_used = _used_slots(filled, step, phase, unseen)
        if is_used is None:
            continue

        usual, lately = middle(delays[-25:]), middle(delays[-5:])
        least = float(np.interp(step, *LEAST_ALLOWED))
        if abs(lately - usual) > max(3 * spread, least / 2):
            usual = lately
        doubt = 1 + 3 / len(delays)
        allowed = max(DEVIATIONS * spread * doubt, least) * width
        moved = max(delays[-1], delays[-3:-1].min()) - usual
        midnight = _midnight(is_used, step, phase + usual)
        return Slots(
            zone=zone,
            is_zone_known=False,
            step=step,
            phase=phase + usual,
            allowed=allowed,
            allowed_next=allowed + (moved if moved > allowed * 0.6 else 0),
            spread=spread,
            misfit=_misfit(delays[-45:], spread, filled, is_used, step),
            is_used=is_used,
            midnight=midnight,
            is_closed=is_holiday or _closures(wall, midnight),
            last_at=float(arrivals[-1]),
        )
    return None


def _steps(gap: float) -> list[float]:
    if 27 * DAY < gap < 33 * DAY:
        return [MONTH]
    if gap > 1.2 * DAY:  # Some days of the week, or every so many days.
        return [round(gap / DAY) * DAY, DAY] if gap > 6.5 * DAY else [DAY, round(gap / DAY) * DAY]
    return [step for step in STEPS if 0.85 < gap / step <= 1.2]


def _phase(times: Vector, step: float) -> float:
    """The place in a step that is nearest to most of these times."""
    places = times % step
    apart = np.abs(places[:, None] - places)
    near = np.minimum(np.minimum(apart, step - apart), step / 8)
    # The latest weigh most, so that a move is followed.
    return float(places[(near * 0.75 ** np.arange(len(places))[::-1]).sum(axis=1).argmin()])


def _month_starts(months: NDArray[np.int64]) -> Vector:
    return months.astype("datetime64[M]").astype("datetime64[s]").astype(np.float64)


def _in_even_months(wall: Vector) -> Vector:
    """As if months were equally long. The last days of one are counted back from the next."""
    months = (wall + 3.5 * DAY).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return months * MONTH + wall - _month_starts(months)


def _used_slots(
    filled: NDArray[np.int64], step: float, phase: float, unseen: Sequence[Period]
) -> Flags | None:
    """Which slots of the week usually get a load. None if that is down to chance."""
    a_week = round(WEEK / step) if step <= DAY else 1
    slots = np.arange(
        max(filled[0], filled[-1] - (6 * a_week if step <= DAY else 20)), filled[-1] + 1
    )
    had_load = np.zeros(len(slots), dtype=np.bool_)
    had_load[filled[filled >= slots[0]] - slots[0]] = True
    is_seen = had_load | ~inside(slots * step, unseen)
    slots, had_load = slots[is_seen], had_load[is_seen]

    seen = np.bincount(slots % a_week, minlength=a_week)
    loads = np.bincount(slots % a_week, had_load, minlength=a_week)
    is_used: Flags = loads > 0.55 * seen
    if step <= DAY:
        a_day = a_week // 7
        by_day = loads.reshape(7, a_day).sum(axis=0) / seen.reshape(7, a_day).sum(axis=0).clip(1)
        # One or two weeks cannot tell a missed load from a pause, but the other days can.
        is_used |= np.tile(by_day > 0.82, 7) & (loads > 0)
        is_weekend = ((np.arange(a_week) * step + phase) // DAY + 3) % 7 >= 5
        is_used |= (seen == 0) & np.tile(by_day > 0.6, 7) & (~is_weekend | loads[is_weekend].any())
        if step < DAY and not is_used.all():
            _follow_new_hours(is_used, slots, had_load, a_day)
    is_due = is_used[slots % a_week]
    is_regular = is_due.any() and had_load[is_due].mean() > 0.72 and is_due[had_load].mean() > 0.75
    return is_used if is_regular else None


def _follow_new_hours(
    is_used: Flags, slots: NDArray[np.int64], had_load: Flags, a_day: int
) -> None:
    """Give up a time of day that was empty the last two times that it was due."""
    is_due = is_used[slots % len(is_used)]
    of_day, came = (slots % a_day)[is_due][-3 * a_day :], had_load[is_due][-3 * a_day :]
    for place in np.unique(of_day[~came]):
        if len(last := came[of_day == place][-2:]) == 2 and not last.any():
            is_used[place::a_day] = False


def _misfit(
    delays: Vector, spread: float, filled: NDArray[np.int64], is_used: Flags, step: float
) -> float:
    """About how many loads the timetable fails to explain: by the wrong clock, many."""
    apart = np.abs(delays - middle(delays[-9:])) / max(2 * spread, 10 * MINUTE)
    misfit = float(np.minimum(apart**2, 1).sum()) * (step > HOUR)
    return misfit + float((~is_used[filled[-300:] % len(is_used)]).sum())


def _midnight(is_used: Flags, step: float, phase: float) -> float | None:
    """For a schedule that rests at weekends, where its days begin: that centres its rest."""
    used = np.flatnonzero(is_used)
    pauses = np.diff(used, append=used[0] + len(is_used)) * step
    if step > DAY or not 2 * DAY < pauses.max() <= 3 * DAY:
        return None
    centre = used[pauses.argmax()] * step + phase + pauses.max() / 2
    shift = (centre - 3 * DAY + WEEK / 2) % WEEK - WEEK / 2  # 4 January 1970 was a Sunday.
    return float(shift) if abs(shift) < 16 * HOUR else None


def _closures(wall: Vector, midnight: float | None) -> Callable[[date], bool]:
    """A working week's holidays: the dates on which it rested a year ago, or the common ones."""

    def is_closed(day: date) -> bool:
        if midnight is None:
            return False
        ordinal = (day - date(1970, 1, 1)).days
        loaded_on = (wall - midnight) // DAY
        if loaded_on[0] < ordinal - 366 and (day.month, day.day) != (2, 29):
            year_ago = day.replace(year=day.year - 1)
            then = ordinal - (day - year_ago).days
            if year_ago.weekday() < 5 and then not in loaded_on:
                return True
            if ordinal - 364 not in loaded_on and day.weekday() < 5:  # As Thanksgiving recurs.
                return True
        return (day.month, day.day) in COMMON_HOLIDAYS

    return is_closed
