"""Compares two sides aspect by aspect, and says what differs: causes before their effects."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from catalog.parsing.facts import Column
from catalog.runs.summarising import LEAST_SECONDS_OVER, SLOW_RATIO
from catalog.schemas.diffing import compare as compare_columns
from catalog.wording import duration_in_words

LINES_COMPARED, LINES_SHOWN = 5_000, 400


@dataclass(frozen=True)
class Changed:
    """`before` or `after` is None where that side did not report it."""

    subject: str
    before: str | None
    after: str | None
    note: str = ""
    diff: list[str] = field(default_factory=list)  # Unified.
    dataset: int | None = None
    before_made_by: UUID | None = None
    after_made_by: UUID | None = None


@dataclass(frozen=True)
class Aspect:
    name: str
    is_cause: bool
    changes: list[Changed]


@dataclass(frozen=True)
class Comparison:
    summary: str
    different: list[Aspect]
    same: list[str]
    unknown: list[str]  # It was not reported, or cannot be read.


class Side(NamedTuple):
    """An aspect's values by subject, and how to tell what became of one."""

    name: str
    is_cause: bool
    before: Mapping[str, Any]
    after: Mapping[str, Any]
    tell: Callable[[str, Any, Any], Changed | None]


def compare_sides(sides: list[Side]) -> Comparison:
    different: list[Aspect] = []
    same: list[str] = []
    unknown: list[str] = []
    for side in sides:
        subjects = dict.fromkeys([*side.after, *side.before])
        pairs = ((each, side.before.get(each), side.after.get(each)) for each in subjects)
        if changes := [told for pair in pairs if pair[1] != pair[2] and (told := side.tell(*pair))]:
            different.append(Aspect(side.name, side.is_cause, changes))
        else:
            (same if subjects else unknown).append(side.name)
    return Comparison(_summary(different), different, same, unknown)


def _summary(different: list[Aspect]) -> str:
    causes = [aspect for aspect in different if aspect.is_cause]
    if not causes:
        went_in = "Nothing that was reported of what went in differs"
        return (
            f"{went_in}, but the result does."
            if different
            else "Nothing that was reported differs."
        )
    if len(causes) == 1 and len(causes[0].changes) == 1:
        only = causes[0].changes[0]
        if only.dataset and only.before and only.after:
            read = f"it read {only.after} of {only.subject}, not {only.before}"
            return f"One thing that went in differs: {read}."
    names = (each.name if each.name.isupper() else each.name.lower() for each in causes)
    return f"What went in differs in: {', '.join(names)}."


def as_text(subject: str, before: object, after: object) -> Changed:
    was, now = (None if each is None else str(each) for each in (before, after))
    return Changed(subject, was, now)


def as_number(subject: str, before: float | None, after: float | None) -> Changed:
    was, now = (None if n is None else f"{n:,}".removesuffix(".0") for n in (before, after))
    return Changed(subject, was, now, _share(before, after))


def as_duration(subject: str, before: float | None, after: float | None) -> Changed | None:
    """No two runs take just as long, so a small difference is none."""
    if before is not None and after is not None:
        shorter, longer = sorted((before, after))
        if longer <= max(shorter * SLOW_RATIO, shorter + LEAST_SECONDS_OVER):
            return None
    was, now = (
        None if each is None else duration_in_words(timedelta(seconds=each))
        for each in (before, after)
    )
    return Changed(subject, was, now, _share(before, after))


def as_diff(subject: str, before: str | None, after: str | None) -> Changed:
    was, now = ((text or "").splitlines() for text in (before, after))
    lines = list(difflib.unified_diff(was[:LINES_COMPARED], now[:LINES_COMPARED], lineterm=""))[2:]
    note = ""
    if len(lines) > LINES_SHOWN or max(len(was), len(now)) > LINES_COMPARED:
        note = "Too long to show whole."
    elif not lines:
        note = "Only its line endings differ."
    sizes = (None if text is None else "present" for text in (before, after))
    return Changed(subject, next(sizes), next(sizes), note, lines[:LINES_SHOWN])


def as_columns(subject: str, before: list[Column] | None, after: list[Column] | None) -> Changed:
    was, now = (None if each is None else f"{len(each):,} columns" for each in (before, after))
    if not (before and after):
        return Changed(subject, was, now)
    words = [each.in_words for each in compare_columns(before, after)]
    return Changed(subject, was, now, "; ".join(words[:50]) or "Its order or spelling differs.")


def _share(before: float | None, after: float | None) -> str:
    if not before or after is None:
        return ""
    share = (after - before) / abs(before)
    return f"{share:+,.1%}" if abs(share) >= 0.001 else "under 0.1%"
