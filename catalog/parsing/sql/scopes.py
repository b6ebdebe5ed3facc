"""Finds the source columns of an expression, among the relations that its query can see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from catalog.parsing.sql.relations import (
    MAYBE,
    NOTHING,
    SHAPES,
    STRANGER,
    Relation,
    Use,
    Uses,
    at_most,
    column_of,
    one_of,
    together,
)
from catalog.parsing.sql.syntax import BadSql

# Some dialects leave these as columns, as in `datediff(day, a, b)`.
KEYWORDS = frozenset(
    "year quarter month week day hour minute second millisecond microsecond default sysdate "  # noqa: SIM905
    "current_user current_date current_timestamp rownum".split()
)


@dataclass
class Scope:
    trace: Callable[[exp.Expr, "Scope"], Relation]
    outer: "Scope | None" = None
    ctes: dict[str, Relation] = field(default_factory=dict)
    variables: dict[str, Uses] = field(default_factory=dict)
    counts_columns: bool = False  # `$1` is the first column, and not a value that is bound.
    sources: list[tuple[str, Relation]] = field(default_factory=list)
    joined: dict[str, Uses] = field(default_factory=dict)  # The columns that USING makes one.
    star: list[tuple[str, Uses]] = field(default_factory=list)
    aliases: dict[str, Uses] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)

    def inner(self) -> "Scope":
        return Scope(self.trace, self, self.ctes, self.variables, self.counts_columns)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    @property
    def relations(self) -> list[Relation]:
        return [relation for _, relation in self.sources]

    def source(self, alias: str) -> Relation | None:
        folded = alias.casefold()
        found = (r for scope in self.outwards() for name, r in scope.sources if name == folded)
        return next(found, None)

    def uses(self, node: exp.Expr | None) -> Uses:
        if node is None:
            return NOTHING
        if isinstance(node, exp.Column):
            return self._column(node)
        found: set[Use] = set()
        waiting = [node]  # No recursion: generated SQL chains thousands of ORs.
        while waiting:
            node = waiting.pop()
            if isinstance(node, exp.Column):
                found |= self._column(node)
            elif isinstance(node, exp.Exists):
                found |= self.trace(node.this, self.inner()).shaping
            elif isinstance(node, exp.Query):
                relation = self.trace(node, self.inner())
                found |= relation.everything | relation.shaping
            elif isinstance(node, exp.Window):
                waiting.append(node.this)
                found |= self._window(node)
            elif isinstance(node, exp.Filter):
                waiting.append(node.this)
                found |= self.shapes(node.expression)
            elif isinstance(node, exp.Star):
                if not isinstance(node.parent, exp.Count):
                    found |= together(each.everything for each in self.relations)
            elif isinstance(node, exp.Comprehension):
                found |= self._comprehension(node)
            elif isinstance(node, exp.PositionalColumn | exp.Parameter):
                found |= self._parameter(node, self.relations)
            elif isinstance(node, exp.Columns):
                raise BadSql("COLUMNS(...) chooses columns by a pattern, which is not traced.")
            else:
                waiting += node.iter_expressions()
        return frozenset(found)

    def shapes(self, *nodes: exp.Expr | None) -> Uses:
        return at_most(SHAPES, together(map(self.uses, nodes)))

    def _window(self, window: exp.Expr) -> Uses:
        found = self.shapes(*window.args.get("partition_by") or (), window.args.get("order"))
        base = self.windows.get(window.alias.casefold())
        return found | self._window(base) if base and base is not window else found

    def _comprehension(self, node: exp.Expr) -> Uses:
        items, inner = self.uses(node.args["iterator"]), self.inner()
        inner.joined[node.expression.name.casefold()] = items
        return items | inner.uses(node.this) | inner.uses(node.args.get("condition"))

    def _parameter(self, node: exp.Expr, relations: list[Relation]) -> Uses:
        """A script's variable, or a column by its position, as in `$2`."""
        if not node.name.isdecimal():
            return self.variables.get(node.name.casefold(), NOTHING)
        if not (isinstance(node, exp.PositionalColumn) or self.counts_columns):
            return NOTHING
        columns = [uses for each in relations for _, uses in each.columns]
        if any(each.rests for each in relations) or not 0 < int(node.name) <= len(columns):
            return at_most(MAYBE, together(each.everything for each in relations))
        return columns[int(node.name) - 1]

    def _column(self, column: exp.Column) -> Uses:
        if isinstance(column.this, exp.Parameter) and (relation := self.source(column.table)):
            return self._parameter(column.this, [relation])
        if not column.table:
            return self.unqualified(column.name)
        parts = [part.name for part in column.parts]
        # `schema.table.column`, `table.column.field` or `column.field`.
        for position in reversed(range(len(parts) - 1)):
            if relation := self.source(parts[position]):
                name = parts[position + 1]
                if isinstance(column.this, exp.Star) and position == len(parts) - 2:
                    return relation.everything
                found = column_of(name, [relation])
                patterns = relation.rests or relation.spares
                return found if found is not None else _or_lost(name, patterns)
        return self.unqualified(parts[0])

    def unqualified(self, name: str) -> Uses:
        folded = name.casefold()
        rests: list[Uses] = []
        for scope in self.outwards():
            found = scope.joined.get(folded)
            found = column_of(name, scope.relations) if found is None else found
            if found is None:
                rests += [rest for each in scope.relations for rest in each.rests]
                found = scope.aliases.get(folded)
            if found is not None:
                # A nearer table, whose columns are unknown, may have one of this name.
                rival = one_of(name, rests)
                return found if rival <= found else at_most(MAYBE, found | rival)
        if folded in self.variables:
            return self.variables[folded]
        if whole_row := self.source(name):
            return at_most(MAYBE, whole_row.everything) if rests else whole_row.everything
        if folded in KEYWORDS and not rests:
            return NOTHING
        return _or_lost(name, rests or [spare for r in self.relations for spare in r.spares])


def _or_lost(name: str, patterns: list[Uses]) -> Uses:
    return one_of(name, patterns) if patterns else frozenset([(STRANGER, name, MAYBE)])
