"""Traces a SELECT, clause by clause, to a relation."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from catalog.parsing.sql.relations import (
    MAYBE,
    NOTHING,
    SHAPES,
    Relation,
    Uses,
    at_most,
    column_of,
    one_of,
    stacked,
    together,
)
from catalog.parsing.sql.scopes import Scope
from catalog.parsing.sql.syntax import BadSql

# In these, an expression cannot use an alias from earlier in its SELECT list.
NO_LATERAL_ALIASES = ("postgres", "bigquery", "mysql", "tsql", "trino", "presto", "athena", "hive")
EPHEMERAL_PREFIX = "__dbt__cte__"
ROWS = (exp.Explode, exp.Inline, exp.ExplodingGenerateSeries)  # Selected, these multiply rows.


class Tracer:
    def __init__(
        self,
        dialect: str,
        table: Callable[[exp.Table], Relation],
        ephemeral: Callable[[str], Relation | None],
    ) -> None:
        self.dialect, self.table, self.ephemeral = dialect, table, ephemeral

    def trace(self, query: exp.Expr, scope: Scope) -> Relation:
        """`scope` is the query's own, still empty."""
        self.add_ctes(query, scope)
        if isinstance(query, exp.Select):
            return self._select(query, scope)
        if isinstance(query, exp.SetOperation):
            relation = self._set_operation(query, scope)
        elif isinstance(query, exp.Subquery | exp.Paren):
            relation = self.trace(query.this, scope.inner())
        elif isinstance(query, exp.Values):
            rows = [row.expressions or [row] for row in query.expressions]
            cells = enumerate(zip(*rows, strict=False), 1)
            return Relation([(f"column{n}", together(map(scope.uses, c))) for n, c in cells])
        elif isinstance(query, exp.Table):
            return self._relation(query, scope)
        else:
            raise BadSql(f"{query.key.upper()} in place of a SELECT is not traced.")
        scope.sources = [("", relation)]
        return replace(relation, shaping=relation.shaping | self._limited(query, scope, relation))

    def add_ctes(self, query: exp.Expr, scope: Scope) -> None:
        clause = query.args.get("with_")
        for cte in clause.expressions if clause else ():
            name, body = cte.alias.casefold(), cte.this
            # dbt pastes an ephemeral model in, but its lineage runs through that model.
            if name.startswith(EPHEMERAL_PREFIX) and (
                model := self.ephemeral(name.removeprefix(EPHEMERAL_PREFIX))
            ):
                relation = model
            elif _is_recursive(cte, bool(clause and clause.args.get("recursive")), self.dialect):
                relation = self._recursive(cte, scope)
            else:
                relation = self.trace(body, scope.inner()).renamed(cte.alias_column_names)
            scope.ctes = scope.ctes | {name: relation}

    def _recursive(self, cte: exp.Expr, scope: Scope) -> Relation:
        """Goes round until no source is added."""
        anchor, names = cte.this.unnest(), cte.alias_column_names
        while isinstance(anchor, exp.SetOperation):
            anchor = anchor.this
        relation = self.trace(anchor, scope.inner()).renamed(names)
        while True:
            inner = scope.inner()
            inner.ctes = scope.ctes | {cte.alias.casefold(): relation}
            before, relation = relation, self.trace(cte.this, inner).renamed(names)
            if relation == before:
                return relation

    def _set_operation(self, query: exp.Expr, scope: Scope) -> Relation:
        chain = [query]
        while isinstance(chain[-1].this, exp.SetOperation):
            chain.append(chain[-1].this)
        relation = self.trace(chain[-1].this, scope.inner())
        for step in reversed(chain):
            other = self.trace(step.expression, scope.inner())
            if isinstance(step, exp.Union):
                relation = stacked(relation, other, bool(step.args.get("by_name")))
                compared = relation.everything if step.args.get("distinct") else NOTHING
            else:
                compared = relation.everything | other.everything | other.shaping
            relation = replace(relation, shaping=relation.shaping | at_most(SHAPES, compared))
        return relation

    def _select(self, select: exp.Select, scope: Scope) -> Relation:
        given = select.args
        if given.get("match"):
            raise BadSql("MATCH_RECOGNIZE is not traced.")
        shaping = self.add_sources(select, scope)
        scope.windows = {each.name.casefold(): each for each in given.get("windows") or ()}
        relation = Relation()
        aliases: dict[str, Uses] = {}
        if self.dialect not in NO_LATERAL_ALIASES:
            scope.aliases = aliases
        for position, item in enumerate(select.expressions, 1):
            if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and item.is_star):
                self._expand(item, scope, relation)
                continue
            if isinstance(item, exp.Dot) and item.is_star:  # A record's fields are not known.
                relation.rests.append(scope.uses(item.this))
                continue
            uses = scope.uses(item.this if isinstance(item, exp.Alias) else item)
            if isinstance(item.this if isinstance(item, exp.Alias | exp.Aliases) else item, ROWS):
                shaping |= at_most(SHAPES, uses)
            names = [each.name for each in item.aliases] if isinstance(item, exp.Aliases) else []
            relation.columns += [(name, uses) for name in names or [_name_of(item, position)]]
            if isinstance(item, exp.Alias):
                aliases[item.alias.casefold()] = uses
        shaping |= scope.shapes(*map(given.get, ("where", "prewhere", "connect")))

        scope.aliases = aliases
        shaping |= scope.shapes(given.get("having"), given.get("qualify"))
        shaping |= self._limited(select, scope, relation)
        if group := given.get("group"):
            keys = list(group.iter_expressions())
            if group.args.get("all"):
                keys = [item for item in select.expressions if not item.find(exp.AggFunc)]
            shaping |= _keys(keys, scope, relation)
        if (distinct := given.get("distinct")) and (on := distinct.args.get("on")):
            shaping |= _keys([*(on.expressions or [on]), *_order_of(select)], scope, relation)
        elif distinct:
            shaping |= at_most(SHAPES, relation.everything)
        relation.shaping = shaping
        return relation

    def _limited(self, query: exp.Expr, scope: Scope, relation: Relation) -> Uses:
        """An order matters only where it decides which rows are kept."""
        cut = query.args.get("limit") or query.args.get("offset")
        return _keys([*_order_of(query), *cut.expressions], scope, relation) if cut else NOTHING

    def _expand(self, item: exp.Expr, scope: Scope, into: Relation) -> None:
        star = item if isinstance(item, exp.Star) else item.this
        if star.args.get("ilike"):
            raise BadSql("* ILIKE chooses columns by a pattern, which is not traced.")
        relations, columns = scope.relations, scope.star
        if isinstance(item, exp.Column):
            # A struct's fields are not known, but all of them come from that column.
            one = scope.source(item.table) or Relation(rests=[scope.unqualified(item.table)])
            relations, columns = [one], one.columns
        left_out = {each.name.casefold() for each in star.args.get("except_") or ()}
        renames = {each.this.name.casefold(): each for each in star.args.get("rename") or ()}
        swaps = {each.alias.casefold(): each for each in star.args.get("replace") or ()}
        is_changed = left_out or renames or swaps
        for name, uses in columns:
            if (key := name.casefold()) not in left_out:
                uses = scope.uses(swaps.pop(key).this) if key in swaps else uses
                into.columns.append((renames.pop(key).alias if key in renames else name, uses))
        into.columns += [
            (e.alias, scope.uses(e.this)) for e in (*renames.values(), *swaps.values())
        ]
        into.rests += [rest for each in relations for rest in each.rests]
        into.spares += [spare for each in relations for spare in each.spares]
        into.has_gaps |= bool(is_changed) or any(each.has_gaps for each in relations)

    def add_sources(self, query: exp.Expr, scope: Scope) -> Uses:
        """Puts FROM and each JOIN in the scope, and returns what shapes their rows."""
        first = query.args.get("from_")
        shaping = self.add_source(first.this, scope) if first else NOTHING
        return shaping | self.add_joins(query, scope)

    def add_joins(self, holder: exp.Expr, scope: Scope) -> Uses:
        shaping = NOTHING
        for lateral in holder.args.get("laterals") or ():
            shaping |= self.add_source(lateral, scope)
        for join in holder.args.get("joins") or ():
            shaping |= self._join(join, scope)
        return shaping

    def add_source(self, source: exp.Expr, scope: Scope) -> Uses:
        inside = source.this if isinstance(source, exp.Subquery) else None
        if inside and inside.args.get("joins") and not isinstance(inside, exp.Select):
            if source.alias:
                raise BadSql("A join in brackets with an alias of its own is not traced.")
            return self.add_source(inside, scope) | self.add_joins(source, scope)  # (a JOIN b)
        relation, alias = self._relation(source, scope), source.alias_or_name
        for pivot in source.args.get("pivots") or ():
            relation, alias = _pivoted(pivot, relation, alias, scope), pivot.alias or alias
        scope.sources.append((alias.casefold(), relation))
        scope.star = scope.star + relation.columns
        return relation.shaping | self.add_joins(source, scope)

    def _join(self, join: exp.Join, scope: Scope) -> Uses:
        left, star = scope.relations, scope.star
        shaping = self.add_source(join.this, scope)
        right, added = scope.relations[len(left) :], scope.star[len(star) :]
        shared = [each.name for each in join.args.get("using") or ()]
        if join.method == "NATURAL":
            shared = [name for name, _ in star if column_of(name, right) is not None]
            if any(each.rests for each in scope.relations):
                shaping |= at_most(MAYBE, together(each.everything for each in scope.relations))
        for name in shared:
            ours = scope.joined.get(name.casefold()) or _side(name, left)
            theirs = _side(name, right)
            shaping |= at_most(SHAPES, ours | theirs)
            sides = {"RIGHT": theirs, "FULL": ours | theirs}
            scope.joined[name.casefold()] = sides.get(join.side, ours)
        if shared:
            keys = {name.casefold(): name for name in shared}
            merged = [(name, scope.joined[key]) for key, name in keys.items()]
            if self.dialect == "duckdb":  # It leaves a shared column in its place.
                star = [
                    (n, scope.joined[n.casefold()] if n.casefold() in keys else u) for n, u in star
                ]
                there = {name.casefold() for name, _ in star}
                star += [column for column in merged if column[0].casefold() not in there]
            else:
                star = merged + [column for column in star if column[0].casefold() not in keys]
            scope.star = star + [column for column in added if column[0].casefold() not in keys]
        shaping |= scope.shapes(join.args.get("on"), join.args.get("match_condition"))
        if join.kind in ("SEMI", "ANTI"):
            del scope.sources[len(left) :]
            scope.star = scope.star[: len(star)]
        return shaping

    def _relation(self, source: exp.Expr, scope: Scope) -> Relation:
        names = source.alias_column_names
        if isinstance(source.this, exp.DynamicIdentifier) or (
            isinstance(source, exp.TableFromRows) and not isinstance(source.this, exp.Func)
        ):
            text = source.this.this if isinstance(source, exp.Table) else source.this
            if not text.is_string:
                raise BadSql("A variable names one of its tables.")
            source = exp.to_table(text.name, dialect=self.dialect)
        if isinstance(source, exp.Table) and not isinstance(source.this, exp.Func):
            local = None if source.db else scope.ctes.get(source.name.casefold())
            return (local or self.table(source)).renamed(names)
        if isinstance(source, exp.Values):
            return self.trace(source, scope.inner()).renamed(names)
        if isinstance(source.this, exp.Query | exp.Table | exp.Values):
            inner = scope.inner()
            if not isinstance(source, exp.Lateral):
                inner.outer = scope.outer  # It cannot see the tables beside it.
            return self.trace(source.this, inner).renamed(names)
        # UNNEST, FLATTEN or another function that gives rows: they come from its arguments.
        uses = together(map(scope.uses, [source.this, *source.expressions]))
        if (offset := source.args.get("offset")) and isinstance(offset, exp.Identifier):
            names = [*names, offset.name]
        columns = [(name, uses) for name in names]
        return Relation(columns, [] if names else [uses], [uses], at_most(SHAPES, uses))


