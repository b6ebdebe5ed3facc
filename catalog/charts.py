"""Plotly figures, as plain values. A trace names a tone, and `static/js/charts.js` colours it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

Trace = dict[str, Any]
Tone = Literal["accent", "muted", "green", "yellow", "red"]
Xs = Iterable[datetime | float | str]
Ys = Iterable[float | None]


def figure(*traces: Trace, unit: str = "", **layout: Any) -> dict[str, Any]:
    """Traces are drawn in order. `layout` takes Plotly's own keys."""
    return {"data": traces, "layout": {"yaxis": {"title": {"text": unit}}} | layout}


def line(name: str, x: Xs, y: Ys, tone: Tone = "accent", dash: str = "solid") -> Trace:
    return _trace(name, x, y, tone) | {"mode": "lines", "line": {"dash": dash, "width": 2}}


def points(name: str, x: Xs, y: Ys, tone: Tone = "accent", symbol: str = "circle") -> Trace:
    return _trace(name, x, y, tone) | {"mode": "markers", "marker": {"symbol": symbol, "size": 7}}


def flagged(name: str, x: Xs, y: Ys) -> Trace:
    return points(name, x, y, "red") | {"marker": {"symbol": "x", "size": 10}, "cliponaxis": False}


def bars(name: str, x: Xs, y: Ys, tone: Tone = "accent") -> Trace:
    return _trace(name, x, y, tone) | {"type": "bar"}


def band(name: str, x: Xs, low: Ys, high: Ys) -> Trace:
    """One outline: along the upper bounds, and back along the lower."""
    across = list(x)
    outline = _trace(name, [*across, *across[::-1]], [*high, *list(low)[::-1]], "muted")
    return outline | {"mode": "none", "fill": "toself", "opacity": 0.2, "hoverinfo": "skip"}


def _trace(name: str, x: Xs, y: Ys, tone: Tone) -> Trace:
    values = list(x)
    is_timed = any(isinstance(value, datetime) for value in values)
    return {
        "name": _as_text(name),
        "x": [_as_text(value) if isinstance(value, str) else value for value in values],
        "y": list(y),
        "meta": {"tone": tone, "isTimed": is_timed},
    }


def _as_text(text: str) -> str:
    """Plotly reads tags and links in its labels."""
    return text.replace("&", "&amp;").replace("<", "&lt;")
