"""A status page's past: each report's strip of days, and its problems in plain words."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from catalog.wording import counted, duration_in_words
from incidents.detection.freshness import NEVER
from incidents.detection.intervals import Interval, union, without
from incidents.models import Impairment, Signal
from incidents.slos.records import Record

DAYS = 90
# Less than this is not worth a stakeholder's notice, though it counts against the budget.
NOTICEABLE = timedelta(minutes=5)
PROBLEMS_SINCE, PROBLEMS_SHOWN = timedelta(days=30), 10
DAY_WORDS = {
    "red": "Late or wrong for a time",
    "yellow": "Delayed or in doubt for a time",
    "planned": "Planned maintenance",
    "unknown": "Not known",
    "green": "No problem",
}


class Run(NamedTuple):
    """Days in a row that went alike."""

    start: int
    end: int
    state: str
    label: str


class Calendar:
    def __init__(self, now: datetime, zone: ZoneInfo) -> None:
        self.now, self.zone = now, zone
        self.first = now.astimezone(zone).date() - timedelta(days=DAYS - 1)
        self.since = datetime.combine(self.first, time(), zone).astimezone(UTC)

    def strip(self, records: Collection[Record]) -> list[Run]:
        """A day is green only if hardly any of it is unknown."""
        seen = union(
            *(each for record in records for each in (record.good, record.bad, record.planned))
        )
        unseen = without([(self.since, self.now)], seen)
        marks = {
            "unknown": [gap for gap in unseen if gap[1] - gap[0] >= 12 * NOTICEABLE or not seen],
            "planned": [each for record in records for each in record.planned],
            "yellow": [each for record in records for each in record.bad],
            "red": [each for record in records for each in record.red],
        }
        days = ["green"] * DAYS
        for state, intervals in marks.items():
            for since, until in intervals:
                first, last = self._number(since), self._number(until - timedelta.resolution)
                days[first : last + 1] = [state] * (last + 1 - first)
        runs, start = [], 0
        for state, same in groupby(days):
            end = start + len(list(same))
            dates = dict.fromkeys(self._named(number) for number in (start, end - 1))
            runs.append(Run(start, end, state, f"{' to '.join(dates)}: {DAY_WORDS[state]}"))
            start = end
        return runs

    def _number(self, moment: datetime) -> int:
        return min(max((moment.astimezone(self.zone).date() - self.first).days, 0), DAYS - 1)

    def _named(self, number: int) -> str:
        day: date = self.first + timedelta(days=number)
        return f"{day.day} {day:%b}"


def in_words(strip: list[Run]) -> str:
    troubled = sum(run.end - run.start for run in strip if run.state in ("red", "yellow"))
    unknown = sum(run.end - run.start for run in strip if run.state == "unknown")
    said = f"{counted(troubled, 'day')} with a problem" if troubled else "no problem seen"
    return f"Last {DAYS} days: {said}" + (f", {unknown} not known" if unknown else "")


@dataclass(frozen=True)
class Problem:
    key: int
    reports: list[str]
    signals: set[str]
    span: Interval
    note: str

    @property
    def started_at(self) -> datetime:
        return self.span[0]

    @property
    def ended_at(self) -> datetime | None:
        return None if self.span[1] == NEVER else self.span[1]

    @property
    def lasted(self) -> str:
        """To the minute."""
        start, end = self.span
        return duration_in_words(timedelta(minutes=(end - start) // timedelta(minutes=1)))

    @property
    def sentence(self) -> str:
        *others, last = self.reports[:3] + [f"{len(self.reports) - 3} more"] * (
            len(self.reports) > 3
        )
        names = f"{', '.join(others)} and {last}" if others else last
        verb = ("were" if others else "was") if self.ended_at else ("are" if others else "is")
        doubt = "may have shown wrong numbers" if self.ended_at else "may show wrong numbers"
        effects = {Signal.TIMELINESS: f"{verb} delayed", Signal.QUALITY: doubt}
        said = [effect for signal, effect in effects.items() if signal in self.signals]
        return f"{names} {' and '.join(said)}."


def problems_of(names: dict[int, str], now: datetime) -> list[Problem]:
    """One for each incident that reached these reports. Newest first."""
    recent = (
        Impairment.objects.counted()
        .filter(report__in=names)
        .exclude(ended_at__lt=now - PROBLEMS_SINCE)
    )
    by_incident = defaultdict(list)
    for incident_id, *row in recent.exclude(finding__incident=None).values_list(
        "finding__incident",
        "report",
        "signal",
        "started_at",
        "ended_at",
        "finding__incident__public_note",
    ):
        by_incident[incident_id].append(row)
    problems = []
    for incident_id, rows in by_incident.items():
        report_ids, signals, starts, ends, notes = zip(*rows, strict=True)
        span = (min(starts), max(end or NEVER for end in ends))
        if min(span[1], now) - span[0] >= NOTICEABLE:
            reports = sorted({names[report_id] for report_id in report_ids})
            problems.append(Problem(incident_id, reports, set(signals), span, notes[0]))
    return sorted(problems, key=lambda problem: problem.span, reverse=True)
