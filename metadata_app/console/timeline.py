"""Bars on one scale, in percent of its width."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from catalog.models import Run
from catalog.runs.output import Stage

NARROWEST = 0.8


class Bar(NamedTuple):
    of: Any
    x: str
    width: str


class Timeline(NamedTuple):
    bars: list[Bar]
    since: datetime
    span: timedelta


def timeline_of(runs: Sequence[Run], now: datetime) -> Timeline:
    spans = [
        (run.started_at or run.happened_at, run.ended_at or (run.heard_at if run.is_lost else now))
        for run in runs
    ]
    since, until = min(map(min, spans)), max(map(max, spans))
    whole = max(until - since, timedelta(milliseconds=1))
    bars = [
        _bar(run, (min(span) - since) / whole, (span[1] - span[0]) / whole)
        for run, span in zip(runs, spans, strict=True)
    ]
    return Timeline(bars, since, until - since)


def stage_bars(stages: Sequence[Stage]) -> list[Bar]:
    """A stage's time is a total, not a span, so each starts at the left."""
    longest = max((stage.duration for stage in stages), default=None) or timedelta(seconds=1)
    return [_bar(stage, 0, stage.duration / longest) for stage in stages]


def _bar(of: Any, start: float, share: float) -> Bar:
    width = max(100 * share, NARROWEST)
    return Bar(of, f"{min(100 * start, 100 - width):.2f}%", f"{width:.2f}%")
