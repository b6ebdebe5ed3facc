import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from catalog.warehouses.addresses import Address
from catalog.warehouses.dialects.base import (
    CONNECT_SECONDS,
    TAG,
    Crawl,
    Row,
    Warehouse,
    host_and_port,
)
from catalog.warehouses.tables import (
    ForeignKey,
    Load,
    Statement,
    Table,
    TableColumn,
    WarehouseError,
)

MARIADB_LIMITS = "max_statement_time = {seconds}"
MYSQL_LIMITS = "max_execution_time = {seconds}000, information_schema_stats_expiry = 0"
TLS_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key")
NO_SUCH_TABLE = "There is no such table."
LISTINGS = (
    """SELECT table_schema, table_name, table_type = 'VIEW', table_comment, table_rows,
        data_length + index_length, UNIX_TIMESTAMP(update_time), UNIX_TIMESTAMP(create_time),
        UNIX_TIMESTAMP()
    FROM information_schema.tables WHERE {scope}""",
    """SELECT table_schema, table_name, column_name, column_type, is_nullable = 'YES',
        column_comment
    FROM information_schema.columns WHERE {scope} ORDER BY ordinal_position""",
    """SELECT table_schema, table_name, constraint_name, column_name, referenced_table_schema,
        referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE {scope} ORDER BY ordinal_position""",
    "SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE {scope}",
    """SELECT table_schema, table_name, MIN(partition_expression), COUNT(*)
    FROM information_schema.partitions WHERE {scope} AND partition_name IS NOT NULL
    GROUP BY table_schema, table_name""",
)
STATEMENTS = """
    SELECT digest_text, '', count_star, COALESCE(schema_name, '')
    FROM performance_schema.events_statements_summary_by_digest WHERE digest_text IS NOT NULL
"""


