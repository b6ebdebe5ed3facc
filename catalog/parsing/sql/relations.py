"""What is known of a table or a subquery while a query is traced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from catalog.parsing.facts import ANY_COLUMN
from catalog.parsing.sql.shapes import Table

# How a source column bears on an output: perhaps; by choosing or ordering rows; as its value.
MAYBE, SHAPES, GIVES = range(3)
NAMESAKE = "\0"  # Stands for whichever name is looked up.
STRANGER = "?"  # Begins the key of a table that is no input.

Use = tuple[str, str, int]  # A table's key, its column, and one of the three above.
Uses = frozenset[Use]
NOTHING: Uses = frozenset()


def together(parts: Iterable[Uses]) -> Uses:
    return NOTHING.union(*parts)


def at_most(strength: int, uses: Iterable[Use]) -> Uses:
    return frozenset((table, column, min(strength, own)) for table, column, own in uses)


def named(name: str, pattern: Uses) -> Uses:
    return frozenset((t, name if column == NAMESAKE else column, s) for t, column, s in pattern)


@dataclass
class Relation:
    columns: list[tuple[str, Uses]] = field(default_factory=list)
    rests: list[Uses] = field(default_factory=list)
    """A pattern for each table of unknown columns that a star has let through."""

    spares: list[Uses] = field(default_factory=list)
    """The same for tables whose columns are known, in case the SQL is newer than they are."""

    shaping: Uses = NOTHING
    has_gaps: bool = False  # Some of the unknown columns were left out or renamed.

    @classmethod
    def of_table(cls, table: Table) -> "Relation":
        columns = [(name, frozenset([(table.key, name, GIVES)])) for name in table.columns]
        more = [frozenset([(table.key, NAMESAKE, GIVES)])]
        shaping = frozenset([(table.key, "", SHAPES)])  # Even `count(*)` reads its rows.
        return cls(columns, *(([], more) if table.is_complete else (more, [])), shaping)

    @cached_property
    def by_name(self) -> dict[str, Uses]:
        return {name.casefold(): uses for name, uses in reversed(self.columns)}

    @property
    def everything(self) -> Uses:
        unknown = at_most(MAYBE, named(ANY_COLUMN, together(self.rests)))
        return together(uses for _, uses in self.columns) | unknown

    def renamed(self, names: list[str]) -> "Relation":
        """By position, as in `AS t (a, b)`."""
        if not names:
            return self
        if self.rests:
            unsure = at_most(MAYBE, self.everything)
            return Relation([(name, unsure) for name in names], shaping=self.shaping)
        given = [(name, uses) for name, (_, uses) in zip(names, self.columns, strict=False)]
        return Relation(given + self.columns[len(names) :], [], self.spares, self.shaping)


def column_of(name: str, relations: Iterable[Relation]) -> Uses | None:
    """From the relations that are known to have it."""
    folded = name.casefold()
    found = [each.by_name[folded] for each in relations if folded in each.by_name]
    return (found[0] if len(found) == 1 else together(found)) if found else None


def one_of(name: str, patterns: list[Uses]) -> Uses:
    """Certain only where a single table can have the column."""
    uses = named(name, together(patterns))
    return uses if len(set(patterns)) == 1 else at_most(MAYBE, uses)


def stacked(first: Relation, second: Relation, by_name: bool = False) -> Relation:
    """The rows of both, as UNION ALL gives them."""
    shaping = first.shaping | second.shaping
    if by_name:
        names = {name.casefold(): name for name, _ in (*first.columns, *second.columns)}
        columns = [
            (name, together(r.by_name.get(key) or one_of(name, r.rests) for r in (first, second)))
            for key, name in names.items()
        ]
        rests = first.rests + second.rests
        return Relation(columns, [together(rests)] if rests else [], [], shaping)
    if first.rests or second.rests or len(first.columns) != len(second.columns):
        unsure = at_most(MAYBE, second.everything)  # Positions cannot be matched.
        columns = [(name, uses | unsure) for name, uses in first.columns]
        return Relation(columns, [rest | unsure for rest in first.rests], [], shaping)
    pairs = zip(first.columns, second.columns, strict=True)
    return Relation([(name, one | other) for (name, one), (_, other) in pairs], shaping=shaping)
