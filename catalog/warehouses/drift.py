"""Measures how far a column's new rows lie from its reference. The warehouse does the counting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import msgspec

from catalog.models import DriftMeasure, ScanPlan
from catalog.warehouses import distributions
from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.distributions import FEWEST_ROWS, HIGH_PSI, MODERATE_PSI, Bin, Distribution
from catalog.warehouses.privacy import WITHOUT_VALUES, Keep, fingerprint
from catalog.warehouses.tables import Table, TableColumn, WarehouseError
from catalog.warehouses.time_columns import newest_row_at, rows_between

TRAILING_AFTER, TRAILING_WINDOW = timedelta(days=7), timedelta(days=28)
MOST_CATEGORIES = 1_000
ORDER_SAMPLE, FEWEST_STEPS = 1_000, 20
LOW, MODERATE, HIGH = "low", "moderate", "high"
_ID = re.compile(r"(?i:(^|[_ ])(id|uuid|guid|key|sk|pk)$)|[a-z](Id|ID)$")


@dataclass
class Subject:
    """A column, and all that is stored about it: measuring does not read Headwater's database."""

    table: Table
    column: TableColumn
    plan: ScanPlan
    keep: Keep
    first: DriftMeasure | None = None
    earlier: Sequence[DriftMeasure] = ()  # In the pinned period or the window, and the latest.

    @property
    def is_number(self) -> bool:
        return self.column.family in ("number", "time")

    @property
    def is_hidden(self) -> bool:
        return self.is_number and self.keep == Keep.NO_VALUES

    @property
    def basis(self) -> str:
        kind = f"number, {self.column.family}" if self.is_number else "text"
        kind += f", {WITHOUT_VALUES}" if self.is_hidden else ""
        return f"{kind} by {self.plan.time_column}"


def load_history(subject: Subject, now: datetime) -> None:
    plan = subject.plan
    kept = DriftMeasure.objects.filter(
        name_id=plan.name_id, column=subject.column.name, basis=subject.basis
    ).exclude(distribution={})
    kept = kept.defer("bins").order_by("measured_at")
    subject.first = kept.first()
    if plan.reference_from and not plan.time_column:
        earlier = kept.filter(measured_at__range=(plan.reference_from, plan.reference_to))
    elif subject.first and subject.first.measured_at + TRAILING_AFTER <= now:
        earlier = kept.filter(measured_at__gte=now - TRAILING_WINDOW)
    else:
        earlier = kept.none()
    subject.earlier = list(earlier)
    if not (subject.earlier or (plan.reference_from and not plan.time_column)):
        subject.earlier = list(kept.reverse()[:1])


def measure(warehouse: Warehouse, subject: Subject, now: datetime) -> DriftMeasure | None:
    """None if no row is new. Raises WarehouseError."""
    table, plan = subject.table, subject.plan
    if subject.column.family == "other":
        raise WarehouseError(f"{subject.column.type} is neither a number nor a category.")
    result = DriftMeasure(
        name_id=plan.name_id, column=subject.column.name, basis=subject.basis, measured_at=now
    )
    rows = warehouse.relation(table)
    if plan.time_column:
        time = table.column(plan.time_column)
        after = subject.earlier[-1].newest_row_at if subject.earlier else plan.reference_to
        result.newest_row_at = newest_row_at(warehouse, table, time, now)
        rows = rows_between(warehouse, table, time, after, result.newest_row_at or now)

    reference, labels, result.reference = _reference(warehouse, subject, now)
    edges = reference.edges if reference and reference.values else None
    current, seen_labels = _count(warehouse, subject, rows, edges)
    if not current.rows:
        return None
    kept = current
    if reference and current.edges and current.counts[0] + current.counts[-1] > current.values / 5:
        # By its own percentiles, or later scans could not tell bins apart.
        kept, _ = _count(warehouse, subject, rows, None)
    if current.rows >= FEWEST_ROWS or not (plan.time_column and reference):
        result.distribution = msgspec.to_builtins(kept)
    result.is_growing = subject.first.is_growing if subject.first else _rises(warehouse, subject)
    if not reference:
        result.note = "This scan is the reference. The next is compared with it."
        return result
    if reference.edges != current.edges:  # The reference held only nulls.
        reference = Distribution(reference.nulls, current.edges, [0] * len(current.counts))
    binned = distributions.bins(reference, current)
    result.psi, result.ks = distributions.psi(binned), distributions.ks(reference, current)
    result.level, result.note = _judge(subject, result, reference, current, binned)
    shown = labels | seen_labels if subject.keep == Keep.VALUES else {}
    result.bins = [
        [shown.get(str(name), name), old, new] for name, old, new in binned if old or new
    ]
    return result


