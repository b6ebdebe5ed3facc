"""A curation as one flat mapping, so that edits, conflicts and restores go value by value."""

from typing import Any

from catalog.models import Curation

Values = dict[str, Any]

FIELDS = [
    field.attname
    for field in Curation._meta.concrete_fields
    if field.name not in ("asset", "columns", "set_by_yaml")
]


def column_key(column: str, field: str) -> str:
    return f"columns.{field}.{column}"


def split_key(key: str) -> tuple[str | None, str]:
    """Its column, if it has one, and its field."""
    if not key.startswith("columns."):
        return None, key
    _, field, column = key.split(".", 2)
    return column, field


def values_of(curation: Curation) -> Values:
    """Without what is blank. Only "not certified" is a statement."""
    values = {name: getattr(curation, name) for name in FIELDS}
    for column, fields in curation.columns.items():
        values |= {column_key(column, name): value for name, value in fields.items()}
    return {key: value for key, value in values.items() if stated(key, value) is not None}


def stated(key: str, value: Any) -> Any:
    return value if value or key == "is_certified" else None


def set_values(curation: Curation, values: Values) -> None:
    """None clears one."""
    blank = Curation()
    for key, value in values.items():
        column, field = split_key(key)
        if column is None:
            setattr(curation, key, getattr(blank, key) if value is None else value)
            continue
        fields = curation.columns.pop(column, {}) | {field: value}
        if kept := {name: each for name, each in fields.items() if each}:
            curation.columns[column] = kept


def from_json(stored: dict[str, Any] | None) -> Curation:
    """As a revision keeps it."""
    fields = [f for f in Curation._meta.concrete_fields if f.attname in (stored or {})]
    return Curation(**{f.attname: f.to_python((stored or {})[f.attname]) for f in fields})
