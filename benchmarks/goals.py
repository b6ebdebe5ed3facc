"""Lays out the figures of `everything`, and names each route that misses a goal."""

from benchmarks.timing import Timing

GOAL_MS, MOST_GROWTH = 200, 2


def cell(figure):
    if isinstance(figure, Timing):
        return f"{figure.p95:,.0f} / {figure.median:,.1f}"
    return figure if isinstance(figure, str) else f"{figure:,.0f}"


def row(figures):
    return "".join(f"{cell(figure):>18}" for figure in figures)


def table(columns):
    for label, last in columns[-1].items():
        figures = [column.get(label, "") for column in columns]
        yield label, last if isinstance(last, str) and len(set(figures)) == 1 else row(figures)


def summary(columns):
    """Of the largest catalog, and of its growth from the one before."""
    routes = [label for label in columns[-1] if label.startswith(("/", "POST /"))]
    forms = [label for label in routes if label.startswith("POST") and " /api/" not in label]
    calls = [label for label in routes if label not in forms]
    yield from misses("Pages and calls timed", [timings(calls, each) for each in columns])
    yield from misses("Forms timed, once each", [timings(forms, each) for each in columns])
    untimed = {
        label: column[label]
        for column in columns
        for label in routes
        if isinstance(column.get(label), str)
    }
    yield from named("Not timed, at one size or more", untimed)


def timings(labels, column):
    """A form's one figure stands for both its p95 and its median."""
    figures = {label: column.get(label, "") for label in labels}
    return {
        label: figure if isinstance(figure, Timing) else Timing(figure, figure)
        for label, figure in figures.items()
        if not isinstance(figure, str)
    }


def misses(title, columns):
    last = columns[-1]
    yield title, len(last)
    slow = {label: f"{each.p95:,.0f}" for label, each in last.items() if each.p95 > GOAL_MS}
    yield from named(f"  p95 over {GOAL_MS} ms on the largest", slow)
    if len(columns) > 1:
        steep = {
            label: f"{before.median:,.1f} to {last[label].median:,.1f}"
            for label, before in columns[-2].items()
            if label in last and last[label].median > MOST_GROWTH * before.median
        }
        yield from named("  median over twice that on the one before", steep)


def named(title, figures):
    yield title, len(figures)
    for label, figure in figures.items():
        yield f"    {label}", figure
