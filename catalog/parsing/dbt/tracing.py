"""A manifest's column lineage without importing it. It loads the parser, with no time limit."""

from catalog.parsing.dbt.artifacts import BUILT, Catalog, Manifest
from catalog.parsing.dbt.project import NOT_COMPILED, TABLES
from catalog.parsing.queries import Query, dialect_of
from catalog.parsing.sql.shapes import Question, Table, Traced
from catalog.parsing.sql.tracing import trace_all


def trace_manifest(manifest: Manifest, catalog: Catalog | None = None) -> dict[str, Traced]:
    """For each model and snapshot. Tables go by their `unique_id`, also in each one's `links`."""
    nodes = manifest.enabled_nodes()
    listed = catalog.tables if catalog else {}
    tables = {}
    for key, node in nodes.items():
        if key in listed:
            columns = sorted(listed[key].columns.values(), key=lambda column: column.index)
            tables[key] = Table(key, [node.table], [column.name for column in columns], True)
        elif node.resource_type in TABLES:
            tables[key] = Table(key, [node.table], [c.name for c in (node.columns or {}).values()])
    dialect = dialect_of(manifest.metadata.adapter_type or "")
    questions = {}
    for key, node in nodes.items():
        if node.resource_type in BUILT and node.resource_type != "seed":
            text = node.compiled_code or node.compiled_sql or ""
            query = Query(
                text, dialect, NOT_COMPILED, adds_columns=node.resource_type == "snapshot"
            )
            inputs = [tables[parent] for parent in dict.fromkeys(node.parents) if parent in tables]
            questions[key] = Question([query], inputs, tables[key])
    return trace_all(questions)
