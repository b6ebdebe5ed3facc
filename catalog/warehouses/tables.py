"""What a crawl learns of a table, in the same terms for every warehouse."""

import re
from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Family = Literal["number", "time", "boolean", "text", "other"]

_FAMILIES: dict[Family, re.Pattern[str]] = {
    "other": re.compile(r".*(\[\d*\]|range)$|array|struct|record|map|union|interval"),
    "number": re.compile(
        r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?\b|(big)?(numeric|decimal)|number|real"
        r"|double|float"
    ),
    "time": re.compile(r"timestamp|date"),
    "boolean": re.compile(r"bool"),
    "text": re.compile(r"n?(var|bp)?char|(tiny|medium|long|ci)?text|string|enum|uuid"),
}


class WarehouseError(Exception):
    """Why something could not be done, in words that hold no credential and no value."""


class Unavailable(WarehouseError):
    """Asking for less would not help: there is no connection, or no time left."""


class TableColumn(Struct, omit_defaults=True):
    name: str
    type: str
    is_nullable: bool = True
    comment: str = ""

    @property
    def family(self) -> Family:
        spelt = self.type.lower()
        return next((name for name, found in _FAMILIES.items() if found.match(spelt)), "other")


class ForeignKey(Struct):
    columns: list[str]
    target: str  # A table's full name.
    target_columns: list[str]


class Table(Struct, omit_defaults=True):
    path: list[str]  # The parts of its name: database, schema and table.
    is_view: bool = False
    comment: str = ""
    columns: list[TableColumn] = []
    primary_key: list[str] = []
    foreign_keys: list[ForeignKey] = []
    partitioned_by: list[str] = []
    partition_count: int | None = None
    view_sql: str = ""
    files: list[str] = []
    is_readable: bool = True
    row_count: int | None = None
    size_bytes: int | None = None
    signals: dict[str, Any] = {}  # Whatever its dialect compares to notice a load.

    @property
    def full_name(self) -> str:
        return ".".join(self.path)

    def column(self, name: str) -> TableColumn:
        """In any letter case, unless two differ only by that."""
        found = [each for each in self.columns if each.name == name] or [
            each for each in self.columns if each.name.casefold() == name.casefold()
        ]
        if len(found) != 1:
            raise WarehouseError(f"{self.path[-1]} has no column named {name}.")
        return found[0]


class Load(NamedTuple):
    rows_added: int | None = None
    at: datetime | None = None  # Where the warehouse keeps the time.


class Statement(NamedTuple):
    """A query that someone ran, from the warehouse's own statistics."""

    sql: str
    reader: str
    calls: int
    schema: str
