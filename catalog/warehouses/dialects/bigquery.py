import json
import math
from typing import Any

from catalog.warehouses.addresses import Address
from catalog.warehouses.dialects.base import CONNECT_SECONDS, TAG, Crawl, Row, Warehouse
from catalog.warehouses.tables import ForeignKey, Statement, Table, TableColumn

OPTIONS = ("location", "maximum_bytes_billed", "endpoint")
DEFAULT_BYTES_BILLED = 10 * 10**9
STATEMENTS = """
    SELECT ANY_VALUE(query), user_email, COUNT(*), ''
    FROM {region}.INFORMATION_SCHEMA.JOBS
    WHERE creation_time > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 30 DAY)
        AND job_type = 'QUERY' AND error_result IS NULL
    GROUP BY query_info.query_hashes.normalized_literals, user_email
    ORDER BY 3 DESC LIMIT 5000
"""


class BigQuery(Warehouse):
    title = "BigQuery"
    example = "bigquery://PROJECT/DATASET?location=EU"
    grants = (
        "roles/bigquery.metadataViewer  # the crawl, which is free\n"
        "roles/bigquery.dataViewer      # checks, profiles and drift\n"
        "roles/bigquery.jobUser         # the same\n"
        "roles/bigquery.resourceViewer  # readers"
    )
    extra = "bigquery"
    sql_dialect = "bigquery"
    is_billed = True
    has_backslash_escapes = True
    text_type = "STRING"
    number_type = "FLOAT64"

    @classmethod
    def identify(cls, address: Address, key: str) -> tuple[str, str]:
        options = address.options
        if not address.host:
            raise ValueError(f"Name the project: {cls.example}")
        if options.keys() - set(OPTIONS) or not options.get(OPTIONS[1], "1").isdecimal():
            raise ValueError(f"The only options after ? are {', '.join(OPTIONS)}.")
        if not ("private_key" in key or "endpoint" in options):
            raise ValueError("Give a service account's JSON key.")
        return "bigquery", ".".join(filter(None, [address.host, address.path])) + "."

    def connect(self) -> Any:
        from google.auth.credentials import AnonymousCredentials
        from google.cloud import bigquery
        from google.oauth2.service_account import Credentials

        # Never the machine's own identity, which may be allowed far more than was meant.
        credentials: Any = AnonymousCredentials()  # type: ignore[no-untyped-call]
        if self.key:
            key = json.loads(self.key)
            credentials = Credentials.from_service_account_info(key)  # type: ignore[no-untyped-call]
        return bigquery.Client(
            self.address.host,
            credentials,
            location=self.address.options.get("location"),
            client_options={"api_endpoint": self.address.options.get("endpoint")},
        )

    def run(self, connection: Any, sql: str, timeout_seconds: float) -> list[Row]:
        from google.cloud.bigquery import QueryJobConfig

        billed = self.address.options.get("maximum_bytes_billed", DEFAULT_BYTES_BILLED)
        config = QueryJobConfig(
            maximum_bytes_billed=int(billed),
            job_timeout_ms=math.ceil(timeout_seconds * 1_000),
            labels={"tool": TAG},
        )
        job = connection.query(sql, config, timeout=timeout_seconds, retry=_retry(), job_retry=None)
        return [row.values() for row in job.result(timeout=timeout_seconds, job_retry=None)]

    def describe(self, error: Exception) -> str:
        details = getattr(error, "errors", None)
        return str(details[0].get("message", error) if details else error)

    def list_tables(self, crawl: Crawl) -> list[Table]:
        """By the API, which costs nothing."""
        client, project = self._connection(), self.address.host
        patience = {"timeout": self.limits.timeout_seconds, "retry": _retry()}

        def attempt(what: str, call: Any) -> list[Any]:
            try:
                return list(call())
            except Exception as error:
                crawl.problems.append(f"{what} cannot be read: {self._safe(self.describe(error))}")
                return []

        def names_in(dataset: str) -> list[str]:
            listed = attempt(dataset, lambda: client.list_tables(dataset, **patience))
            return [f"{dataset}.{table.table_id}" for table in listed]

        datasets = [self.address.path] if self.address.path else []
        datasets = datasets or attempt(
            project, lambda: (each.dataset_id for each in client.list_datasets(**patience))
        )
        names = [name for each in datasets for name in names_in(f"{project}.{each}")]
        found = self.each(
            lambda name: attempt(name, lambda: [client.get_table(name, **patience)]),
            filter(crawl.wants, names),
        )
        self.release(client)
        return [_table(each) for one in found for each in one]

    def statements(self) -> list[Statement] | None:
        region = self.quote(f"region-{self.address.options.get('location', 'us').lower()}")
        return [Statement(*row) for row in self.scan(STATEMENTS.format(region=region))]

    def quote(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def time_of(self, column: TableColumn) -> str:
        name = self.quote(column.name)
        return name if column.type == "TIMESTAMP" else f"CAST({name} AS TIMESTAMP)"

    def epoch(self, time: str) -> str:
        return f"UNIX_MICROS({time}) / 1e6"

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_CONTAINS({text}, {self.literal(pattern)})"


def _retry() -> Any:
    from google.cloud.bigquery import DEFAULT_RETRY

    return DEFAULT_RETRY.with_timeout(CONNECT_SECONDS)  # It would try for ten minutes.


def _table(found: Any) -> Table:
    table = Table([found.project, found.dataset_id, found.table_id], found.table_type == "VIEW")
    table.comment = found.description or ""
    table.view_sql = found.view_query or found.mview_query or ""
    for field in found.schema:
        kind = f"ARRAY<{field.field_type}>" if field.mode == "REPEATED" else field.field_type
        is_nullable = field.mode != "REQUIRED"
        table.columns.append(TableColumn(field.name, kind, is_nullable, field.description or ""))
    if partitioning := found.time_partitioning or found.range_partitioning:
        table.partitioned_by = [partitioning.field or "_PARTITIONTIME"]
    if keys := found.table_constraints:
        table.primary_key = list(keys.primary_key.columns) if keys.primary_key else []
        for key in keys.foreign_keys or ():
            pairs = key.column_references
            columns = [pair.referencing_column for pair in pairs]
            targets = [pair.referenced_column for pair in pairs]
            table.foreign_keys.append(ForeignKey(columns, str(key.referenced_table), targets))
    if not table.is_view and found.modified:
        table.row_count, table.size_bytes = found.num_rows, found.num_bytes
        table.signals = {"modified": found.modified.timestamp(), "created": str(found.created)}
    return table
