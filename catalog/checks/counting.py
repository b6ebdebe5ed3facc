"""Counts the rows that meet each of many conditions, in one pass over a table."""

from collections.abc import Sequence
from typing import NamedTuple

from catalog.checks.queries import Rows
from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.tables import Table, TableColumn

GROUPED_FROM_ROWS = 100_000
SAMPLE_ROWS, FEW_GROUPS = 10_000, 2_500


class Condition(NamedTuple):
    sql: str
    on_value_of: TableColumn | None = None  # Where it tests nothing but this column's text.


def count_each(
    warehouse: Warehouse, table: Table, rows: Rows, conditions: Sequence[Condition]
) -> list[int]:
    """All the rows, and then those that meet each condition. Raises WarehouseError."""
    repeating = _repeating(warehouse, table, conditions)
    if not repeating:
        counts = "".join(f", {warehouse.count_if(each.sql)}" for each in conditions)
        return list(warehouse.scan(f"SELECT COUNT(*){counts} FROM {rows.where()}")[0])
    # Text is slow to match, so each value is tested once, not each row.
    keys = ", ".join(map(warehouse.quote, repeating))
    inner, outer = ["COUNT(*) AS headwater_rows"], ["SUM(headwater_rows)"]
    for place, (condition, column) in enumerate(conditions):
        if column and column.name in repeating:
            outer.append(f"SUM(CASE WHEN {condition} THEN headwater_rows END)")
        else:
            inner.append(f"{warehouse.count_if(condition)} AS headwater_{place}")
            outer.append(f"SUM(headwater_{place})")
    groups = f"SELECT {keys}, {', '.join(inner)} FROM {rows.where()} GROUP BY {keys}"
    [found] = warehouse.scan(f"SELECT {', '.join(outer)} FROM ({groups}) AS grouped")
    return [int(count or 0) for count in found]


def _repeating(warehouse: Warehouse, table: Table, conditions: Sequence[Condition]) -> list[str]:
    """The tested columns, if the first rows hold few combinations of them."""
    columns = (each.on_value_of for each in conditions if each.on_value_of)
    names = sorted({column.name for column in columns if warehouse.is_worth_grouping(column)})
    if not names or (table.row_count or 0) < GROUPED_FROM_ROWS:
        return []
    keys = ", ".join(map(warehouse.quote, names))
    first = f"SELECT {keys} FROM {warehouse.relation(table)} LIMIT {SAMPLE_ROWS}"
    groups = f"SELECT DISTINCT {keys} FROM ({first}) AS first_rows"
    [(count,)] = warehouse.scan(f"SELECT COUNT(*) FROM ({groups}) AS grouped")
    return names if count <= FEW_GROUPS else []
