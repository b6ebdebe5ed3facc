"""Writes each kind of check as SQL."""

import sys
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from catalog.checks.terms import Terms
from catalog.parsing.times import parse_time
from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.tables import Table, TableColumn, WarehouseError

FLOATS = ("real", "double", "float")
BOOLEANS = {"true": "TRUE", "false": "FALSE", "1": "TRUE", "0": "FALSE"}
BOOLEAN_NUMBERS = {"true": "1", "false": "0"}  # MySQL has no other booleans.


@dataclass(frozen=True)
class Rows:
    """The rows that a check looks at."""

    relation: str
    conditions: tuple[str, ...] = ()

    def where(self, *more: str) -> str:
        """What follows FROM."""
        conditions = " AND ".join((*self.conditions, *more))
        return f"{self.relation} WHERE {conditions}" if conditions else self.relation


def rows_in_scope(warehouse: Warehouse, table: Table, terms: Terms, time_column: str) -> Rows:
    relation = warehouse.relation(table)
    conditions = []
    if terms.where:
        from catalog.warehouses.statements import one_condition  # Loads sqlglot.

        conditions.append(one_condition(terms.where, warehouse.sql_dialect))
    if terms.latest_partition:
        names = [name for name in table.partitioned_by if not name.startswith("_PARTITION")]
        if not (names := names or [name for name in [time_column] if name]):
            raise WarehouseError("It has no partitions. Name its time column, for the latest day.")
        # Of year=2026/month=01, the latest month is that of the latest year.
        latest: list[str] = []
        for column in map(table.column, names):
            value = warehouse.quote(column.name)
            value = f"CAST({value} AS DATE)" if column.family == "time" else value
            # One row from the future would be the only one that is ever checked.
            past = [f"{value} <= CURRENT_DATE"] if column.family == "time" else []
            within = Rows(relation, tuple(latest)).where(*past)
            latest.append(f"{value} {'>=' if past else '='} (SELECT MAX({value}) FROM {within})")
        conditions += latest
    return Rows(relation, tuple(conditions))


def failing_condition(
    warehouse: Warehouse, kind: str, columns: list[TableColumn], terms: Terms
) -> str:
    """For the kinds that judge each row alone. Only not_null minds a null."""
    column, name = columns[0], warehouse.quote(columns[0].name)
    if kind == "not_null":
        return f"({' OR '.join(f'{warehouse.quote(each.name)} IS NULL' for each in columns)})"
    if kind == "matches":
        return f"NOT ({warehouse.matches(warehouse.as_text(name), terms.pattern)})"
    is_plain = column.family in ("number", "boolean")
    value = warehouse.time_of(column) if column.family == "time" else name
    if kind == "accepted_values":
        value = value if is_plain or column.family == "time" else warehouse.as_exact_text(name)
        listed = ", ".join(_constant(warehouse, column, each) for each in terms.values)
        return f"{value} NOT IN ({listed})"
    if column.family not in ("number", "time"):
        raise WarehouseError(f"{column.name} is {column.type}, not a number or a time.")
    bounds = (("<", terms.min), (">", terms.max))
    outside = [f"{value} {sign} {_constant(warehouse, column, at)}" for sign, at in bounds if at]
    if not terms.max and column.type.lower().startswith(FLOATS):  # NaN sorts above every number.
        outside.append(f"{warehouse.as_number(value)} > {sys.float_info.max}")
    return f"({' OR '.join(outside)})"


def orphan_condition(warehouse: Warehouse, column: TableColumn, other: Table, key: str) -> str:
    """The other table's column is renamed, so that the bare name can only mean this table's."""
    name, other_name = warehouse.quote(column.name), warehouse.quote(other.column(key).name)
    parents = f"(SELECT {other_name} AS headwater_key FROM {warehouse.relation(other)}) AS parents"
    return (
        f"{name} IS NOT NULL AND NOT EXISTS (SELECT 1 FROM {parents} WHERE headwater_key = {name})"
    )


def duplicates(warehouse: Warehouse, rows: Rows, columns: list[TableColumn], shown: str) -> str:
    """Each repeated value, as `shown` gives it, and its count."""
    names = [warehouse.quote(column.name) for column in columns]
    present = rows.where(*(f"{name} IS NOT NULL" for name in names))
    return (
        f"SELECT {shown}, COUNT(*) AS copies FROM {present} "
        f"GROUP BY {', '.join(names)} HAVING COUNT(*) > 1"
    )


def _constant(warehouse: Warehouse, column: TableColumn, text: str) -> str:
    try:
        if column.family == "time":
            return warehouse.moment(parse_time(text))
        if column.family == "boolean":
            return BOOLEANS[text.lower()]
        if column.family == "number":
            number = Decimal(BOOLEAN_NUMBERS.get(text.lower(), text))
            if not number.is_finite() or abs(number.adjusted()) > 300:
                raise InvalidOperation
            return f"{number:f}"
    except (ValueError, KeyError, InvalidOperation):
        raise WarehouseError(
            f"'{text}' cannot be a value of {column.name}, a {column.family}."
        ) from None
    return warehouse.literal(text)
