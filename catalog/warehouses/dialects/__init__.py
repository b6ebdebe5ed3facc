"""One file for each kind of warehouse. Each imports its driver only when it connects."""

from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.dialects.bigquery import BigQuery
from catalog.warehouses.dialects.duckdb import DuckDB
from catalog.warehouses.dialects.files import Files
from catalog.warehouses.dialects.mysql import MySQL
from catalog.warehouses.dialects.postgres import Postgres
from catalog.warehouses.dialects.snowflake import Snowflake

DIALECTS: dict[str, type[Warehouse]] = {
    "postgres": Postgres,
    "mysql": MySQL,
    "duckdb": DuckDB,
    "files": Files,
    "snowflake": Snowflake,
    "bigquery": BigQuery,
}
