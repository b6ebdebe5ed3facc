"""Finds the waits for a load that broke a dataset's declared rule, or its learned schedule."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catalog.models import Asset, Curation, Promise
from catalog.wording import duration_in_words
from incidents.detection.freshness import NEVER, Due, Freshness, Timetable, learned_due
from incidents.detection.schedules import FEWEST, Hints, Schedule, learn
from incidents.detection.series import MINUTE, Vector, middle, moment
from incidents.detection.spans import Observation, Span
from incidents.models import FindingKind, Lesson, LessonKind, MonitorSettings, Outage
from incidents.monitors.timetables import calendar_named, timetable_in_words, timetable_of
from incidents.monitors.tuning import TOLERATED_FOR, Tuning, period_of, tuning_of

INSTANT = timedelta(microseconds=1)
DORMANT_AFTER = timedelta(days=7)


def rules_of(asset_ids: Collection[int]) -> dict[int, Freshness]:
    """A person's rule replaces, whole, one that a tool reported. A contract's is never loosened."""
    reported = Asset.objects.filter(id__any=asset_ids, is_removed=False).exclude(
        reported_warn_after=None, reported_error_after=None
    )
    curated = Curation.objects.filter(asset__id__any=asset_ids)
    written = curated.exclude(warn_after=None, error_after=None)
    rules = {
        asset_id: Freshness(warn_after, error_after)
        for asset_id, warn_after, error_after in (
            *reported.values_list("id", "reported_warn_after", "reported_error_after"),
            *written.values_list("asset_id", "warn_after", "error_after"),
        )
    }
    promises = Promise.objects.filter(dataset__id__any=asset_ids, contract__is_drafted=False)
    for asset_id, max_age in promises.exclude(max_age=None).values_list("dataset_id", "max_age"):
        rule = rules.get(asset_id, Freshness(None, None))
        error_after = min(filter(None, (rule.error_after, max_age)))
        warns_first = rule.warn_after and rule.warn_after < error_after
        rules[asset_id] = Freshness(rule.warn_after if warns_first else None, error_after)
    return rules


class Wait(NamedTuple):
    """From one load to the next."""

    due: Due
    spans: list[Span]
    excuse: Lesson | Outage | None = None  # Why the first deadline did not count.


@dataclass
class Timeline:
    """One dataset's arrivals, and all that decides when the next is due."""

    arrivals: Vector
    rule: Freshness | None
    tuning: Tuning
    outages: Sequence[Outage]
    learns: bool
    watched_since: datetime
    _schedules: dict[int, Schedule | None] = field(default_factory=dict)

    @property
    def timetable(self) -> Timetable | None:
        return timetable_of(self.tuning.settings)

    @property
    def is_declared(self) -> bool:
        return bool(self.rule or self.tuning.settings.by or self.tuning.settings.cron)

    @property
    def lessons(self) -> list[Lesson]:
        return self.tuning.lessons_for(FindingKind.LATE)

    @property
    def schedule(self) -> Schedule | None:
        return self._schedule(len(self.arrivals) - 1)

    def _schedule(self, last: int) -> Schedule | None:
        if last + 1 < FEWEST:
            return None
        if last not in self._schedules:
            arrivals, settings = self.arrivals[: last + 1], self.tuning.settings
            blind = [(o.started_at.timestamp(), o.ended_at.timestamp()) for o in self.outages]
            for lesson in self.lessons:
                start, end = period_of(lesson)
                is_past = start <= self.arrivals[last] or last == len(self.arrivals) - 1
                if lesson.kind == LessonKind.NEW_NORMAL and is_past:
                    arrivals = arrivals[arrivals >= start]
                else:
                    blind.append((start, end))
            holidays = calendar_named(settings.holidays)
            hints = Hints(self.tuning.width, blind, holidays, settings.timezone)
            self._schedules[last] = learn(arrivals, hints)
        return self._schedules[last]

    def _due(self, last: int, loaded_at: datetime) -> Due | None:
        if declared := [each.due(loaded_at) for each in (self.rule, self.timetable) if each]:
            return Due(min(due.at for due in declared), min(due.red_at for due in declared))
        if not (self.learns and (schedule := self._schedule(last))):
            return None
        # A delay that was called normal is allowed again; a whole missed load is not.
        delays = [
            (lesson.ends_at - lesson.starts_at).total_seconds() * 1.1
            for lesson in self.lessons
            if lesson.kind == LessonKind.NORMAL and lesson.ends_at
            if lesson.starts_at <= loaded_at < lesson.ends_at + TOLERATED_FOR
        ]
        leeway = max((delay for delay in delays if delay < schedule.cadence / 2), default=0)
        return learned_due(schedule, loaded_at, leeway)

    def is_dormant(self, due: Due) -> bool:
        """Long silent when first seen: its history was imported, and nobody is waiting for it."""
        if self.is_declared or not self.schedule:
            return False
        silence = max(DORMANT_AFTER, timedelta(seconds=2 * self.schedule.cadence))
        return self.watched_since - due.at > silence

    def wait(self, last: int, now: datetime) -> Wait | None:
        """For the load after this one. None while nothing says when it is due."""
        if not (self.is_declared or last + 1 >= FEWEST) or last < 0:
            return None
        loaded_at = moment(self.arrivals[last])
        next_at = moment(self.arrivals[last + 1]) if last + 1 < len(self.arrivals) else None
        if not (due := self._due(last, loaded_at)):
            return None
        if (not next_at or next_at > self.watched_since) and self.is_dormant(due):
            return Wait(due, [])
        # A load that lands on its deadline is in time.
        until, spans, excuse = next_at - INSTANT if next_at else now, [], None
        for start, end, reason in self._excuses:
            if start > until or end < due.at or (isinstance(reason, Outage) and start > due.at):
                continue
            if start > due.at:
                spans.append(self._span(last, due, start, start - INSTANT))
            # The wait starts again, as if a load had come when the period ended.
            due, excuse = (self._due(last, end) if end < NEVER else None) or Due(NEVER), reason
        if due.at <= until:
            spans.append(self._span(last, due, next_at, until))
        return Wait(due, spans, excuse)

    @cached_property
    def _excuses(self) -> list[tuple[datetime, datetime, Lesson | Outage]]:
        periods: list[tuple[datetime, datetime, Lesson | Outage]] = [
            *((outage.started_at, outage.ended_at, outage) for outage in self.outages),
            *((lesson.starts_at, lesson.ends_at or NEVER, lesson) for lesson in self.lessons),
        ]
        return sorted(periods, key=lambda period: period[0])

    def spans(self, since: datetime, now: datetime) -> Iterator[Span]:
        for last in self._worth_a_look(since):
            if wait := self.wait(last, now):
                yield from wait.spans

    def _worth_a_look(self, since: datetime) -> list[int]:
        """Learning takes time, and a usual wait after a usual wait cannot have been too long."""
        count = len(self.arrivals)
        if not (self.is_declared or (self.learns and count >= FEWEST)):
            return []
        first = max(int(np.searchsorted(self.arrivals, since.timestamp())) - 1, 0)
        if self.is_declared or count - first <= 3:
            return list(range(first, count))
        waits = np.diff(self.arrivals)
        excess = waits - middle(waits[first:])
        is_odd = (excess > 5 * MINUTE) | (np.roll(excess, 1) < -5 * MINUTE)
        return [first, *(np.flatnonzero(is_odd[first + 1 :]) + first + 1).tolist(), count - 1]

    def _span(self, last: int, due: Due, ended_at: datetime | None, until: datetime) -> Span:
        loaded_at, severity = moment(self.arrivals[last]), due.severity(until)
        seen = Observation(
            at=due.at,
            severity=severity,
            summary="late" if severity == "red" else "delayed",
            detail=self._broken_rule(last, due, severity),
            kind=FindingKind.LATE,
            is_learned=not self.is_declared,
            observed=(ended_at - loaded_at).total_seconds() if ended_at else None,
            expected=(due.at - loaded_at).total_seconds(),
        )
        return Span(loaded_at, due.at, ended_at, seen)

    def _broken_rule(self, last: int, due: Due, severity: str | None) -> str:
        loaded_at = moment(self.arrivals[last])
        if self.rule and (not self.timetable or self.rule.due(loaded_at).at == due.at):
            allowance = self.rule.allowances[-1 if severity == "red" else 0]
            return f"No load within {duration_in_words(allowance)}."
        schedule = self._schedule(last)
        usual = timetable_in_words(self.tuning.settings) if self.timetable else ""
        usual = usual or (schedule.in_words() if schedule else "")
        return f"{usual}. No load came between {stamp(loaded_at)} and {stamp(due.at)}."

    def promise(self) -> str:
        """What it is held to, in words."""
        declared = _in_words(self.rule, self.tuning.settings)
        return ". ".join(declared) or (self.schedule.in_words() if self.schedule else "")


def promise_of(asset_id: int) -> list[str]:
    """A dataset's declared rules, in words."""
    return _in_words(rules_of([asset_id]).get(asset_id), tuning_of(asset_id).settings)


def _in_words(rule: Freshness | None, settings: MonitorSettings) -> list[str]:
    parts = [timetable_in_words(settings)] if settings.by or settings.cron else []
    if rule and rule.warn_after:
        parts.append(f"Delayed after {duration_in_words(rule.warn_after)}")
    if rule and rule.error_after:
        parts.append(f"Late after {duration_in_words(rule.error_after)}")
    return parts


def stamp(at: datetime) -> str:
    return f"{at:%a} {at.day} {at:%b %H:%M} UTC"
