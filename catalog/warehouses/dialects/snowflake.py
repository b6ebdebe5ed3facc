import math
from typing import Any

from cryptography.hazmat.primitives import serialization

from catalog.warehouses.addresses import Address
from catalog.warehouses.dialects.base import CONNECT_SECONDS, TAG, Crawl, Row, Warehouse
from catalog.warehouses.tables import Statement, Table, TableColumn

OPTIONS = ("warehouse", "role", "host", "port", "protocol")
SCOPE = "table_schema <> 'INFORMATION_SCHEMA'"
LISTINGS = (
    f"""SELECT table_catalog, table_schema, table_name, comment, row_count, bytes, last_altered,
        created
    FROM information_schema.tables WHERE {SCOPE} AND table_type <> 'VIEW'""",
    f"""SELECT table_catalog, table_schema, table_name, comment, view_definition
    FROM information_schema.views WHERE {SCOPE}""",
    f"""SELECT table_schema, table_name, column_name, data_type, is_nullable = 'YES', comment
    FROM information_schema.columns WHERE {SCOPE} ORDER BY ordinal_position""",
)
CAN_WRITE = """
    SELECT COUNT(*) FROM information_schema.table_privileges
    WHERE privilege_type IN ('OWNERSHIP', 'INSERT', 'UPDATE', 'DELETE', 'TRUNCATE')
        AND grantee IN (SELECT role_name FROM information_schema.enabled_roles)
"""
STATEMENTS = """
    SELECT ANY_VALUE(query_text), user_name, COUNT(*), COALESCE(schema_name, '')
    FROM snowflake.account_usage.query_history
    WHERE start_time > DATEADD(day, -30, CURRENT_TIMESTAMP()) AND execution_status = 'SUCCESS'
        AND database_name = CURRENT_DATABASE()
    GROUP BY query_parameterized_hash, user_name, schema_name
    ORDER BY 3 DESC LIMIT 5000
"""


class Snowflake(Warehouse):
    title = "Snowflake"
    example = "snowflake://USER@ORG-ACCOUNT/DATABASE?warehouse=NAME&role=NAME"
    grants = (
        "CREATE ROLE headwater;\n"
        "CREATE USER headwater TYPE = SERVICE RSA_PUBLIC_KEY = '...';\n"
        "GRANT ROLE headwater TO USER headwater;\n"
        "GRANT USAGE ON WAREHOUSE small TO ROLE headwater;\n"
        "GRANT USAGE ON DATABASE shop TO ROLE headwater;\n"
        "GRANT USAGE ON ALL SCHEMAS IN DATABASE shop TO ROLE headwater;\n"
        "GRANT SELECT ON ALL TABLES IN DATABASE shop TO ROLE headwater;\n"
        "GRANT SELECT ON ALL VIEWS IN DATABASE shop TO ROLE headwater;\n"
        "GRANT SELECT ON FUTURE TABLES IN DATABASE shop TO ROLE headwater;\n"
        "GRANT DATABASE ROLE snowflake.governance_viewer TO ROLE headwater;  -- readers"
    )
    extra = "snowflake"
    sql_dialect = "snowflake"
    is_billed = True
    has_backslash_escapes = True

    @classmethod
    def identify(cls, address: Address, key: str) -> tuple[str, str]:
        if not (address.user and address.host and address.path):
            raise ValueError(f"Name the user, the account and the database: {cls.example}")
        if address.options.keys() - set(OPTIONS):
            raise ValueError(f"The only options after ? are {', '.join(OPTIONS)}.")
        if key:
            _private_key(key, address.password)
        elif not address.password:
            raise ValueError("Give a private key, or a password in the URL.")
        return f"snowflake://{address.host}", f"{address.path.partition('/')[0].upper()}."

    def connect(self) -> Any:
        import snowflake.connector

        address = self.address
        database, _, schema = address.path.partition("/")
        given: dict[str, Any] = {"port": address.port or 443, **address.options}
        if self.key:  # The URL's password is then the key's passphrase.
            given["private_key"] = _private_key(self.key, address.password)
        else:
            given["password"] = address.password
        return snowflake.connector.connect(
            account=address.host.removesuffix(".snowflakecomputing.com"),
            user=address.user,
            database=database,
            schema=schema or None,
            autocommit=False,
            login_timeout=CONNECT_SECONDS,
            platform_detection_timeout_seconds=0.0,  # It would ask each cloud's metadata service.
            session_parameters={
                "QUERY_TAG": TAG,
                "TIMEZONE": "UTC",
                "STATEMENT_TIMEOUT_IN_SECONDS": math.ceil(self.limits.timeout_seconds),
                "CLIENT_TELEMETRY_ENABLED": False,
            },
            **given,
        )

    def run(self, connection: Any, sql: str, timeout_seconds: float) -> list[Row]:
        try:
            cursor = connection.cursor().execute(sql, timeout=math.ceil(timeout_seconds))
            return list(cursor.fetchall())
        finally:
            connection.rollback()

    def describe(self, error: Exception) -> str:
        return " ".join(str(getattr(error, "raw_msg", None) or error).split())

    def list_tables(self, crawl: Crawl) -> list[Table]:
        listed, views, columns = map(self.query, LISTINGS)
        tables = {}
        for *path, comment, rows, size, altered, created in listed:
            table = tables[*path[1:]] = Table(path, comment=comment or "")
            table.row_count, table.size_bytes = rows, size
            table.signals = {"modified": altered.timestamp(), "created": created.timestamp()}
        for *path, comment, view_sql in views:
            tables[*path[1:]] = Table(path, True, comment or "", view_sql=view_sql or "")
        for schema, name, column, kind, is_nullable, comment in columns:
            if (schema, name) in tables:
                found = TableColumn(column, kind, is_nullable, comment or "")
                tables[schema, name].columns.append(found)
        schemas = {self.relation(Table(table.path[:2])) for table in tables.values()}
        shown = [f"SHOW PRIMARY KEYS IN SCHEMA {schema}" for schema in schemas]
        keys = [row for found in self.each(self.query, shown) for row in found]
        for _, _, schema, name, column, *_ in sorted(keys, key=lambda row: row[5]):
            if (schema, name) in tables:
                tables[schema, name].primary_key.append(column)
        return [table for table in tables.values() if crawl.wants(table.full_name)]

    def can_write(self) -> bool | None:
        return bool(self.query(CAN_WRITE)[0][0])

    def statements(self) -> list[Statement] | None:
        return [Statement(*row) for row in self.query(STATEMENTS)]

    def epoch(self, time: str) -> str:
        return f"DATE_PART(EPOCH_MICROSECOND, CAST({time} AS TIMESTAMP_TZ)) / 1e6"

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_INSTR({text}, {self.literal(pattern)}) > 0"


def _private_key(pem: str, passphrase: str) -> bytes:
    try:
        key = serialization.load_pem_private_key(pem.encode(), passphrase.encode() or None)
    except (ValueError, TypeError):
        raise ValueError(
            "The key is not a private key in PEM, or the URL's password is not its passphrase."
        ) from None
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
