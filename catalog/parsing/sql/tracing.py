"""Column lineage from SQL. It needs no database, and never raises for what the SQL holds."""

from collections import defaultdict
from collections.abc import Iterator

from catalog.parsing.facts import ANY_COLUMN, ColumnLink
from catalog.parsing.queries import Query
from catalog.parsing.sql.relations import GIVES, MAYBE, NAMESAKE, STRANGER, Relation, Uses
from catalog.parsing.sql.shapes import Question, Traced
from catalog.parsing.sql.statements import Script
from catalog.parsing.sql.syntax import BadSql

MAX_PROBLEM_LENGTH = 2_000


def trace(question: Question) -> Traced:
    """Not bounded in time: see `catalog.parsing.sql.bounded`."""
    traced = Traced(is_read=True)
    links: dict[str, set[ColumnLink]] = defaultdict(set)
    problems = []
    for number, query in enumerate(question.queries):
        script = Script(query, question.inputs, question.output)
        label = f"{query.title}: " if len(question.queries) > 1 else ""
        try:
            if not query.sql:
                raise BadSql(query.note)
            written = script.trace()
        except Exception as error:  # Whatever it is, the other queries and datasets go on.
            problems.append(label + _reason(error))
            traced.is_read = False
            traced.columns += [query.title] if query.title else []
            traced.unresolved += [query.title] if query.title else []
            for table in question.inputs if query.title else ():
                links[table.key].add(ColumnLink(ANY_COLUMN, query.title, False, False))
            continue
        relation = _as_one(written.relation, query) if query.title else written.relation
        for key, link in _links(relation):
            links[key].update([link] if link else [])
        traced.columns += [name for name, _ in relation.columns]
        traced.unresolved += [name for name, uses in relation.columns if not _is_certain(uses)]
        traced.is_whole = written.is_whole
        traced.is_complete = written.is_whole and not (relation.rests or query.adds_columns)
        traced.strangers += [(number, list(parts)) for parts in dict.fromkeys(script.strangers)]
        if script.strangers:
            names = ", ".join(sorted({".".join(parts) for parts in script.strangers}))
            problems.append(f"{label}It reads {names}, which no one dataset here matches.")
    traced.links = {k: sorted(found) for k, found in links.items() if not k.startswith(STRANGER)}
    traced.problem = "\n".join(problems)[:MAX_PROBLEM_LENGTH]
    return traced


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "The SQL is nested too deeply."
    return str(error) if isinstance(error, BadSql) else "The SQL has a form that is not traced."


def _as_one(relation: Relation, query: Query) -> Relation:
    """A chart's filter bears on that chart, and not on the others of its dashboard."""
    return Relation([(query.title, relation.everything | relation.shaping)])


def _is_certain(uses: Uses) -> bool:
    return all(strength > MAYBE and not table.startswith(STRANGER) for table, _, strength in uses)


def _links(relation: Relation) -> Iterator[tuple[str, ColumnLink | None]]:
    """None where a table's rows count, but none of its columns."""
    for target, uses in (*relation.columns, ("", relation.shaping)):
        strongest = {(table, column): strength for table, column, strength in sorted(uses)}
        for (table, column), strength in strongest.items():
            link = ColumnLink(column, target, strength == GIVES, strength > MAYBE)
            yield table, link if column else None
    for rest in relation.rests:
        for table, column, strength in rest:
            if column != NAMESAKE:
                yield table, ColumnLink(column, "", False, False)
                continue
            is_sure = strength == GIVES and len(relation.rests) == 1 and not relation.has_gaps
            yield table, ColumnLink(ANY_COLUMN, ANY_COLUMN, is_sure, is_sure)
            # The columns that the query names do not come by the star.
            yield from ((table, ColumnLink("", name, False, False)) for name, _ in relation.columns)
