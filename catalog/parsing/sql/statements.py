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
WRITING = (exp.Create, exp.Insert, exp.Merge, exp.Update, exp.Delete, exp.Cache)


@dataclass
class Written:
    relation: Relation
    is_whole: bool


class Script:
    def __init__(self, query: Query, inputs: list[Table], output: Table) -> None:
        self.query, self.inputs, self.output = query, inputs, output
        self.strangers: list[Parts] = []
        self.made: dict[Parts, Relation] = {}
        self.written: Written | None = None
        self.variables: dict[str, Uses] = {}
        self.tracer = Tracer(query.dialect, self._table, self._ephemeral)

    def trace(self) -> Written:
        """Raises BadSql."""
        selected = None
        statements = statements_of(self.query.sql, self.query.dialect)
        for statement in statements:
            if isinstance(statement, exp.Declare | exp.Set) or _sets_variables(statement):
                self._set_variables(statement)
            elif isinstance(statement, exp.Alter):
                self._rename(statement)
            elif table := _target_of(statement):
                if made := self._write(statement, table):
                    self._note(_parts(table), made)
            elif isinstance(statement, exp.Query):
                selected = self.tracer.trace(statement, self._scope())
        if self.written:
            return self.written
        is_only_select = selected and not any(isinstance(s, WRITING) for s in statements)
        if selected and (self.query.title or (is_only_select and not self.query.is_shared)):
            return Written(selected, True)
        if commands := [each for each in statements if isinstance(each, exp.Command)]:
            raise BadSql(f"This {commands[0].name.upper()[:30]} statement is not understood.")
        raise BadSql("No statement in the SQL says that it writes this dataset.")

    def _scope(self) -> Scope:
        counts_columns = self.query.dialect == "snowflake"
        return Scope(self.tracer.trace, variables=self.variables, counts_columns=counts_columns)

    def _note(self, parts: Parts, made: Written) -> None:
        earlier = self._so_far(parts)
        relation = made.relation
        if earlier and not made.is_whole:
            relation = stacked(earlier, relation, True)
        if self._matches(parts, [self.output]):
            was_whole = bool(self.written and self.written.is_whole)
            self.written = Written(relation, made.is_whole or was_whole)
        elif made.is_whole or earlier:
            self.made[_folded(parts)] = relation

    def _so_far(self, parts: Parts) -> Relation | None:
        """What earlier statements put in a table."""
        if self.written and self._matches(parts, [self.output]):
            return self.written.relation
        return self.made.get(_folded(parts))

    def _rename(self, statement: exp.Expr) -> None:
        """A table is often built under another name, and then put in the old one's place."""
        for action in statement.find_all(exp.AlterRename, exp.SwapTable):
            old, new = _parts(statement.this), _parts(action.this)
            if isinstance(action, exp.SwapTable) and _folded(new) in self.made:
                old, new = new, old
            if relation := self.made.pop(_folded(old), None):
                is_placed = self._matches(placed := (*old[: -len(new)], *new), [self.output])
                self._note(placed if is_placed else new, Written(relation, True))

    def _set_variables(self, statement: exp.Expr) -> None:
        scope, shaping = self._scope(), NOTHING
        if isinstance(statement, exp.Select):
            shaping = self.tracer.add_sources(statement, scope)
            shaping |= scope.shapes(statement.args.get("where"))
        for item in statement.expressions:
            item = item.this if isinstance(item, exp.SetItem) else item
            if isinstance(item, exp.DeclareItem):
                names, value = item.this, item.args.get("default") or None
            elif isinstance(item, exp.EQ):
                names, value = item.this.expressions or [item.this], item.expression
            else:
                continue
            uses = scope.uses(value) | shaping
            for key in (name.name.casefold() for name in names):
                self.variables[key] = self.variables.get(key, NOTHING) | uses

    def _write(self, statement: exp.Expr, table: exp.Table) -> Written | None:
        scope = self._scope()
        if isinstance(statement, exp.Select):
            return Written(self.tracer.trace(statement, scope), True)
        self.tracer.add_ctes(statement, scope)
        if isinstance(statement, exp.Merge | exp.Update | exp.Delete):
            return Written(self._change(statement, table, scope), False)
        listed = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
        names = [e.name for e in listed if isinstance(e, exp.Identifier | exp.ColumnDef)]
        names = names or table.alias_column_names
        is_whole = isinstance(statement, exp.Create | exp.Cache)
        clone = statement.args.get("clone")
        if not (body := statement.expression or (clone and clone.this)):
            is_empty_table = is_whole and names and not self._matches(_parts(table), [self.output])
            return (
                Written(Relation([(n, NOTHING) for n in names]), True) if is_empty_table else None
            )
        relation = self.tracer.trace(body, scope.inner())
        is_by_position = not (names or is_whole or statement.args.get("by_name"))
        if is_by_position and not (names := _without_partition(self._columns_of(table), table)):
            unsure = at_most(MAYBE, relation.everything)
            return Written(Relation(rests=[unsure], shaping=relation.shaping), False)
        relation = relation.renamed(names)
        if conflict := statement.args.get("conflict"):
            relation = self._upserted(relation, conflict, body, table)
        return Written(relation, is_whole)

    def _upserted(
        self, new: Relation, conflict: exp.Expr, body: exp.Expr, table: exp.Table
    ) -> Relation:
        """ON CONFLICT, or MySQL's ON DUPLICATE KEY, which also sees the tables of the SELECT."""
        scope = self._scope()
        scope.sources = [(table.alias_or_name.casefold(), self._own(table)), ("excluded", new)]
        if conflict.args.get("duplicate") and isinstance(body, exp.Select):
            self.tracer.add_ctes(body, scope)
            self.tracer.add_sources(body, scope)
        for call in list(conflict.find_all(exp.Anonymous)):
            if call.name.upper() == "VALUES":
                call.replace(exp.column(call.expressions[0].name, "excluded"))
        shaping = scope.shapes(
            conflict.args.get("where"), *conflict.args.get("conflict_keys") or ()
        )
        return stacked(new, Relation(self._pairs(conflict, scope), shaping=shaping), True)

    def _columns_of(self, table: exp.Table) -> list[str]:
        if made := self.made.get(_folded(_parts(table))):
            return [name for name, _ in made.columns]
        is_known = self.output.is_complete and self._matches(_parts(table), [self.output])
        return self.output.columns if is_known else []

    def _own(self, table: exp.Table) -> Relation:
        """What a table held before the script is no lineage, but what the script put there is."""
        held = Relation([(name, NOTHING) for name in self._columns_of(table)])
        so_far = self._so_far(_parts(table))
        return replace(stacked(so_far, held, True) if so_far else held, spares=[NOTHING])

    def _change(self, statement: exp.Expr, table: exp.Table, scope: Scope) -> Relation:
        """MERGE, UPDATE or DELETE."""
        shaping = NOTHING
        if table is statement.this:
            scope.sources.append((table.alias_or_name.casefold(), self._own(table)))
            shaping = self.tracer.add_joins(table, scope)
        shaping |= self.tracer.add_sources(statement, scope)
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
            pairs = self._pairs(action, scope)
        elif isinstance(action, exp.Insert | exp.Update):  # INSERT *, or UPDATE SET *.
            return new.relations[0]
        return Relation(pairs)

    def _pairs(self, update: exp.Expr, scope: Scope) -> list[tuple[str, Uses]]:
        """Of SET, where `(a, b) = (x, y)` goes by position."""
        pairs: list[tuple[str, Uses]] = []
        for each in update.expressions:
            names, value = [t.name for t in each.this.expressions or [each.this]], each.expression
            if len(names) == 1:
                pairs.append((names[0], scope.uses(value)))
            elif isinstance(value, exp.Query):
                row = self.tracer.trace(value, scope.inner()).renamed(names)
                pairs += [(name, uses | row.shaping) for name, uses in row.columns]
            else:
                pairs += zip(names, map(scope.uses, value.expressions), strict=True)
        return pairs

    def _table(self, table: exp.Table) -> Relation:
        parts = _parts(table)
        if made := self.made.get(_folded(parts)):
            return made
        found = self._matches(parts, self.inputs)
        if len(found) == 1:
            return Relation.of_table(found[0])
        if not found and self._matches(parts, [self.output]) and not self.query.title:
            if self.written:
                return self._own(table)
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


