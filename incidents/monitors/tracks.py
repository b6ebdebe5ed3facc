"""A series of numbers beside its band. Findings, charts and previews are all read from one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

import numpy as np

from catalog.wording import duration_in_words
from incidents.detection.series import Band, Vector, inside, moment
from incidents.detection.spans import Observation, Span, streaks
from incidents.models import LessonKind
from incidents.monitors.tuning import TOLERATED_FOR, Tuning, period_of

Limits = tuple[float | None, float | None]
NO_LIMITS: Limits = (None, None)


@dataclass(frozen=True, slots=True)
class Breach:
    """One point outside its band."""

    value: float
    expected: float
    low: float
    high: float
    is_learned: bool
    at: int

    @property
    def is_low(self) -> bool:
        return self.value < self.low


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: str
    summary: str
    is_grave: bool = False


@dataclass
class Track:
    signature: str
    title: str
    unit: str
    times: Vector
    values: Vector
    band: Band
    limits: Limits
    run_ids: np.ndarray | None
    judge: Callable[["Track", Breach], Verdict]
    rests_from: list[float] = field(default_factory=list)
    name_id: str | None = None  # The dataset that it measures, where that is not its subject.

    @property
    def flagged(self) -> np.ndarray:
        return self.band.breached_by(self.values)

    @property
    def is_learning(self) -> bool:
        return bool(np.isnan(self.band.low[-1]) and np.isnan(self.band.high[-1]))

    def amount(self, value: float) -> str:
        return amount(value, self.unit)

    def range_in_words(self, at: int) -> str:
        low, high = self.band.low[at], self.band.high[at]
        if np.isnan(high) or (self.unit == "%" and high >= 100):
            return f"at least {self.amount(low)}"
        if np.isnan(low) or low == 0:
            return f"up to {self.amount(high)}"
        return f"{amount(low, self.unit, is_bare=True)} to {self.amount(high)}"

    def compared(self, breach: Breach) -> str:
        """`usually 25 min`, or the limit that a person set."""
        if breach.is_learned:
            return f"usually {amount(breach.expected, self.unit, is_bare=True)}"
        side, limit = ("under", breach.low) if breach.is_low else ("over", breach.high)
        return f"{side} its limit of {amount(limit, self.unit, is_bare=True)}"

    def spans(self, now: datetime) -> list[Span]:
        if not (flagged := self.flagged).any():
            return []
        rests = [Observation(moment(at)) for at in self.rests_from if at <= now.timestamp()]
        return list(streaks([*self._observations(flagged), *rests]))

    def _observations(self, flagged: np.ndarray) -> Iterator[Observation]:
        for at in np.flatnonzero(flagged | np.roll(flagged, 1)).tolist():
            if not flagged[at]:
                yield Observation(moment(self.times[at]))
                continue
            value, band = float(self.values[at]), self.band
            expected, low, high = (float(each[at]) for each in (band.expected, band.low, band.high))
            is_learned = self.limits[0 if value < low else 1] is None
            if np.isnan(expected):
                expected = low if value < low else high
            verdict = self.judge(self, Breach(value, expected, low, high, is_learned, at))
            source = "Its own history" if is_learned else "Its declared rule"
            yield Observation(
                at=moment(self.times[at]),
                severity="red" if verdict.is_grave or not is_learned else "yellow",
                run_id=None if self.run_ids is None else str(UUID(bytes=bytes(self.run_ids[at]))),
                summary=verdict.summary,
                detail=f"{source} allows {self.range_in_words(at)}; this was {self.amount(value)}.",
                kind=verdict.kind,
                is_learned=is_learned,
                observed=value,
                expected=expected,
            )


def amount(value: float, unit: str, is_bare: bool = False) -> str:
    """`is_bare` leaves out a unit that the sentence has already given."""
    if unit == "seconds":
        return duration_in_words(timedelta(seconds=round(min(value, 1e10))))
    is_whole = abs(value) >= 100 or unit in ("rows", "records")
    digits = 2 if unit == "%" and value < 10 else 3
    number = f"{value:,.0f}" if is_whole else f"{value:.{digits}g}"
    return f"{number}%" if unit == "%" else number if is_bare else f"{number} {unit}".strip()


def first_to_judge(times: Vector, since: datetime) -> int:
    """The point before the window is judged too, so that a new setting applies to it."""
    return max(int(np.searchsorted(times, since.timestamp())) - 1, 0)


def taught_band(
    learn: Callable[[Vector], Band],
    times: Vector,
    values: Vector,
    first: int,
    tuning: Tuning,
    signature: str,
    limits: Limits = NO_LIMITS,
) -> tuple[Band, list[float]]:
    """The band from `first` on, under lessons and limits; and when each unjudged period starts."""
    lessons = tuning.lessons_for(signature)
    if not lessons and limits == NO_LIMITS:
        return learn(values), []
    scale, baseline = np.ones(len(times)), values.copy()
    for lesson in lessons:
        start, end = period_of(lesson)
        if lesson.kind == LessonKind.NEW_NORMAL:
            # The past keeps its shape, at the new level.
            scale[times < start] *= lesson.ratio if lesson.ratio and lesson.ratio > 0 else np.nan
        elif lesson.kind != LessonKind.NORMAL:
            baseline[(times >= start) & (times <= end)] = np.nan
    learned = learn(baseline * scale)
    times, values, scale = times[first:], values[first:], scale[first:]
    expected, low, high = (each / scale for each in (learned.expected, learned.low, learned.high))
    for lesson in lessons:
        if lesson.kind == LessonKind.NORMAL and lesson.ratio is not None:
            age = times - lesson.starts_at.timestamp()
            holds = (age >= 0) & (age < TOLERATED_FOR.total_seconds())
            holds &= (values == 0) | (lesson.ratio != 0)  # An empty load excuses no partial one.
            low = np.where(holds, np.minimum(low, expected * lesson.ratio * 0.9), low)
            high = np.where(holds, np.maximum(high, expected * lesson.ratio * 1.1), high)
    if limits[0] is not None:
        low, high = np.full(len(times), float(limits[0])), np.maximum(high, limits[0])
    if limits[1] is not None:
        low, high = np.minimum(low, limits[1]), np.full(len(times), float(limits[1]))
    periods = [period_of(lesson) for lesson in lessons]
    band = np.where(inside(times, periods), np.nan, np.array([expected, low, high]))
    return Band(*band), [start for start, _ in periods]
