"""SQL as the parsers hand it on. Nothing here parses it: see `catalog.parsing.sql`."""

from collections.abc import Iterable, Mapping
from datetime import datetime

import msgspec

from catalog.parsing.facts import Record
from catalog.parsing.names import platform_of

VALUE = "value"  # A metric's one column.

# Where a platform's or a tool's word is not sqlglot's.
DIALECTS = {
    **dict.fromkeys(("postgresql", "alloydb", "greenplum", "timescaledb"), "postgres"),
    **dict.fromkeys(("mssql", "sqlserver", "synapse", "fabric-warehouse"), "tsql"),
    **dict.fromkeys(("unitycatalog", "unity-catalog"), "databricks"),
    **dict.fromkeys(("sparksql", "spark_sql", "glue", "dbfs"), "spark"),
    "mariadb": "mysql",
    "awsathena": "athena",
    "bigquery-cloud-sdk": "bigquery",
    "presto-jdbc": "presto",
    "starburst": "trino",
}
BACKTICKS = ("mysql", "bigquery", "spark", "databricks", "hive")


class Query(Record):
    sql: str  # Empty where `note` says why there is none.
    dialect: str = ""
    note: str = ""
    is_shared: bool = False  # Its run has other outputs, so a bare SELECT is not this one's.
    adds_columns: bool = False  # The tool stores more columns than the SQL selects.
    checksum: str = ""
    # Where its tables are, if not beside its output.
    namespace: str = ""
    database: str = ""
    schema: str = ""
    # A dashboard's or a metric's query, all of whose columns count as one of this name.
    title: str = ""
    key: str = ""
    shown: str = ""  # As its author wrote it, where that is not the SQL.
    edited_at: datetime | None = None
    edited_by: str = ""


QUERIES = msgspec.json.Decoder(list[Query])


def dialect_of(namespace_or_word: str) -> str:
    word = platform_of(namespace_or_word)
    return DIALECTS.get(word, word)


def quoted(dialect: str, *parts: str) -> str:
    mark = "`" if dialect in BACKTICKS else '"'
    return ".".join(f"{mark}{part.replace(mark, mark * 2)}{mark}" for part in parts if part)


def metric_query(
    namespace: str,
    table: str,
    expression: str,
    filters: Iterable[str] = (),
    time_column: str = "",
    parts: Mapping[str, str] | None = None,
) -> Query:
    """A metric's parts and its time column bear on it, but are not its value."""
    dialect = dialect_of(namespace)
    text = f"SELECT {expression}\nFROM {quoted(dialect, *table.split('.'))}"
    if conditions := [f"({each})" for each in filters if each]:
        text += f"\nWHERE {' AND '.join(conditions)}"
    if time_column:
        text += f"\nGROUP BY {quoted(dialect, time_column)}"
    bearing = " AND ".join(f"({each}) IS NOT NULL" for each in (parts or {}).values())
    return Query(f"{text}\nHAVING {bearing}" if bearing else text, dialect, title=VALUE, shown=text)
