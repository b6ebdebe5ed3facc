"""Profiles a table exactly. The warehouse counts, and at most 1,000 values a column come back."""

import math
from bisect import bisect_left
from collections import Counter
from datetime import datetime
from itertools import accumulate
from typing import Any

from django.db import transaction

from catalog import sql
from catalog.models import Profile, SourceTable
from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.privacy import fingerprint, keeping, stripped
from catalog.warehouses.tables import Table, TableColumn, Unavailable, WarehouseError

Found = dict[str, Any]

FEW_VALUES = 1_000
TOP_VALUES = 10
LONGEST_VALUE = 200
HISTOGRAM_BINS = 20
PERCENTS = (1, 5, 25, 50, 75, 95, 99)
MOST_COLUMNS = 300


def record_profile(warehouse: Warehouse, row: SourceTable, now: datetime) -> Profile:
    profile = Profile(name_id=row.name_id, profiled_at=now)
    try:
        profile.row_count, profile.columns = profile_table(warehouse, row.table)
    except WarehouseError as error:
        profile.error = str(error)
    with transaction.atomic():
        sql.take_lock(sql.Lock.CATALOG)  # A class set meanwhile is seen here, or purges after.
        keep = keeping(str(row.name_id))
        profile.columns = [stripped(found, keep(found["name"])) for found in profile.columns]
        profile.save()
        SourceTable.objects.filter(id=row.id).update(profiled_at=now)
    return profile


def profile_table(warehouse: Warehouse, table: Table) -> tuple[int, list[Found]]:
    relation, columns = warehouse.relation(table), table.columns[:MOST_COLUMNS]
    [(rows,)] = warehouse.scan(f"SELECT COUNT(*) FROM {relation}")
    has_many = _have_many_values(warehouse, relation, columns) if rows > FEW_VALUES else set()

    def profile(column: TableColumn) -> Found:
        found: Found = {"name": column.name, "family": column.family}
        try:
            if column.family == "other":
                name = warehouse.quote(column.name)
                [(nulls,)] = warehouse.scan(f"SELECT COUNT(*) FROM {relation} WHERE {name} IS NULL")
                return found | {"nulls": nulls}
            return found | _profile(warehouse, relation, column, column.name in has_many)
        except Unavailable:
            raise
        except WarehouseError as error:
            return found | {"error": str(error)}

    # The costly ones first, so that the last to finish is a quick one.
    ordered = sorted(columns, key=lambda column: column.name not in has_many)
    found = {each["name"]: each for each in warehouse.each(profile, ordered)}
    return rows, [found[column.name] for column in columns]


def _have_many_values(warehouse: Warehouse, relation: str, columns: list[TableColumn]) -> set[str]:
    """The first rows tell for most columns, which saves counting each of their values."""
    names = [column.name for column in columns if column.family in ("number", "time", "text")]
    if not names or warehouse.is_billed:
        return set()
    counts = ", ".join(f"COUNT(DISTINCT {warehouse.quote(name)})" for name in names)
    first = f"(SELECT * FROM {relation} LIMIT {3 * FEW_VALUES}) AS first_rows"
    try:
        [found] = warehouse.scan(f"SELECT {counts} FROM {first}")
    except WarehouseError:
        return set()
    return {name for name, count in zip(names, found, strict=True) if count > FEW_VALUES}


def _profile(warehouse: Warehouse, relation: str, column: TableColumn, has_many: bool) -> Found:
    is_ordered = column.family in ("number", "time")
    if is_ordered and has_many:
        return _many_numbers(warehouse, relation, column)
    name = warehouse.quote(column.name)
    grouped = name if is_ordered or column.family == "boolean" else warehouse.as_text(name)
    counted = warehouse.scan(
        f"SELECT {warehouse.value_of(column)}, headwater_count, COUNT(*) OVER () FROM ("
        f"SELECT {grouped} AS {name}, COUNT(*) AS headwater_count FROM {relation} GROUP BY 1"
        f") AS counted ORDER BY counted.{name} IS NULL DESC, headwater_count DESC "
        f"LIMIT {FEW_VALUES if is_ordered else TOP_VALUES + 1}"
    )
    counts = Counter({v: n for v, n, _ in counted if v is not None})
    nulls = [n for v, n, _ in counted if v is None]
    distinct = counted[0][2] - len(nulls) if counted else 0
    found: Found = {"nulls": sum(nulls), "distinct": distinct}
    if column.family != "time":
        found["top"] = [
            [fingerprint(v), f"{v:.15g}" if is_ordered else v[:LONGEST_VALUE], n]
            for v, n in counts.most_common(TOP_VALUES)
        ]
    if not is_ordered:
        return found
    if distinct > len(counts):
        return found | _many_numbers(warehouse, relation, column)
    return found | _few_numbers({v: n for v, n in counts.items() if math.isfinite(v)})


def _few_numbers(counts: dict[float, int]) -> Found:
    if not (values := sorted(counts)):
        return {}
    running = list(accumulate(counts[value] for value in values))
    low, high, total = values[0], values[-1], running[-1]
    edges = _even_edges(low, high)
    histogram = [0] * (len(edges) + 1)
    for value, count in counts.items():
        histogram[bisect_left(edges, value)] += count
    return {
        "min": low,
        "max": high,
        "mean": sum(value * (count / total) for value, count in counts.items()),
        "quantiles": [[p, values[bisect_left(running, total * p / 100)]] for p in PERCENTS],
        "histogram": histogram,
    }


def _many_numbers(warehouse: Warehouse, relation: str, column: TableColumn) -> Found:
    name, number = warehouse.quote(column.name), warehouse.value_of(column)
    [(distinct,)] = warehouse.scan(f"SELECT COUNT(DISTINCT {name}) FROM {relation}")
    percentiles = warehouse.percentiles(number, relation)
    finite = [value for value in percentiles if math.isfinite(value)]
    if not finite:
        return {"distinct": distinct}
    edges = _even_edges(finite[0], finite[-1]) or finite[:1]
    binned = warehouse.scan(
        f"SELECT {warehouse.bucket(number, edges)}, COUNT(*), SUM({number}) "
        f"FROM {relation} GROUP BY 1"
    )
    counts = {place: count for place, count, _ in binned}
    nulls = counts.pop(None, 0)
    mean = sum(total for place, _, total in binned if place is not None) / sum(counts.values())
    return {
        "nulls": nulls,
        "distinct": distinct,
        "min": finite[0],
        "max": finite[-1],
        "mean": mean if math.isfinite(mean) else None,
        "quantiles": [[p, percentiles[p]] for p in PERCENTS if math.isfinite(percentiles[p])],
        "histogram": [counts.get(place, 0) for place in range(len(edges) + 1)],
    }


def _even_edges(low: float, high: float) -> list[float]:
    step = high / HISTOGRAM_BINS - low / HISTOGRAM_BINS
    return [low + step * place for place in range(1, HISTOGRAM_BINS)] if step else []
