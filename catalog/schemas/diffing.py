"""What differs between two lists of columns, and whether it can break a reader."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

from catalog.parsing.facts import Column
from catalog.schemas.types import are_alike, is_widening, parse_type

MOST_RENAME_PAIRS = 10_000


class Difference(Struct, frozen=True):
    kind: Literal["added", "removed", "retyped", "nullability", "renamed"]
    column: str
    is_breaking: bool
    before: str = ""  # A type, a nullability or, for a rename, a name.
    after: str = ""

    @property
    def in_words(self) -> str:
        return {
            "added": f"{self.column} was added",
            "removed": f"{self.column} was removed",
            "retyped": f"{self.column} changed from {self.before} to {self.after}",
            "nullability": f"{self.column} became {self.after}",
            "renamed": f"{self.before} was likely renamed to {self.after}",
        }[self.kind]


def summary_of(differences: Sequence[Difference]) -> str:
    gravest = sorted(differences, key=lambda difference: not difference.is_breaking)
    more = f", and {len(gravest) - 2} more" if len(gravest) > 2 else ""
    return ", ".join(difference.in_words[:200] for difference in gravest[:2]) + more


def by_name(columns: Sequence[Column]) -> dict[str, Column]:
    """Tools differ in the case of a name, so it counts only where two columns need it."""
    folded = {column.name.casefold(): column for column in columns}
    return folded if len(folded) == len(columns) else {column.name: column for column in columns}


def compare(
    before: Sequence[Column], after: Sequence[Column], is_same_tool: bool = True, platform: str = ""
) -> list[Difference]:
    old, new = by_name(before), by_name(after)
    found = [
        difference
        for name in new
        if name in old
        for difference in _compare_column(old[name], new[name], is_same_tool, platform)
    ]
    gone, come = ([name for name in a if name not in b] for a, b in ((old, new), (new, old)))
    for was, now in _renames(gone, come, old, new):
        gone.remove(was)
        come.remove(now)
        found.append(Difference("renamed", new[now].name, True, old[was].name, new[now].name))
    found += [Difference("removed", old[name].name, True, before=old[name].type) for name in gone]
    return found + [Difference("added", new[n].name, False, after=new[n].type) for n in come]


def _compare_column(
    old: Column, new: Column, is_same_tool: bool, platform: str
) -> list[Difference]:
    if (old.type, old.is_nullable) == (new.type, new.is_nullable):
        return []
    was, now = parse_type(old.type, platform), parse_type(new.type, platform)
    found = []
    if not are_alike(was, now, is_same_tool):
        found.append(Difference("retyped", new.name, not is_widening(was, now), old.type, new.type))
    could = was.is_nullable if old.is_nullable is None else old.is_nullable
    can = now.is_nullable if new.is_nullable is None else new.is_nullable
    if is_same_tool and could is not None and can is not None and could != can:
        words = ("required", "nullable")
        found.append(Difference("nullability", new.name, can, words[could], words[can]))
    return found


def _renames(
    gone: list[str], come: list[str], old: dict[str, Column], new: dict[str, Column]
) -> list[tuple[str, str]]:
    """Pairs of one type that have a similar name, or the same place among the columns."""
    if not 0 < len(gone) * len(come) <= MOST_RENAME_PAIRS:
        return []
    old_places, new_places = ({name: at for at, name in enumerate(each)} for each in (old, new))
    scored = [
        (
            SequenceMatcher(None, was[:100], now[:100]).ratio()
            + 0.4 * (old_places[was] == new_places[now]),
            was,
            now,
        )
        for was in gone
        for now in come
        if are_alike(parse_type(old[was].type), parse_type(new[now].type), is_same_tool=True)
    ]
    pairs: dict[str, str] = {}
    for score, was, now in sorted(scored, reverse=True):
        if score >= 0.6 and was not in pairs and now not in pairs.values():
            pairs[was] = now
    return list(pairs.items())
