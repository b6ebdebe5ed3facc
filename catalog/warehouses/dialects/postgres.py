import math
from collections.abc import Sequence
from typing import Any

import psycopg

from catalog.warehouses.addresses import Address
from catalog.warehouses.dialects import postgres_catalog
from catalog.warehouses.dialects.base import (
    CONNECT_SECONDS,
    TAG,
    Crawl,
    Row,
    Warehouse,
    host_and_port,
)
from catalog.warehouses.dialects.postgres_loads import load_between, rows_changed
from catalog.warehouses.tables import Load, Statement, Table, TableColumn

# Set for each transaction, since SQL can change a session's defaults and poolers share sessions.
# Without row_security, a policy that hides rows is an error, where it would let every check pass.
BEGIN = """
    BEGIN READ ONLY;
    SET LOCAL statement_timeout = {milliseconds}; SET LOCAL lock_timeout = '20s';
    SET LOCAL TimeZone = 'UTC'; SET LOCAL standard_conforming_strings = on;
    SET LOCAL extra_float_digits = 3; SET LOCAL work_mem = '64MB'; SET LOCAL jit = off;
    SET LOCAL row_security = off
"""
CAN_WRITE = """
    SELECT has_database_privilege(current_database(), 'CREATE') OR EXISTS (
        SELECT FROM pg_class
        WHERE relkind IN ('r', 'p') AND relpersistence <> 't'
            AND has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
    )
"""
STATISTICS_SCHEMA = """
    SELECT extnamespace::regnamespace::text FROM pg_extension
    WHERE extname = 'pg_stat_statements' AND pg_has_role('pg_read_all_stats', 'USAGE')
"""
STATEMENTS = """
    SELECT query, pg_get_userbyid(userid), calls, 'public'
    FROM {schema}.pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class Postgres(Warehouse):
    title = "PostgreSQL"
    example = "postgresql://USER:PASSWORD@HOST:5432/DATABASE?sslmode=require"
    grants = (
        "CREATE ROLE headwater LOGIN PASSWORD '...';\n"
        "GRANT USAGE ON SCHEMA analytics TO headwater;\n"
        "GRANT SELECT ON ALL TABLES IN SCHEMA analytics TO headwater;\n"
        "ALTER DEFAULT PRIVILEGES IN SCHEMA analytics GRANT SELECT ON TABLES TO headwater;\n"
        "GRANT pg_read_all_stats TO headwater;  -- readers, with pg_stat_statements"
    )
    sql_dialect = "postgres"
    text_type = "TEXT"

    @classmethod
    def identify(cls, address: Address, key: str) -> tuple[str, str]:
        if not (address.host and address.path):
            raise ValueError(f"Name the host and the database: {cls.example}")
        return f"postgres://{host_and_port(address, 5432)}", f"{address.path}."

    def connect(self) -> Any:
        address = self.address
        given = {"connect_timeout": CONNECT_SECONDS, **address.options, "application_name": TAG}
        place = {"host": address.host, "port": address.port or 5432, "dbname": address.path}
        account = {"user": address.user or None, "password": address.password or None}
        # Without these, a peer that vanishes in mid-query would hold the scan for hours.
        alive = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
        parameters: dict[str, Any] = alive | given | place | account | {"client_encoding": "utf8"}
        return psycopg.connect(**parameters, autocommit=True, prepare_threshold=None)

    def run(self, connection: Any, sql: str, timeout_seconds: float) -> list[Row]:
        connection.execute(BEGIN.format(milliseconds=math.ceil(timeout_seconds * 1_000)))
        try:
            # Streaming uses the extended protocol, in which the server refuses a second statement.
            size = 1_000 if psycopg.capabilities.has_stream_chunked() else 1
            return list(connection.cursor().stream(sql, size=size))
        finally:
            if not connection.closed:
                connection.execute("ROLLBACK")

    def describe(self, error: Exception) -> str:
        if isinstance(error, psycopg.errors.RaiseException):
            return "A function in the warehouse raised an error."  # Its text may be anything.
        if isinstance(error, psycopg.errors.NumericValueOutOfRange):
            return "A number is out of range."  # Its text begins with the value.
        return str(error).removeprefix("connection failed: ")

    def list_tables(self, crawl: Crawl) -> list[Table]:
        return postgres_catalog.list_tables(self, crawl)

    def is_dropped(self, missing: Table, listed: Sequence[Table]) -> bool:
        return True  # pg_class lists every table, whatever the grants.

    def load_between(self, before: Table, now: Table) -> Load | None:
        return load_between(self, before, now)

    def rows_changed(self, before: Table, now: Table) -> bool:
        return rows_changed(before, now)

    def can_write(self) -> bool | None:
        return bool(self.query(CAN_WRITE)[0][0])

    def statements(self) -> list[Statement] | None:
        for (schema,) in self.query(STATISTICS_SCHEMA):
            return [Statement(*row) for row in self.query(STATEMENTS.format(schema=schema))]
        return None

    def relation(self, table: Table) -> str:
        return ".".join(map(self.quote, table.path[1:]))

    def epoch(self, time: str) -> str:
        return f"date_part('epoch', {time})"  # EXTRACT gives a numeric, at several times the cost.

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.literal(pattern)}"

    def is_worth_grouping(self, column: TableColumn) -> bool:
        return column.family == "text" and column.type.startswith(("text", "character", "enum"))

    def count_if(self, condition: str) -> str:
        return f"count(*) FILTER (WHERE {condition})"

    def bucket(self, number: str, edges: Sequence[float]) -> str:
        starts = ",".join(repr(math.nextafter(edge, math.inf)) for edge in edges)
        return f"width_bucket({number}, '{{{starts}}}'::float8[])"

    def percentiles(self, number: str, rows: str) -> list[float]:
        shares = ",".join(str(percent / 100) for percent in range(101))
        ordered = f"percentile_disc('{{{shares}}}'::float8[]) WITHIN GROUP (ORDER BY {number})"
        return self.scan(f"SELECT {ordered} FROM {rows}")[0][0] or []