def _target_of(statement: exp.Expr) -> exp.Table | None:
    if not isinstance(statement, WRITING):
        into = statement.args.get("into")
        return into.find(exp.Table) if into else None
    table = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    if not isinstance(table, exp.Table):
        return None
    # SQL Server's `UPDATE o ... FROM orders AS o`.
    listed = statement.args["from_"].find_all(exp.Table) if statement.args.get("from_") else ()
    return next((each for each in listed if not table.db and each.alias == table.name), table)


def _sets_variables(statement: exp.Expr) -> bool:
    """SQL Server's `SELECT @most = max(x)`."""
    items = statement.expressions if isinstance(statement, exp.Select) else []
    return any(isinstance(e, exp.EQ) and isinstance(e.this, exp.Parameter) for e in items)


def _without_partition(names: list[str], table: exp.Table) -> list[str]:
    """`PARTITION (day = '...')` fills a column that the SELECT leaves out."""
    partition = table.args.get("partition")
    fixed = {e.this.name.casefold() for e in partition.find_all(exp.EQ)} if partition else set()
    return [name for name in names if name.casefold() not in fixed]


def _parts(table: exp.Table) -> Parts:
    return tuple(".".join(part.name for part in table.parts).split("."))


def _folded(parts: Parts) -> Parts:
    return tuple(part.casefold() for part in parts)


def _agree(parts: Parts, name: str) -> bool:
    known = name.replace('"', "").replace("`", "").split(".")
    return all(one == other for one, other in zip(reversed(parts), reversed(known), strict=False))
