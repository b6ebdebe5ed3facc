"""Statements that every event pays for, planned once a connection and run without the ORM."""

from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connections


def run(statement: str, parameters: Sequence[object]) -> Any:
    """Run a statement that is safe to repeat, and return its first row, if it has one.

    Trying again on a new connection saves Django's check that the kept one still works.
    """
    database = connections[DEFAULT_DB_ALIAS]
    try:
        return _run(statement, parameters)
    except (OperationalError, InterfaceError):
        if database.in_atomic_block or database.connection is None:
            raise
        database.close()
        return _run(statement, parameters)


def run_for_each(statement: str, rows: Sequence[Sequence[object]]) -> None:
    with connections[DEFAULT_DB_ALIAS].wrap_database_errors:
        _cursor().executemany(statement, rows)


def _run(statement: str, parameters: Sequence[object]) -> Any:
    with connections[DEFAULT_DB_ALIAS].wrap_database_errors:
        cursor = _cursor().execute(statement, parameters, prepare=True)
        return cursor.fetchone() if cursor.rownumber is not None else None


def _cursor() -> psycopg.RawCursor[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    if database.connection is None:
        database.ensure_connection()
    return psycopg.RawCursor(database.connection)
