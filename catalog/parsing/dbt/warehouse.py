"""Reads what dbt saw in the warehouse: catalog.json and sources.json."""

from catalog.parsing.dbt.artifacts import Catalog, CatalogTable, Node, SourceResults
from catalog.parsing.dbt.project import Project
from catalog.parsing.facts import Column, Statistics, Usage
from catalog.parsing.openlineage.reading import count

# Each adapter has its own names for these.
ROW_COUNTS = ("row_count", "num_rows", "rows")
SIZES = ("bytes", "num_bytes")


def read_catalog(project: Project, catalog: Catalog) -> None:
    seen_at = project.time_of(catalog.metadata)
    # One catalog stays in target/ beside manifest after manifest. The newest one's descriptions
    # must win, without making the catalog's columns seem newer than another catalog's.
    described_at = seen_at + (project.defined_at - seen_at) / 1_000_000
    statement = project.statement("catalog", seen_at)
    strangers = []
    for node_id, table in catalog.tables.items():
        if node_id not in project.datasets or not _is_of(table, project.nodes[node_id]):
            strangers.append(node_id)
            continue
        key = project.datasets[node_id].key
        details = project.facts.datasets[key]
        if columns := _columns(table, project.nodes[node_id]):
            schema = project.claim(project.facts.add_content(columns), described_at)
            statement.outputs.setdefault(key, Usage(schema=schema))
        if details.column_tags:
            spellings = {column.name.casefold(): column.name for column in columns}
            tagged = details.column_tags.value
            tagged |= {spellings.get(name.casefold(), name): tagged[name] for name in tagged}
        totals = Statistics(_statistic(table, ROW_COUNTS), _statistic(table, SIZES))
        if totals != Statistics():
            details.totals = project.claim(totals, seen_at)
    project.leave_out("catalog.json", strangers, "not a table of this manifest")


def _is_of(table: CatalogTable, node: Node) -> bool:
    """A file left by a command on another target has the same ids, in other schemas."""
    seen = table.metadata
    pairs = ((seen.database, node.database), (seen.schema, node.schema))
    return all(_bare(one) == _bare(other) for one, other in pairs if one and other)


def _bare(name: str) -> str:
    return name.strip('"`').casefold()


def _columns(table: CatalogTable, node: Node) -> list[Column]:
    # Snowflake's catalog changes the case of names.
    documented = {_bare(c.name): c.description for c in (node.columns or {}).values()}
    names = {column.name for column in table.columns.values()}
    return [
        Column(
            column.name,
            column.type or "",
            documented.get(_bare(column.name)) or column.comment or "",
            # BigQuery lists a record's fields after it, by dotted names.
            depth=column.name.count(".") if column.name.rpartition(".")[0] in names else 0,
        )
        for column in sorted(table.columns.values(), key=lambda column: column.index)
    ]


def _statistic(table: CatalogTable, names: tuple[str, ...]) -> int | None:
    values = (table.stats[name].value for name in names if table.stats and name in table.stats)
    # Some BigQuery catalogs give `true` for every figure.
    return next((count(int(value)) for value in values if type(value) in (int, float)), None)


def read_source_results(project: Project, measured: SourceResults) -> None:
    measured_at = project.time_of(measured.metadata)
    strangers, timeless = [], []
    for result in measured.results:
        if result.unique_id not in project.datasets:
            strangers.append(result.unique_id)
        # A query that failed gives no time, and an empty table gives the year 1.
        elif newest_row_at := project.moment(result.max_loaded_at):
            loaded_at = min(newest_row_at, measured_at)
            statement = project.statement(f"load of {result.unique_id}", loaded_at)
            usage = Usage(seen_load=project.claim(loaded_at, measured_at))
            statement.outputs[project.datasets[result.unique_id].key] = usage
        else:
            timeless.append(result.unique_id)
    project.leave_out("sources.json", timeless, "it is empty, or dbt could not read it")
    project.leave_out("sources.json", strangers, "not a source of this manifest")
