"""Which tables a query reads, and from that, who reads each table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from catalog.warehouses.dialects.base import TAG, Warehouse
from catalog.warehouses.tables import Table, WarehouseError

MOST_STATEMENTS = 5_000
_OWN_MARKS = (f"/* {TAG} */", f"WITH `{TAG}`")


class Directory:
    """Finds tables by the names that SQL gives them, which may leave out the first parts."""

    def __init__(self, tables: Iterable[Table], dialect: str) -> None:
        self.dialect = dialect
        self.by_leaf: dict[str, list[Table]] = defaultdict(list)
        for table in tables:
            self.by_leaf[table.path[-1].casefold()].append(table)

    def read_by(self, sql: str, schema: str) -> list[str]:
        from catalog.warehouses.statements import tables_read  # Loads sqlglot.

        found = (self._find(parts, schema) for parts in tables_read(sql, self.dialect))
        return sorted({table.full_name for table in found if table})

    def _find(self, parts: Sequence[str], schema: str) -> Table | None:
        if self.dialect == "mysql" and len(parts) == 1:  # It has no search path.
            parts = [schema, *parts]
        folded = [part.casefold() for part in parts]
        found = [
            table
            for table in self.by_leaf.get(folded[-1], ())
            if [part.casefold() for part in table.path[-len(parts) :]] == folded
        ]
        found = [table for table in found if table.path[-len(parts) :] == list(parts)] or found
        found = [table for table in found if table.path[-2:-1] == [schema]] or found
        return found[0] if len(found) == 1 else None


def read_usage(warehouse: Warehouse, directory: Directory) -> dict[str, Counter[str]] | None:
    """For each table, how often each reader has read it. None if the warehouse does not say."""
    try:
        statements = warehouse.statements()
    except WarehouseError:
        return None
    if statements is None:
        return None
    usage: dict[str, Counter[str]] = defaultdict(Counter)
    others = (s for s in statements if s.sql and not any(mark in s.sql for mark in _OWN_MARKS))
    for statement in sorted(others, key=lambda each: -each.calls)[:MOST_STATEMENTS]:
        for name in directory.read_by(statement.sql, statement.schema):
            usage[name][statement.reader] += statement.calls
    return usage
