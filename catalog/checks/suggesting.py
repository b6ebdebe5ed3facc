"""Checks that a dataset's latest profile and keys already satisfy."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from catalog.models import Profile
from catalog.parsing.names import address_of
from catalog.warehouses.tables import Table

FEWEST_ROWS = 20
MOST_ACCEPTED_VALUES = 10


@dataclass(frozen=True)
class Suggestion:
    kind: str
    column: str
    words: str
    reason: str
    fields: dict[str, Any]

    @property
    def key(self) -> str:
        return f"{self.kind} {self.column}"

    @property
    def form_data(self) -> dict[str, Any]:
        return {"columns": [self.column] if self.column else [], **self.fields}


def suggest(
    profile: Profile, table: Table, namespace: str, covered: Collection[tuple[str, str]]
) -> list[Suggestion]:
    """`covered` holds the kind and column of each check that there is."""
    rows = profile.row_count or 0
    if rows < FEWEST_ROWS:
        return []
    found = [Suggestion("row_count", "", "It is never empty", f"It has {rows:,} rows", {"min": 1})]
    nullable = {column.name: column.is_nullable for column in table.columns}
    for column in profile.columns:
        if column["name"] in nullable and "nulls" in column:
            found += _for_column(column, rows, nullable[column["name"]])
    for key in table.foreign_keys:
        if len(key.columns) == len(key.target_columns) == 1:
            fields = {
                "other": address_of(namespace, key.target),
                "other_column": key.target_columns[0],
            }
            words = f"{key.columns[0]} is found in {key.target}"
            found.append(
                Suggestion("relationships", key.columns[0], words, "A foreign key", fields)
            )
    return [each for each in found if (each.kind, each.column) not in covered]


def _for_column(column: dict[str, Any], rows: int, is_nullable: bool) -> Iterator[Suggestion]:
    name, distinct, top = column["name"], column.get("distinct", 0), column.get("top", [])
    is_whole = all(float(value).is_integer() for _, value in column.get("quantiles", ()))
    if is_nullable and not column["nulls"]:
        yield Suggestion("not_null", name, f"{name} is never null", "No nulls", {})
    if distinct == rows and column["family"] in ("number", "text") and is_whole:
        yield Suggestion("unique", name, f"{name} is unique", "Every value differs", {})
    elif column["family"] == "number" and column.get("min", -1) >= 0 and not name.endswith("id"):
        reason = f"The least is {column['min']:,.15g}"
        yield Suggestion("between", name, f"{name} is at least 0", reason, {"min": 0})
    values = sorted(value for _, value, _ in top if value and value == value.strip())
    is_few = 0 < distinct <= min(MOST_ACCEPTED_VALUES, rows // 10)
    if column["family"] == "text" and is_few and len(values) == distinct:
        words = f"{name} is one of {', '.join(values)}"
        yield Suggestion("accepted_values", name, words, "Its only values", {"values": values})