def _is_recursive(cte: exp.Expr, is_said: bool, dialect: str) -> bool:
    if not isinstance(cte.this.unnest(), exp.SetOperation):
        return False
    if not (is_said or dialect in ("snowflake", "tsql", "oracle")):
        return False
    name = cte.alias.casefold()
    later = cte.this.unnest().expression.find_all(exp.Table)
    return any(not table.db and table.name.casefold() == name for table in later)


def _side(name: str, relations: list[Relation]) -> Uses:
    found = column_of(name, relations)
    patterns = [rest for each in relations for rest in each.rests]
    spares = [spare for each in relations for spare in each.spares]
    return one_of(name, patterns or spares) if found is None else found


def _name_of(item: exp.Expr, position: int) -> str:
    is_named = isinstance(item, exp.Alias | exp.Column | exp.Cast | exp.Dot | exp.Paren)
    return (is_named and item.output_name) or f"_col{position}"


def _order_of(query: exp.Expr) -> list[exp.Expr]:
    order = query.args.get("order")
    return [each.this for each in order.expressions] if order else []


def _keys(keys: list[exp.Expr], scope: Scope, selected: Relation) -> Uses:
    """Of GROUP BY or ORDER BY, which may name an output or give its position."""
    found = []
    for key in keys:
        if key.is_int and not selected.rests and 0 < key.to_py() <= len(selected.columns):
            found.append(selected.columns[key.to_py() - 1][1])
        elif key.is_int or isinstance(key, exp.Var):
            found.append(selected.everything)
        else:
            is_bare = isinstance(key, exp.Column) and not key.table
            output = column_of(key.name, [selected]) if is_bare else None
            if output is None:
                found.append(scope.uses(key))
            else:
                found += [output, column_of(key.name, scope.relations) or NOTHING]
    return at_most(SHAPES, together(found))


