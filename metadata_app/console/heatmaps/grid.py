"""What every heatmap is made of: a window of hours or days, and rows of cells."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from metadata_app.console.asking import Scope

HOURS, DAYS, ROWS = 24, 30, 40
EMPTY = "empty"


@dataclass(frozen=True)
class Window:
    by: str
    until: datetime  # In its last column.
    zone: ZoneInfo
    now: datetime

    @cached_property
    def edges(self) -> list[datetime]:
        """In UTC. A day on which the clocks change has 23 hours, or 25."""
        local = self.until.astimezone(self.zone)
        if self.by == "hour":
            last = local.replace(minute=0, second=0, microsecond=0).astimezone(UTC)
            return [last + timedelta(hours=n) for n in range(1 - HOURS, 2)]
        days = (local.date() + timedelta(n) for n in range(1 - DAYS, 2))
        return [datetime.combine(day, time(), self.zone).astimezone(UTC) for day in days]

    @cached_property
    def columns(self) -> list[tuple[datetime, datetime]]:
        return list(pairwise(self.edges))

    @cached_property
    def queries(self) -> list[str]:
        """Each column, as the runs list takes it."""
        return [f"since={a:%Y-%m-%dT%H:%MZ}&until={b:%Y-%m-%dT%H:%MZ}" for a, b in self.columns]

    @property
    def parameters(self) -> dict[str, object]:
        return {"edges": self.edges, "since": self.edges[0], "until": self.edges[-1]}


@dataclass(frozen=True)
class HeatmapCell:
    health: str  # Red, yellow, green, unknown, running, none (skipped) or empty.
    label: str
    url: str


@dataclass(frozen=True)
class HeatmapRow:
    namespace: str
    name: str
    url: str
    summary: str
    cells: list[HeatmapCell]


class Kind(NamedTuple):
    title: str
    noun: str
    # Given an offset and a limit, those rows, worst first.
    rows: Callable[[Window, Scope, int, int], list[HeatmapRow]]
    legend: dict[str, str]
    order: str
    when_empty: str
