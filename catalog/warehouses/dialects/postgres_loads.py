"""Tells a load from PostgreSQL's counters, which also count rollbacks and can be reset."""

from typing import NamedTuple

from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.tables import Load, Table

NEW_ROWS = """
    SELECT count(*) FROM {relation}
    WHERE age(xmin) BETWEEN 0 AND age('{horizon}'::xid) OR xmin = ANY('{{{in_flight}}}'::xid[])
"""


class Counters(NamedTuple):
    """Of one table or partition."""

    file: int = 0
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    live: int = 0
    committed: int = 0  # Changes since the last ANALYZE. Unlike the first three, no rollbacks.
    analyses: int = 0
    vacuums: int = 0
    # Rows written after this reading have a transaction id from `horizon` on, or one of these.
    horizon: int = 0
    in_flight: str = ""

    def keeping_horizon_of(self, before: "Counters") -> "Counters":
        """Counters lag behind commits, so the horizon moves only when they do."""
        is_same = (self.inserted, self.updated) == (before.inserted, before.updated)
        return (
            self._replace(horizon=before.horizon, in_flight=before.in_flight) if is_same else self
        )

    def row_count(self, estimate: float) -> int | None:
        """After a reset, `live` counts only what came since, until the next ANALYZE or VACUUM."""
        if self.analyses or self.vacuums:
            return self.live
        if estimate < 0 and not self.inserted:
            return None
        return max(round(estimate), 0) + self.live

    def was_reset_since(self, before: "Counters") -> bool:
        rising = ("inserted", "updated", "deleted", "analyses", "vacuums")
        return any(getattr(self, name) < getattr(before, name) for name in rising)


def rows_changed(before: Table, now: Table) -> bool:
    def writes(table: Table) -> dict[str, tuple[int, ...]]:
        parts = {part: Counters(*values) for part, values in table.signals.items()}
        return {part: (c.file, c.inserted, c.updated, c.deleted) for part, c in parts.items()}

    return writes(before) != writes(now)


def load_between(warehouse: Warehouse, before: Table, now: Table) -> Load | None:
    """Partition by partition, so that dropping one does not look like a reset."""
    added: list[int] = []
    doubtful: list[tuple[Counters, Counters]] = []
    for part, values in now.signals.items():
        new, old = Counters(*values), Counters(*before.signals.get(part, ()))
        if new.was_reset_since(old):
            old = Counters(file=old.file, horizon=old.horizon, in_flight=old.in_flight)
        inserted, deleted = new.inserted - old.inserted, new.deleted - old.deleted
        if not inserted and new.updated == old.updated:
            continue
        is_analysed = new.analyses != old.analyses
        committed = new.committed - (0 if is_analysed else old.committed)
        if part not in before.signals:  # Made anew, as dbt does.
            added += [min(inserted, new.live)] if new.live else []
        elif not is_analysed and committed > deleted and new.live:
            added.append(min(inserted, committed - deleted))
        elif is_analysed or committed > 0:
            doubtful.append((old, new))
    if doubtful:
        added += _confirm(warehouse, now, doubtful)
    return Load(sum(added) or None) if added else None


def _confirm(
    warehouse: Warehouse, table: Table, doubtful: list[tuple[Counters, Counters]]
) -> list[int]:
    """An ANALYZE has wiped the count of committed changes, so ask the rows themselves."""
    inserted = sum(new.inserted - old.inserted for old, new in doubtful)
    if warehouse.limits.may_scan_rows and table.is_readable:
        horizon = min(old.horizon for old, _ in doubtful) % 2**32
        running = {int(each) % 2**32 for old, _ in doubtful for each in old.in_flight.split()}
        in_flight, relation = ",".join(map(str, running)), warehouse.relation(table)
        query = NEW_ROWS.format(relation=relation, horizon=horizon, in_flight=in_flight)
        [(rows,)] = warehouse.scan(query)
        return [min(rows, inserted)] if rows else []
    # Without `live` from before a reset, growth cannot be told from a first ANALYZE.
    grown = sum(new.live - old.live * (new.file == old.file) for old, new in doubtful if old.live)
    return [min(grown, inserted)] if inserted and grown >= inserted / 2 else []
