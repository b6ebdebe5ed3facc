import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from catalog.warehouses.addresses import Address
from catalog.warehouses.dialects.base import CONNECT_SECONDS, Crawl, Row, Warehouse
from catalog.warehouses.tables import ForeignKey, Load, Table, TableColumn, WarehouseError

SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "1GB",
    "temp_directory": "",  # It would spill beside the user's file.
}
LOCK_DOWN = """
    SET GLOBAL TimeZone = 'UTC';
    SET enable_external_access = false;
    SET lock_configuration = true
"""
OWN = "database_name = current_database()"
LISTINGS = (
    f"""SELECT database_name, schema_name, table_name, comment, '', estimated_size
    FROM duckdb_tables() WHERE {OWN}
    UNION ALL SELECT database_name, schema_name, view_name, comment, sql, NULL
    FROM duckdb_views() WHERE {OWN} AND NOT internal""",
    f"""SELECT schema_name, table_name, column_name, data_type, is_nullable, coalesce(comment, '')
    FROM duckdb_columns() WHERE {OWN} AND NOT internal ORDER BY column_index""",
    f"""SELECT schema_name, table_name, constraint_column_names, referenced_table,
        referenced_column_names
    FROM duckdb_constraints() WHERE {OWN} AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')""",
)
MEASURED_AT_ONCE = 100
_opening = threading.Lock()  # Connections to one file share its settings.


class DuckDB(Warehouse):
    title = "DuckDB"
    example = "duckdb:///data/shop.duckdb"
    grants = "chmod u=r /data/shop.duckdb  # Headwater's user only needs to read the file"
    extra = "duckdb"
    sql_dialect = "duckdb"
    number_type = "DOUBLE"

    @classmethod
    def identify(cls, address: Address, key: str) -> tuple[str, str]:
        return f"duckdb://{address.path}", ""

    def connect(self) -> Any:
        import duckdb

        give_up_at = time.monotonic() + CONNECT_SECONDS
        while True:
            try:
                with _opening:
                    connection = duckdb.connect(self.address.path, True, SETTINGS)
                    locked = "SELECT current_setting('lock_configuration')"
                    if connection.execute(locked).fetchall() != [(True,)]:
                        connection.execute(LOCK_DOWN)
                    return connection
            except duckdb.IOException as error:
                if "lock" not in str(error):
                    raise
                if time.monotonic() > give_up_at:
                    raise WarehouseError("another program is writing to the file.") from None
                time.sleep(0.25)

    def release(self, connection: Any) -> None:
        connection.close()  # A reader locks out the pipeline that writes the file.

    def run(self, connection: Any, sql: str, timeout_seconds: float) -> list[Row]:
        # Read-only mode still allows COPY TO.
        if [each.type.name for each in connection.extract_statements(sql)] != ["SELECT"]:
            raise WarehouseError("Only one SELECT may run.")
        timer = threading.Timer(timeout_seconds, connection.interrupt)
        connection.execute("BEGIN TRANSACTION READ ONLY")
        timer.start()
        try:
            return list(connection.execute(sql).fetchall())
        finally:
            timer.cancel()
            connection.execute("ROLLBACK")

    def list_tables(self, crawl: Crawl) -> list[Table]:
        # Read first, so that a write during the crawl is measured again by the next.
        files = [Path(self.address.path), Path(f"{self.address.path}.wal")]
        modified = max((file.stat().st_mtime for file in files if file.exists()), default=0)
        listed, columns, keys = map(self.query, LISTINGS)
        tables = {}
        for database, schema, name, comment, view_sql, slots in listed:
            table = Table([database, schema, name], bool(view_sql), comment or "")
            table.view_sql = view_sql.strip(" ;\n")
            table.signals = {} if view_sql else {"modified": modified, "slots": slots}
            tables[schema, name] = table
        unlisted = Table(["", "", ""])
        for schema, name, *column in columns:
            tables.get((schema, name), unlisted).columns.append(TableColumn(*column))
        for schema, name, names, target, target_names in keys:
            table = tables.get((schema, name), unlisted)
            if target:
                key = ForeignKey(names, ".".join([*table.path[:2], target]), target_names)
                table.foreign_keys.append(key)
            else:
                table.primary_key = names
        wanted = [table for table in tables.values() if crawl.wants(table.full_name)]
        changed = [t for t in wanted if not t.is_view and not self.reuse_measure(t, crawl)]
        for start in range(0, len(changed), MEASURED_AT_ONCE):
            self.measure(changed[start : start + MEASURED_AT_ONCE])
        return wanted

    def reuse_measure(self, table: Table, crawl: Crawl) -> bool:
        known = crawl.known.get(table.full_name)
        if not known or any(known.signals.get(k) != v for k, v in table.signals.items()):
            return False
        table.row_count, table.signals = known.row_count, known.signals
        return True

    def measure(self, tables: Sequence[Table]) -> None:
        """A file's time says only that something changed; a count and a checksum say what."""
        checksum = "sum(hash(headwater_row))::VARCHAR" if self.limits.may_scan_rows else "NULL"
        selects = (
            f"SELECT {index}, count(*), {checksum} FROM {self.relation(table)} AS headwater_row"
            for index, table in enumerate(tables)
        )
        for index, rows, content in self.query(" UNION ALL ".join(selects)):
            tables[index].row_count, tables[index].signals["content"] = rows, content

    def load_between(self, before: Table, now: Table) -> Load | None:
        if not now.row_count or before.row_count is None or now.signals == before.signals:
            return None
        at, added = datetime.fromtimestamp(now.signals["modified"], UTC), now.row_count
        added -= before.row_count
        if added > 0:
            return Load(added, at)
        contents = {each.signals.get("content") for each in (before, now)}
        is_same_shape = [(c.name, c.type) for c in before.columns] == [
            (c.name, c.type) for c in now.columns
        ]
        is_changed = len(contents) == 2 and None not in contents and is_same_shape
        return Load(at=at) if is_changed and not self.only_lost_rows(before, now) else None

    def rows_changed(self, before: Table, now: Table) -> bool:
        is_rewritten = before.signals.get("content") != now.signals.get("content")
        return is_rewritten or super().rows_changed(before, now)

    def only_lost_rows(self, before: Table, now: Table) -> bool:
        """Deleted rows keep their slots, or are swept away; neither tells of new data."""
        return (now.row_count or 0) < (before.row_count or 0) and bool(
            now.signals["slots"] <= before.signals["slots"]
        )

    def is_dropped(self, missing: Table, listed: Sequence[Table]) -> bool:
        return True

    def epoch(self, time: str) -> str:
        return f"epoch({time})"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.literal(pattern)})"

    def percentiles(self, number: str, rows: str) -> list[float]:
        shares = [percent / 100 for percent in range(101)]
        return self.scan(f"SELECT quantile_disc({number}, {shares}) FROM {rows}")[0][0] or []
