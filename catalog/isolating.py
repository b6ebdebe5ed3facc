"""Keeps one item that cannot be handled from holding up the rest of its batch."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from django.db import InterfaceError, OperationalError, transaction
from psycopg.errors import ProgramLimitExceeded

T = TypeVar("T")


def isolate(
    items: Sequence[T], handle: Callable[[Sequence[T]], object]
) -> list[tuple[T, Exception]]:
    """Handle the items together, halving a batch that fails. Returns those that fail alone."""
    if not items:
        return []
    try:
        with transaction.atomic():
            handle(items)
    except Exception as error:
        if _is_no_items_fault(error):
            raise
        if len(items) == 1:
            return [(items[0], error)]
    else:
        return []
    half = len(items) // 2
    return isolate(items[:half], handle) + isolate(items[half:], handle)


def _is_no_items_fault(error: Exception) -> bool:
    is_limit = isinstance(error.__cause__, ProgramLimitExceeded)
    return isinstance(error, OperationalError | InterfaceError) and not is_limit