def _pivoted(pivot: exp.Expr, relation: Relation, alias: str, outer: Scope) -> Relation:
    scope = Scope(outer.trace, sources=[(alias.casefold(), relation)])
    fields = pivot.args.get("fields") or []
    if pivot.args.get("unpivot"):
        turned = [each for field in fields for each in field.expressions]
        uses = together(map(scope.uses, turned))
        values = [name for each in pivot.expressions for name in each.find_all(exp.Identifier)]
        made = [(field.this.name, NOTHING) for field in fields] + [(n.name, uses) for n in values]
    else:
        turned = [*pivot.expressions, *(field.this for field in fields)]
        uses = together(map(scope.uses, pivot.expressions)) | scope.shapes(*turned)
        made = [(each.name.strip("'"), uses) for each in pivot.args.get("columns") or ()]
    gone = {column.name.casefold() for each in turned for column in each.find_all(exp.Column)}
    kept = [column for column in relation.columns if column[0].casefold() not in gone]
    grouped = NOTHING if pivot.args.get("unpivot") else Relation(kept, relation.rests).everything
    shaping = relation.shaping | at_most(SHAPES, uses | grouped)
    rests = relation.rests if made else [*relation.rests, uses]
    return Relation(kept + made, rests, [uses], shaping, True).renamed(pivot.alias_column_names)
