"""Reads SQL that people wrote. Importing this loads sqlglot.

What runs is written back from the parsed tree, so a comment or a trick of quoting cannot carry
anything that the parser did not see.
"""

import logging
import re
from collections.abc import Callable

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from catalog.warehouses.tables import WarehouseError

MAX_SQL_LENGTH = 20_000
NOT_READING = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command, exp.Hint, exp.PropertyEQ)
# A read-only transaction allows these, though they act, or reach beyond the tables.
ACTING_FUNCTIONS = re.compile(
    r"set_config|nextval|setval|dblink\w*|lo_\w+|\w+_to_xml\w*|ts_stat|ts_rewrite|txid_current"
    r"|pg_(?!sleep|typeof|column_size|\w*relation_size|table_size)\w+"
    r"|load_file|get_lock|sys_\w+|system\$\w+|external_query"
    r"|query|query_table|getenv|glob|read_text|read_blob|\w*checkpoint|\w+_logging",
    re.IGNORECASE,
)

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # Its warnings quote the SQL.


def one_select(text: str, dialect: str, relation_of: Callable[[str], str | None] | None) -> str:
    """`relation_of` may give, for a bare table name, the SQL that stands for it."""
    query = _parse(text, dialect)
    own = {cte.alias for cte in query.find_all(exp.CTE)}
    for table in list(query.find_all(exp.Table)):
        is_bare = not table.db and table.name not in own
        if is_bare and relation_of and (relation := relation_of(table.name)):
            standing = sqlglot.parse_one(f"SELECT 1 FROM {relation}", dialect).args["from_"].this
            standing.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
            table.replace(standing)
    return _written(query, dialect)


def one_condition(text: str, dialect: str) -> str:
    query = _parse(f"SELECT 1 FROM t WHERE {text}", dialect)
    if _clauses(query) != {"expressions", "from", "where"}:
        raise WarehouseError("Give one condition, as it would stand after WHERE.")
    return f"({_written(query.args['where'].this, dialect)})"


def one_expression(text: str, dialect: str) -> str:
    query = _parse(f"SELECT {text}", dialect)
    if _clauses(query) != {"expressions"} or len(query.expressions) != 1:
        raise WarehouseError("Give one expression, such as SUM(amount).")
    return _written(query.expressions[0].unalias(), dialect)


def tables_read(sql: str, dialect: str) -> list[list[str]]:
    """The parts of each table's name, as the warehouse folds them. None for unreadable SQL."""
    try:
        tree = normalize_identifiers(sqlglot.parse_one(sql, dialect), dialect=dialect)
    except (SqlglotError, RecursionError):
        return []
    own = {cte.alias for cte in tree.find_all(exp.CTE)}
    written = tree.this.find(exp.Table) if isinstance(tree, exp.DML | exp.DDL) else None
    if not isinstance(tree, exp.Query | exp.DML | exp.DDL):
        return []
    return [
        [part.name for part in table.parts]
        for table in tree.find_all(exp.Table)
        if table.name and table is not written and (table.db or table.name not in own)
    ]


def _parse(text: str, dialect: str) -> exp.Query:
    if len(text) > MAX_SQL_LENGTH or "\0" in text:
        raise WarehouseError(f"Give at most {MAX_SQL_LENGTH:,} characters of SQL.")
    try:
        parsed = sqlglot.parse(text, dialect)
    except ParseError as error:
        near = f" near '{error.errors[0]['highlight']}'" if error.errors else ""
        raise WarehouseError(f"The SQL cannot be parsed{near}.") from None
    except Exception:  # On some nonsense, sqlglot raises Python's own errors.
        raise WarehouseError("The SQL cannot be parsed.") from None
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(query := statements[0], exp.Query):
        raise WarehouseError("It must be one SELECT, and nothing else.")
    if query.find(*NOT_READING):
        raise WarehouseError("It must only read: no INTO, lock, hint, assignment or write.")
    for function in query.find_all(exp.Func):
        name = function.name if isinstance(function, exp.Anonymous) else function.sql_name()
        if ACTING_FUNCTIONS.fullmatch(name):
            raise WarehouseError(f"It may not call {name.lower()}.")
    return query


def _clauses(query: exp.Query) -> set[str]:
    return {name.rstrip("_") for name, value in query.args.items() if value}


def _written(tree: exp.Expr, dialect: str) -> str:
    try:
        return tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, RecursionError):
        raise WarehouseError("The SQL uses a form that Headwater cannot check.") from None
