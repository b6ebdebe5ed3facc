"""Turns SQL into trees, or says why it cannot."""

import logging
import re

import sqlglot
from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.errors import ParseError, SqlglotError

MAX_SQL_LENGTH = 1_000_000

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # Its warnings quote the SQL.


class BadSql(Exception):
    """Its message is the reason, for people."""


def statements_of(text: str, dialect: str) -> list[exp.Expr]:
    if len(text) > MAX_SQL_LENGTH:
        raise BadSql(f"The SQL is over {MAX_SQL_LENGTH:,} characters.")
    try:
        trees = sqlglot.parse(text, read=known_dialect(dialect))
    except ParseError as error:
        at = error.errors[0] if error.errors else {}
        where = f" at line {at['line']}" if at.get("line") else ""
        # Everyone reads these reasons, and a literal may be a value of a restricted dataset.
        if where and not re.match(r"""\w*['"]|[\d$]""", at["highlight"]):
            where += f", near '{at['highlight'][:40]}'"
        raise BadSql(f"Not understood as {_named(dialect)}{where}.") from None
    except SqlglotError:
        raise BadSql(f"Not understood as {_named(dialect)}: is a quote left open?") from None
    except RecursionError:
        raise BadSql("The SQL is nested too deeply.") from None
    return [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]


def known_dialect(dialect: str) -> str:
    """Any other is read as standard SQL."""
    return dialect if dialect in DIALECT_MODULE_NAMES else ""


def _named(dialect: str) -> str:
    return f"{dialect} SQL" if known_dialect(dialect) else "SQL"
