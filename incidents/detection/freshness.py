"""When the next load is due, by a declared rule or a learned schedule."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from incidents.detection.schedules import HISTORY, Hints, Schedule, learn
from incidents.detection.series import DAY, HOUR, moment, seconds

NEVER = datetime(9000, 1, 1, tzinfo=UTC)


class Due(NamedTuple):
    """Yellow from the first moment, and red from the second."""

    at: datetime
    red_at: datetime = NEVER

    def severity(self, now: datetime) -> str | None:
        return "red" if now >= self.red_at else "yellow" if now >= self.at else None


def late_after(arrivals: Sequence[datetime]) -> datetime | None:
    """With no rule and nothing taught: after which moment the next load is late."""
    schedule = learn(seconds(arrivals[-HISTORY:]), Hints())
    return learned_due(schedule, arrivals[-1]).at if schedule else None


def learned_due(schedule: Schedule, loaded_at: datetime, leeway: float = 0) -> Due:
    """Red once the load after it should have come as well, or a day has passed."""
    deadline = round(schedule.deadline(loaded_at.timestamp()) + leeway)
    return Due(moment(deadline), moment(deadline + round(min(max(schedule.cadence, HOUR), DAY))))


@dataclass(frozen=True, slots=True)
class Freshness:
    """A declared age. At least one of the two is set."""

    warn_after: timedelta | None
    error_after: timedelta | None

    @property
    def allowances(self) -> list[timedelta]:
        return sorted(filter(None, (self.warn_after, self.error_after)))

    def due(self, loaded_at: datetime) -> Due:
        red_at = loaded_at + self.error_after if self.error_after else NEVER
        return Due(loaded_at + self.allowances[0], red_at)


@dataclass(frozen=True, slots=True)
class Timetable:
    """Declared times: a cron's, after each of which a load must come, or ones to come by."""

    cron: str
    zone: str
    grace: timedelta
    is_deadline: bool
    is_holiday: Callable[[date], bool] | None = None

    def due(self, loaded_at: datetime) -> Due:
        for tick in self._ticks(loaded_at):
            at = tick.astimezone(UTC)
            if not self.is_deadline:
                return Due(at + self.grace, at + self.grace)
            # Yesterday's late load must not pass for today's, but last evening's early one may.
            midnight = datetime.combine(tick.date(), time(), tick.tzinfo)
            if loaded_at < min(midnight, at - timedelta(hours=12)):
                return Due(at, at + self.grace)
        return Due(NEVER)

    def _ticks(self, after: datetime) -> Iterator[datetime]:
        for tick in CronSim(self.cron, after.astimezone(ZoneInfo(self.zone))):
            if tick.year > after.year + 5:
                return
            if not (self.is_holiday and self.is_holiday(tick.date())):
                yield tick
