"""Traces a script of statements to the one table that it is asked about."""

from dataclasses import dataclass, replace

from sqlglot import exp

from catalog.parsing.queries import Query
from catalog.parsing.sql.relations import (
    MAYBE,
    NOTHING,
    STRANGER,
    Relation,
    Uses,
    at_most,
    stacked,
)
from catalog.parsing.sql.scopes import Scope
from catalog.parsing.sql.selects import Tracer
from catalog.parsing.sql.shapes import Table
from catalog.parsing.sql.syntax import BadSql, statements_of

Parts = tuple[str, ...]
WRITING = (exp.Create, exp.Insert, exp.Merge, exp.Update, exp.Delete)


@dataclass
class Written:
    relation: Relation
    is_whole: bool


class Script:
    def __init__(self, query: Query, inputs: list[Table], output: Table) -> None:
        self.query, self.inputs, self.output = query, inputs, output
        self.strangers: list[Parts] = []
        self.made: dict[Parts, Relation] = {}
        self.tracer = Tracer(query.dialect, self._table, self._ephemeral)

    def trace(self) -> Written:
        """Raises BadSql."""
        written, selected = None, None
        statements = statements_of(self.query.sql, self.query.dialect)
        for statement in statements:
            into = statement.args.get("into") if isinstance(statement, exp.Select) else None
            if isinstance(statement, exp.Query) and not into:
                selected = self.tracer.trace(statement, Scope(self.tracer.trace))
                continue
            target = (into or statement).this if into or isinstance(statement, WRITING) else None
            table = target.this if isinstance(target, exp.Schema) else target
            if not isinstance(table, exp.Table) or not (made := self._write(statement, table)):
                continue
            parts = _parts(table)
            if self._matches(parts, [self.output]):
                if written and not made.is_whole:
                    made = Written(stacked(written.relation, made.relation, True), written.is_whole)
                written = made
            elif made.is_whole or _folded(parts) in self.made:
                earlier = None if made.is_whole else self.made[_folded(parts)]
                both = stacked(earlier, made.relation, True) if earlier else made.relation
                self.made[_folded(parts)] = both
        if written:
            return written
        is_only_select = selected and not any(isinstance(s, WRITING) for s in statements)
        if selected and (self.query.title or (is_only_select and not self.query.is_shared)):
            return Written(selected, True)
        if commands := [each for each in statements if isinstance(each, exp.Command)]:
            raise BadSql(f"This {commands[0].name.upper()[:30]} statement is not understood.")
        raise BadSql("No statement in the SQL says that it writes this dataset.")

    def _write(self, statement: exp.Expr, table: exp.Table) -> Written | None:
        scope = Scope(self.tracer.trace)
        if isinstance(statement, exp.Select):
            return Written(self.tracer.trace(statement, scope), True)
        self.tracer.add_ctes(statement, scope)
        if isinstance(statement, exp.Merge | exp.Update | exp.Delete):
            return Written(self._change(statement, table, scope), False)
        listed = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
        names = [e.name for e in listed if isinstance(e, exp.Identifier | exp.ColumnDef)]
        names = names or table.alias_column_names
        is_whole = isinstance(statement, exp.Create)
        if not (body := statement.expression):
            is_empty_table = is_whole and names and not self._matches(_parts(table), [self.output])
            return (
                Written(Relation([(n, NOTHING) for n in names]), True) if is_empty_table else None
            )
        relation = self.tracer.trace(body, scope.inner())
        is_by_position = not (names or is_whole or statement.args.get("by_name"))
        if is_by_position and not (names := self._columns_of(table)):
            unsure = at_most(MAYBE, relation.everything)
            return Written(Relation(rests=[unsure], shaping=relation.shaping), False)
        return Written(relation.renamed(names), is_whole)

    def _columns_of(self, table: exp.Table) -> list[str]:
        if made := self.made.get(_folded(_parts(table))):
            return [name for name, _ in made.columns]
        is_known = self.output.is_complete and self._matches(_parts(table), [self.output])
        return self.output.columns if is_known else []

    def _change(self, statement: exp.Expr, table: exp.Table, scope: Scope) -> Relation:
        """MERGE, UPDATE or DELETE. What the table keeps of itself is no lineage."""
        own = [(name, NOTHING) for name in self._columns_of(table)]
        scope.sources.append((table.alias_or_name.casefold(), Relation(own, [], [NOTHING])))
        shaping = self.tracer.add_sources(statement, scope)
        using = statement.args.get("using") or []
        for source in using if isinstance(using, list) else [using]:
            shaping |= self.tracer.add_source(source, scope)
        shaping |= scope.shapes(statement.args.get("on"), statement.args.get("where"))
        incoming = scope.inner()
        incoming.outer, incoming.sources = None, scope.sources[1:]
        whens = statement.args.get("whens")
        changed = Relation()
        for when in whens.expressions if whens else [None]:
            action = when.args["then"] if when else statement
            shaping |= scope.shapes(when.args.get("condition") if when else None)
            changed = stacked(changed, self._assigned(action, table, scope, incoming), True)
        return replace(changed, shaping=shaping)

    def _assigned(self, action: exp.Expr, table: exp.Table, scope: Scope, new: Scope) -> Relation:
        pairs: list[tuple[str, Uses]] = []
        if isinstance(action, exp.Insert) and isinstance(action.expression, exp.Tuple):
            names = [each.name for each in action.this.expressions] if action.this else []
            if not (names := names or self._columns_of(table)):
                return Relation(rests=[at_most(MAYBE, new.uses(action.expression))])
            pairs = list(zip(names, map(new.uses, action.expression.expressions), strict=False))
        elif isinstance(action, exp.Update) and action.find(exp.EQ):
            for each in action.expressions:
                targets = each.this.expressions or [each.this]
                pairs += [(target.name, scope.uses(each.expression)) for target in targets]
        elif isinstance(action, exp.Insert | exp.Update):  # INSERT *, or UPDATE SET *.
            return new.relations[0]
        return Relation(pairs)

    def _table(self, table: exp.Table) -> Relation:
        parts = _parts(table)
        if made := self.made.get(_folded(parts)):
            return made
        found = self._matches(parts, self.inputs)
        if len(found) == 1:
            return Relation.of_table(found[0])
        if not found and self._matches(parts, [self.output]) and not self.query.title:
            own = [(name, NOTHING) for name in self.output.columns]
            return Relation(own, [] if self.output.is_complete else [NOTHING], [NOTHING])
        self.strangers.append(parts)
        return Relation.of_table(Table(STRANGER + ".".join(parts), []))

    def _ephemeral(self, name: str) -> Relation | None:
        found = self._matches((name,), self.inputs)
        return Relation.of_table(found[0]) if len(found) == 1 else None

    def _matches(self, parts: Parts, tables: list[Table]) -> list[Table]:
        """By the ending of a name; among several, by the query's own schema and then by case."""
        defaults = tuple(filter(None, (self.query.database, self.query.schema)))
        placed = (*defaults[: max(len(defaults) + 1 - len(parts), 0)], *parts)
        found = [t for t in tables if any(_agree(_folded(placed), n.casefold()) for n in t.names)]
        exact = [t for t in found if any(_agree(placed, name) for name in t.names)]
        return exact or found


def _parts(table: exp.Table) -> Parts:
    return tuple(".".join(part.name for part in table.parts).split("."))


def _folded(parts: Parts) -> Parts:
    return tuple(part.casefold() for part in parts)


def _agree(parts: Parts, name: str) -> bool:
    known = name.replace('"', "").replace("`", "").split(".")
    return all(one == other for one, other in zip(reversed(parts), reversed(known), strict=False))
