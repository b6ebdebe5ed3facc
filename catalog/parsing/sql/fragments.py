"""Checks the pieces of SQL that people write in definitions."""

from collections.abc import Collection

from sqlglot import exp

from catalog.parsing.sql.syntax import BadSql as BadSql
from catalog.parsing.sql.syntax import statements_of


def check_fragment(text: str, dialect: str, columns: Collection[str], is_aggregate: bool) -> None:
    """One expression over one table's columns, which are not checked if none is known."""
    trees = statements_of(text, dialect)
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition) or ";" in text[-1:]:
        raise BadSql("Give one expression, without SELECT, AS or a semicolon.")
    [tree] = trees
    if tree.find(exp.Query) or any(node.comments for node in tree.walk()):
        raise BadSql("Give one expression, without a subquery or a comment.")
    if is_aggregate and not tree.find(exp.AggFunc, exp.Anonymous):
        raise BadSql("Give an aggregate, such as sum(amount) or count(*).")
    if not is_aggregate and tree.find(exp.AggFunc):
        raise BadSql("Give a condition on one row, without an aggregate.")
    known = {column.casefold() for column in columns}
    for column in tree.find_all(exp.Column):
        if known and known.isdisjoint(part.name.casefold() for part in column.parts):
            raise BadSql(f"The dataset has no column {column.name}.")


def tables_in(text: str, dialect: str) -> list[str]:
    """The dotted names of the tables that one SELECT reads."""
    trees = statements_of(text, dialect)
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        raise BadSql("Give one SELECT.")
    local = {cte.alias.casefold() for cte in trees[0].find_all(exp.CTE)}
    tables = (table for table in trees[0].find_all(exp.Table) if table.name)
    names = (".".join(part.name for part in table.parts) for table in tables)
    return [name for name in dict.fromkeys(names) if name.casefold() not in local]
