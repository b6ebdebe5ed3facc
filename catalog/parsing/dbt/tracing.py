"""A manifest's column lineage, without importing it."""

from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from catalog.parsing.dbt.artifacts import BUILT, Manifest
from catalog.parsing.dbt.project import NOT_COMPILED, TABLES
from catalog.parsing.queries import Query, dialect_of
from catalog.parsing.sql.shapes import Question, Table, Traced

Tracer = Callable[[Question], Traced]


def trace_manifest(
    manifest: Manifest, known: Mapping[str, list[str]], trace: Tracer
) -> dict[str, Traced]:
    """For each model and snapshot, parents first. `known` has all the columns of some tables.

    Tables go by their `unique_id`, also in each one's `links`.
    """
    nodes = manifest.enabled_nodes()
    tables = {}
    for key, node in nodes.items():
        if key in known:
            tables[key] = Table(key, [node.table], known[key], True)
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
    return _trace_in_order(questions, trace)


def _trace_in_order(questions: Mapping[str, Question], trace: Tracer) -> dict[str, Traced]:
    """Each sees the columns traced for its inputs."""
    graph = {
        key: {t.key for t in q.inputs} & questions.keys() - {key} for key, q in questions.items()
    }
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError:
        order = list(graph)
    answers: dict[str, Traced] = {}
    for key in order:
        inputs = [_as_traced(table, answers.get(table.key)) for table in questions[key].inputs]
        answers[key] = trace(replace(questions[key], inputs=inputs))
    return answers


def _as_traced(table: Table, traced: Traced | None) -> Table:
    return table.with_columns(traced.columns, traced.is_complete) if traced else table
