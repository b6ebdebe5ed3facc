"""What tracing SQL takes and gives. It loads no parser."""

from catalog.parsing.facts import ColumnLink, Record
from catalog.parsing.queries import Query


class Table(Record):
    key: str
    names: list[str]  # Dotted, as the catalog has them.
    columns: list[str] = []
    is_complete: bool = False  # Else it may have more columns, as when only some are documented.

    def with_columns(self, traced: list[str], is_complete: bool) -> "Table":
        """What its own SQL selects is newer than any schema, if that is all of its columns."""
        if is_complete:
            return Table(self.key, self.names, traced, True)
        known = {name.casefold() for name in self.columns}
        more = [name for name in traced if name.casefold() not in known]
        return self if self.is_complete else Table(self.key, self.names, self.columns + more)


class Question(Record):
    queries: list[Query]
    inputs: list[Table]
    output: Table


class Traced(Record):
    links: dict[str, list[ColumnLink]] = {}  # By the key of each input that the SQL names.
    columns: list[str] = []
    unresolved: list[str] = []  # Columns with a source that cannot be told.
    is_complete: bool = False  # `columns` is all that the output has, in order.
    is_whole: bool = False  # The SQL defines the output, where an INSERT only adds to it.
    strangers: list[tuple[int, list[str]]] = []  # By query, tables that are no input.
    problem: str = ""
    is_read: bool = False  # Every query was understood, whatever tables it names.
