"""Queries by a table's time column."""

from datetime import UTC, datetime, timedelta

from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.tables import Table, TableColumn, WarehouseError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def time_in(warehouse: Warehouse, column: TableColumn) -> str:
    if column.family != "time":
        raise WarehouseError(f"{column.name} is {column.type}, not a date or a timestamp.")
    return warehouse.time_of(column)


def from_epoch(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=float(seconds))


def newest_row_at(
    warehouse: Warehouse, table: Table, column: TableColumn, now: datetime
) -> datetime | None:
    """Rows from the future are left out, or one of them would keep a table fresh for ever."""
    newest = warehouse.epoch(f"MAX({time_in(warehouse, column)})")
    past = rows_between(warehouse, table, column, EPOCH, now)
    [(seconds,)] = warehouse.scan(f"SELECT {newest} FROM {past}")
    return None if seconds is None else from_epoch(seconds)


def rows_between(
    warehouse: Warehouse,
    table: Table,
    column: TableColumn,
    after: datetime | None,
    until: datetime | None,
) -> str:
    """What follows FROM."""
    time = time_in(warehouse, column)
    bounds = [
        f"{time} {sign} {warehouse.moment(at)}" for sign, at in ((">", after), ("<=", until)) if at
    ]
    return warehouse.relation(table) + (f" WHERE {' AND '.join(bounds)}" if bounds else "")


def count_rows(warehouse: Warehouse, rows: str) -> int:
    return int(warehouse.scan(f"SELECT COUNT(*) FROM {rows}")[0][0])