def _reference(
    warehouse: Warehouse, subject: Subject, now: datetime
) -> tuple[Distribution | None, dict[str, str], str]:
    plan, first, measures = subject.plan, subject.first, subject.earlier
    if plan.reference_from:
        words = "the pinned period"
        if plan.time_column:
            time, after = subject.table.column(plan.time_column), plan.reference_from
            after -= timedelta(microseconds=1)
            rows = rows_between(warehouse, subject.table, time, after, plan.reference_to)
            counted, labels = _count(warehouse, subject, rows, None)
            if not counted.rows:
                raise WarehouseError("The pinned period holds no rows.")
            return counted, labels, words
        if first and not measures:
            raise WarehouseError("No scan was made in the pinned period.")
    elif first and first.measured_at + TRAILING_AFTER <= now:
        # A fault must not become the reference, until it is all that there is.
        measures = [each for each in measures if each.level != HIGH] or measures
        words = f"the last {TRAILING_WINDOW.days} days"
    else:
        measures, words = [first] if first else [], "the first scan"
    if not measures:
        return None, {}, ""
    parts = [msgspec.convert(each.distribution, Distribution) for each in measures]
    return distributions.pooled(parts), {}, words


def _count(
    warehouse: Warehouse, subject: Subject, rows: str, edges: list[float] | None
) -> tuple[Distribution, dict[str, str]]:
    """Without edges, numbers are binned by their own percentiles. Also gives each label."""
    value = warehouse.value_of(subject.column)
    if not subject.is_number:
        found = warehouse.scan(
            f"SELECT v, n, SUM(n) OVER () FROM (SELECT {value} AS v, COUNT(*) AS n FROM {rows} "
            f"GROUP BY 1) AS counted ORDER BY v IS NULL DESC, n DESC, v LIMIT {MOST_CATEGORIES}"
        )
        nulls = sum(n for v, n, _ in found if v is None)
        categories = {fingerprint(v): n for v, n, _ in found if v is not None}
        rare = int(found[0][2]) - nulls - sum(categories.values()) if found else 0
        labels = {fingerprint(v): f"={v[:60]}" for v, _, _ in found if v is not None}
        return Distribution(nulls, [], [rare], categories), labels
    if edges is None and not subject.is_hidden:
        edges = distributions.edges_from(warehouse.percentiles(value, rows))
    bucket = (
        warehouse.bucket(value, edges) if edges else f"CASE WHEN {value} IS NOT NULL THEN 0 END"
    )
    found = warehouse.scan(f"SELECT {bucket}, COUNT(*) FROM {rows} GROUP BY 1")
    counts = {row[0]: row[1] for row in found}
    binned = [counts.get(at, 0) for at in range(len(edges or ()) + 1)]
    return Distribution(counts.get(None, 0), edges or [], binned), {}


def _rises(warehouse: Warehouse, subject: Subject) -> bool:
    """Whether its numbers rise from row to row, as a sequence or a running total does."""
    if subject.column.family != "number":
        return subject.column.family == "time"
    table, value = subject.table, warehouse.value_of(subject.column)
    rows = f"{warehouse.relation(table)} WHERE {value} IS NOT NULL"
    found: list[Any] = []
    if subject.plan.time_column:
        time = warehouse.quote(table.column(subject.plan.time_column).name)
        by_time = f"GROUP BY {time} ORDER BY {time} LIMIT {ORDER_SAMPLE}"
        found = warehouse.scan(f"SELECT MAX({value}) FROM {rows} {by_time}")
    if len(found) < FEWEST_STEPS:  # Then in the order in which they are stored.
        found = warehouse.scan(f"SELECT {value} FROM {rows} LIMIT {ORDER_SAMPLE}")
    steps = [after > before for (before,), (after,) in pairwise(found)]
    return len(steps) >= FEWEST_STEPS and sum(steps) >= 0.95 * len(steps)


def _judge(
    subject: Subject,
    result: DriftMeasure,
    reference: Distribution,
    current: Distribution,
    binned: list[Bin],
) -> tuple[str, str]:
    """Its level, which is empty where it cannot be judged, and why."""
    if min(reference.rows, current.rows) < FEWEST_ROWS:
        return "", f"Too few rows to judge: it takes {FEWEST_ROWS} on each side."
    if distributions.nulls_have_shifted(reference, current):
        return HIGH, f"Nulls went from {reference.null_rate:.1%} to {current.null_rate:.1%}."
    table, name = subject.table, subject.column.name
    is_mostly_rare = any(b.name == "other" and b.reference > reference.values / 2 for b in binned)
    if subject.is_hidden:
        return LOW, "Its values may not be kept, so only its nulls are compared."
    if (subject.is_number and _ID.search(name)) or table.primary_key == [name] or is_mostly_rare:
        return LOW, "It looks like an id, so only its nulls are judged."
    if result.is_growing and current.counts[-1] and not current.counts[0]:
        return LOW, "It only ever grows, so only its nulls are judged."
    psi = result.psi or 0
    if psi >= MODERATE_PSI and psi < distributions.psi_of_chance(binned):
        return "", "Too few rows to tell this from chance."
    level = HIGH if psi > HIGH_PSI else MODERATE if psi >= MODERATE_PSI else LOW
    return level, f"PSI is {psi:.2f} against {result.reference}."
