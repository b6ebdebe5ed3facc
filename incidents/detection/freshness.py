from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest

from incidents.detection.spans import Observation, Span

INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Freshness:
    """A declared rule. At least one of the two is set."""

    warn_after: timedelta | None
    error_after: timedelta | None

    @property
    def allowances(self) -> list[timedelta]:
        return sorted(filter(None, (self.warn_after, self.error_after)))

    def severity(self, age: timedelta) -> str | None:
        if self.error_after and age >= self.error_after:
            return "red"
        return "yellow" if self.warn_after and age >= self.warn_after else None

    def next_deadline(self, loaded_at: datetime, now: datetime) -> datetime | None:
        deadlines = (loaded_at + allowance for allowance in self.allowances)
        return next((deadline for deadline in deadlines if deadline > now), None)


def late_spans(loads: Sequence[datetime], rule: Freshness, now: datetime) -> Iterator[Span]:
    """The gaps after each load, in order, that broke the rule."""
    for loaded_at, next_at in zip_longest(loads, loads[1:]):
        # A load that lands on its deadline is in time.
        if severity := rule.severity((next_at - INSTANT if next_at else now) - loaded_at):
            due_at = loaded_at + rule.allowances[0]
            yield Span(loaded_at, due_at, next_at, Observation(due_at, severity))