class MySQL(Warehouse):
    title = "MySQL or MariaDB"
    example = "mysql://USER:PASSWORD@HOST:3306/DATABASE"
    grants = (
        "CREATE USER headwater IDENTIFIED BY '...';\n"
        "GRANT SELECT, SHOW VIEW ON shop.* TO headwater;\n"
        "GRANT SELECT ON performance_schema.* TO headwater;  -- popularity"
    )
    extra = "mysql"
    sql_dialect = "mysql"
    name_quote = "`"
    has_backslash_escapes = True
    number_type = "DOUBLE"

    @classmethod
    def identify(cls, address: Address, key: str) -> tuple[str, str]:
        if not address.host:
            raise ValueError(f"Name the host: {cls.example}")
        if address.options.keys() - {*TLS_OPTIONS, "charset"}:
            raise ValueError(f"The only options after ? are {', '.join(TLS_OPTIONS)}.")
        return f"mysql://{host_and_port(address, 3306)}", address.path and f"{address.path}."

    def connect(self) -> Any:
        import pymysql

        address = self.address
        tls: dict[str, Any] = {k: v for k, v in address.options.items() if k in TLS_OPTIONS}
        if "ssl_ca" in tls:
            tls |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
        return pymysql.connect(
            host=address.host,
            port=address.port or 3306,
            user=address.user,
            password=address.password.encode(),
            database=address.path or None,
            program_name=TAG,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=math.ceil(self.limits.timeout_seconds) + CONNECT_SECONDS,
            **tls,
        )

    def run(self, connection: Any, sql: str, timeout_seconds: float) -> list[Row]:
        limits = MARIADB_LIMITS if "MariaDB" in connection.server_version else MYSQL_LIMITS
        limits = limits.format(seconds=math.ceil(timeout_seconds))
        cursor = connection.cursor()
        cursor.execute(f"SET SESSION sql_mode = '', time_zone = '+00:00', {limits}")
        cursor.execute("START TRANSACTION READ ONLY")
        try:
            # Query statistics drop comments, so the tag is also a name.
            cursor.execute(f"WITH {TAG} AS (SELECT 1) {sql}" if sql.startswith("SELECT") else sql)
            return list(cursor.fetchall())
        finally:
            if connection.open:
                connection.rollback()

    def describe(self, error: Exception) -> str:
        if error.args[:1] in ((1146,), (1049,)):
            return NO_SUCH_TABLE
        return str(error.args[-1] if error.args else error)

    def list_tables(self, crawl: Crawl) -> list[Table]:
        scope = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
        if self.address.path:
            scope = f"table_schema = {self.literal(self.address.path)}"
        listed, columns, keys, views, partitions = self.each(
            self.query, [listing.format(scope=scope) for listing in LISTINGS]
        )
        tables = {}
        for schema, name, is_view, comment, rows, size, modified, created, now in listed:
            table = tables[schema, name] = Table([schema, name], bool(is_view))
            if not is_view:
                table.comment, table.row_count, table.size_bytes = comment, rows, size and int(size)
                modified, created = int(modified or 0), int(created or 0)
                # Its clock has whole seconds, so a second change in this one would not move it.
                table.signals = {"modified": modified, "created": created, "open": modified >= now}
                if modified >= now:
                    table.signals["rows"] = rows
        unlisted = Table([])  # For one that was made between two of the queries.
        for schema, name, column, kind, is_nullable, comment in columns:
            found = TableColumn(column, kind, bool(is_nullable), comment)
            tables.get((schema, name), unlisted).columns.append(found)
        foreign: dict[tuple[str, ...], ForeignKey] = {}
        for schema, name, constraint, column, *target, target_column in keys:
            table = tables.get((schema, name), unlisted)
            if constraint == "PRIMARY":
                table.primary_key.append(column)
            elif target_column:
                key = foreign.setdefault(
                    (schema, name, constraint), ForeignKey([], ".".join(target), [])
                )
                table.foreign_keys += [] if key.columns else [key]
                key.columns.append(column)
                key.target_columns.append(target_column)
        for schema, name, view_sql in views:
            tables.get((schema, name), unlisted).view_sql = view_sql
        for schema, name, expression, count in partitions:
            table = tables.get((schema, name), unlisted)
            table.partitioned_by = re.findall("`([^`]+)`", expression or "")
            table.partition_count = count
        return [table for table in tables.values() if crawl.wants(table.full_name)]

    def load_between(self, before: Table, now: Table) -> Load | None:
        """Only a commit sets the time of change. The row count that confirms it is an estimate."""
        modified, earlier = now.signals.get("modified"), before.signals.get("modified")
        if not modified or (modified == earlier and not before.signals.get("open")):
            return None
        is_new = now.signals["created"] != before.signals.get("created")
        # A rebuild by ALTER TABLE is a new table too, but has no time of change until written.
        is_written = modified != earlier and modified >= now.signals["created"]
        is_refilled = is_new and is_written and now.row_count and now.columns == before.columns
        if is_refilled or (now.row_count or 0) > (before.row_count or 0):
            return Load(at=datetime.fromtimestamp(modified, UTC))
        return None

    def rows_changed(self, before: Table, now: Table) -> bool:
        return before.signals != now.signals or super().rows_changed(before, now)

    def is_dropped(self, missing: Table, listed: Sequence[Table]) -> bool:
        try:
            self.query(f"SELECT 1 FROM {self.relation(missing)} WHERE FALSE")
        except WarehouseError as error:
            return str(error) == NO_SUCH_TABLE
        return False

    def can_write(self) -> bool | None:
        granted = " ".join(row[0].partition(" ON ")[0] for row in self.query("SHOW GRANTS"))
        return bool(re.search(r"\b(ALL|INSERT|UPDATE|DELETE|DROP|ALTER|CREATE)\b", granted))

    def statements(self) -> list[Statement] | None:
        # A digest writes a list of values as (...), which is not SQL.
        rows = self.query(STATEMENTS)
        return [Statement(text.replace("...", "?"), *rest) for text, *rest in rows] or None

    def as_text(self, expression: str) -> str:
        return f"CONVERT({expression} USING utf8mb4) COLLATE utf8mb4_bin"

    def as_exact_text(self, expression: str) -> str:
        return f"CAST({self.as_text(expression)} AS BINARY)"

    def epoch(self, time: str) -> str:
        return f"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {time}) / 1e6"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} REGEXP {self.literal(pattern)}"
