"""What the top of a dataset's page says of it, beyond the dataset's own fields."""

import re
from dataclasses import dataclass
from datetime import timedelta

from accounts.actors import Actor
from catalog.assets.curating import curation_of
from catalog.assets.owning import contacts_of
from catalog.assets.restricting import may_see_dataset
from catalog.checks.results import latest_results
from catalog.models import Asset, Result, SourceTable
from catalog.parsing.facts import DatasetDetails, value_of
from catalog.parsing.names import FILE_SCHEMES

WITHOUT_SQL = {*FILE_SCHEMES, "kafka", "mongodb"}


@dataclass(frozen=True)
class SampleQuery:
    title: str
    sql: str


@dataclass(frozen=True)
class DatasetOverview:
    contact: str
    units: str
    allowed_use: str
    key: list[str]
    unique_columns: list[str]  # As their checks last found.
    format: str
    row_count: int | None
    size_bytes: int | None
    stated_cadence: timedelta | None
    retention: timedelta | None
    successor_id: int | None
    check_count: int
    failing_checks: list[str]
    sample_queries: list[SampleQuery] | None  # None where they are withheld.


def overview_of(
    dataset: Asset, details: DatasetDetails, crawled: SourceTable | None, actor: Actor
) -> DatasetOverview:
    curation, totals = curation_of(dataset), value_of(details.totals)
    outcomes = latest_results([dataset.id])[dataset.id]
    unique = [each for each in outcomes if each.kind == "unique" and each.result == Result.PASS]
    return DatasetOverview(
        contact=contacts_of([dataset.owner])[dataset.owner],
        units=curation.units,
        allowed_use=curation.allowed_use,
        key=curation.key or (list(crawled.table.primary_key) if crawled else []),
        unique_columns=sorted({each.column for each in unique if each.column}),
        format=value_of(details.format) or value_of(details.type) or "",
        row_count=totals.row_count if totals else None,
        size_bytes=totals.size_bytes if totals else None,
        stated_cadence=curation.cadence,
        retention=curation.retention,
        successor_id=curation.successor_id if curation.is_deprecated else None,
        check_count=len(outcomes),
        failing_checks=[each.label for each in outcomes if each.result != Result.PASS],
        sample_queries=_queries(dataset) if may_see_dataset(actor, dataset) else None,
    )


def _queries(dataset: Asset) -> list[SampleQuery]:
    """People's, or else one that shows its first rows."""
    queries = []
    for text in filter(None, re.split(r"\n\s*\n(?=--)", curation_of(dataset).sample_queries)):
        first, _, rest = text.partition("\n")
        titled = first.startswith("--") and rest
        queries.append(
            SampleQuery(first.strip("- "), rest) if titled else SampleQuery("Query", text)
        )
    if queries or dataset.platform in WITHOUT_SQL or "/" in dataset.name:
        return queries
    table = ".".join(_quoted(part, dataset.platform) for part in dataset.name.split("."))
    if dataset.platform in ("mssql", "sqlserver"):
        return [SampleQuery("First rows", f"select top 100 *\nfrom {table}")]
    limit = "fetch first 100 rows only" if dataset.platform == "oracle" else "limit 100"
    return [SampleQuery("First rows", f"select *\nfrom {table}\n{limit}")]


def _quoted(name: str, platform: str) -> str:
    plain = "[A-Z_][A-Z0-9_]*" if platform in ("snowflake", "oracle") else "[a-z_][a-z0-9_]*"
    if re.fullmatch(plain, name):
        return name
    if platform == "bigquery":
        return "`{}`".format(re.sub(r"([`\\])", r"\\\1", name))
    mark = "`" if platform in ("mysql", "hive", "databricks") else '"'
    return f"{mark}{name.replace(mark, mark * 2)}{mark}"
