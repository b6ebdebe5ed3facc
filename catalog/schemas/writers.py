"""Tells a dataset's changes of schema from what its writers have said.

A writer is compared with what it said before, since another tool spells types its own way and may
list only the columns that it touches. A change that a second writer then reports is not a new one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from catalog.parsing.facts import Column
from catalog.schemas.diffing import Difference, by_name, compare

# For this long, a column that was left out and named again is one that is listed only at times.
RETURN_COUNTS_FOR = timedelta(days=35)


class Turn(NamedTuple):
    """One of the first three times in a row that a writer gave a schema."""

    asset_id: int
    at: datetime
    activity_id: str
    job_id: str | None
    schema_id: str
    writer_last_at: datetime


@dataclass
class Writer:
    said: dict[str, Column]
    unlisted: set[str]  # Known columns that its first list did not have.
    is_beside_another: bool
    platform: str
    omissions: Counter[str] = field(default_factory=Counter)  # In a row.
    returns: dict[str, list[datetime]] = field(default_factory=lambda: defaultdict(list))

    def hear(self, listed: dict[str, Column], at: datetime) -> list[Difference]:
        for name in self.omissions.keys() & listed.keys():
            self.returns[name].append(at)
            del self.omissions[name]
        omitted = [name for name in self.said if name not in listed]
        self.omissions.update(omitted)
        self.is_beside_another |= bool(self.unlisted & listed.keys())
        is_partial = self.is_beside_another and bool(self.unlisted)
        is_halved = len(omitted) >= max(len(listed), 2) and listed.keys() <= self.said.keys()
        kept = {
            name: self.said[name]
            for name in omitted
            if is_partial or not self._is_gone(name, at, is_halved)
        }
        before, self.said = self.said, listed | kept
        return compare(list(before.values()), list(self.said.values()), platform=self.platform)

    def _is_gone(self, name: str, at: datetime, is_halved: bool) -> bool:
        """An omission that may be a partial list counts only once it has been repeated."""
        returns = sum(at - then < RETURN_COUNTS_FOR for then in self.returns.get(name, ()))
        return returns < 2 and self.omissions[name] >= (3 if returns else 1 + is_halved)


def changes_of(
    turns: list[Turn], schemas: dict[str, list[Column]], platform: str
) -> Iterator[tuple[Turn, list[Difference]]]:
    known: dict[str, Column] = {}
    writers: dict[str | None, Writer] = {}
    heard_until = turns[0].at  # From any of the writers so far.
    for turn in turns:
        if not (columns := schemas[turn.schema_id]):
            continue
        listed = by_name(columns)
        if writer := writers.get(turn.job_id):
            writer.unlisted &= known.keys()
            heard = writer.hear(listed, turn.at)
            differences = [d for d in heard if _is_news(d, known, columns, platform)]
        else:
            shared = [known[name] for name in listed if name in known]
            differences = compare(shared, columns, is_same_tool=False) if known else []
            # A tool that lists nested fields, after one that did not, adds none.
            differences = [d for d in differences if "." not in d.column]
            unlisted = {name for name in known if name not in listed and "." not in name}
            writers[turn.job_id] = Writer(listed, unlisted, heard_until > turn.at, platform)
            heard_until = max(heard_until, turn.writer_last_at)
        for difference in differences:
            if difference.kind in ("removed", "renamed"):
                name = difference.before if difference.kind == "renamed" else difference.column
                known.pop(name, None)
                known.pop(name.casefold(), None)
        changed = {difference.column for difference in differences}
        known |= {name: c for name, c in listed.items() if not writer or c.name in changed}
        if differences:
            yield turn, differences


def _is_news(
    difference: Difference, known: dict[str, Column], columns: list[Column], platform: str
) -> bool:
    """False if another writer has told of it."""
    name = difference.before if difference.kind == "renamed" else difference.column
    current = known.get(name) or known.get(name.casefold())
    if difference.kind == "added" or current is None:
        return (difference.kind == "added") == (current is None)
    if difference.kind in ("removed", "renamed"):
        return True
    told = [column for column in columns if column.name == name]
    return bool(compare([current], told, platform=platform))
