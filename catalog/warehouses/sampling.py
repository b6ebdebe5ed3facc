"""Samples business metrics, an hour at a time."""

import math
import re
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max

from catalog.models import DatasetName, Metric, MetricSample, MetricScan, SourceTable
from catalog.warehouses.dialects.base import Warehouse
from catalog.warehouses.samples import HOUR, definition_of, record_samples
from catalog.warehouses.tables import Table, WarehouseError
from catalog.warehouses.time_columns import from_epoch, newest_row_at, time_in

BACKFILL = timedelta(weeks=5)
RESAMPLED = timedelta(days=3)  # For rows that come late, or are replayed.
ALMOST_OVER = timedelta(minutes=5)


def sample_metrics(
    warehouse: Warehouse, rows: dict[str, SourceTable], now: datetime, is_requested: bool
) -> list[str]:
    """Those that are due. Returns what went wrong."""
    problems = []
    metrics = Metric.objects.exclude(time_column="").filter(asset__is_removed=False)
    for metric in metrics.select_related("asset", "dataset"):
        keys = DatasetName.objects.filter(asset=metric.dataset_id).values_list("key", flat=True)
        if not (row := next((rows[str(key)] for key in keys if str(key) in rows), None)):
            continue
        definition = definition_of(metric)
        last = MetricScan.objects.filter(metric_id=metric.asset_id).first()
        is_same = last is not None and str(last.definition) == definition
        loaded_at = metric.dataset.last_loaded_at
        if last and is_same and not is_requested:
            is_loaded = loaded_at and loaded_at > last.sampled_at
            if _hour_of(last.sampled_at) == _hour_of(now) and not is_loaded:
                continue
        stored = MetricSample.objects.filter(metric_id=metric.asset_id)
        latest = stored.aggregate(at=Max("period_start"))["at"] if is_same else None
        since = _hour_of(max(latest - RESAMPLED, now - BACKFILL) if latest else now - BACKFILL)
        samples, error = [], ""
        try:
            samples = _samples(warehouse, metric, row.table, since, now, has_begun=bool(latest))
        except WarehouseError as failure:
            error = str(failure)
            problems.append(f"The metric {metric.asset.name} was not sampled: {error}")
        with transaction.atomic():
            if last and not is_same:
                stored.delete()
            record_samples(metric.asset_id, samples, now)
            values = {"definition": definition, "sampled_at": now, "error": error}
            MetricScan.objects.update_or_create(metric_id=metric.asset_id, defaults=values)
    return problems


def _samples(
    warehouse: Warehouse,
    metric: Metric,
    table: Table,
    since: datetime,
    now: datetime,
    has_begun: bool,
) -> list[MetricSample]:
    from catalog.warehouses.statements import one_condition, one_expression  # Loads sqlglot.

    if not metric.is_approved:
        raise WarehouseError("Its SQL awaits an admin's approval.")
    column, dialect = table.column(metric.time_column), warehouse.sql_dialect
    texts = [metric.expression, *metric.parts.values()]
    values = ", ".join(one_expression(text, dialect) for text in texts)
    # An hour that has not been loaded yet is unknown, not zero.
    if not (newest := newest_row_at(warehouse, table, column, now)):
        return []
    until = _hour_of(min(newest + ALMOST_OVER, now))
    time, relation = time_in(warehouse, column), warehouse.relation(table)
    conditions = [f"{time} >= {warehouse.moment(since)}", f"{time} < {warehouse.moment(until)}"]
    conditions += [one_condition(metric.filter, dialect)] if metric.filter else []
    found = warehouse.scan(
        f"SELECT FLOOR({warehouse.epoch(time)} / 3600), {values} FROM {relation} "
        f"WHERE {' AND '.join(conditions)} GROUP BY 1"
    )
    by_hour = {from_epoch(int(hour) * 3_600): numbers for hour, *numbers in found}
    nothing = [0 if _adds_up(text) else None for text in texts]
    start = since if has_begun else min(by_hour, default=until)
    samples = []
    for step in range((until - start) // HOUR):
        hour = start + step * HOUR
        value, *parts = map(_number, by_hour.get(hour, nothing))
        named = dict(zip(metric.parts, parts, strict=True))
        samples.append(
            MetricSample(metric_id=metric.asset_id, period_start=hour, value=value, parts=named)
        )
    return samples


def _adds_up(expression: str) -> bool:
    """A sum or a count of no rows is 0. A mean, an extreme or a ratio of none is undefined."""
    is_ratio = re.search(r"/\s*[^\s\d]", expression)
    return not is_ratio and bool(re.search(r"(?i)\b(sum|count\w*)\s*\(", expression))


def _number(value: Any) -> float | None:
    try:
        return float(value) if value is not None and math.isfinite(value) else None
    except TypeError:
        raise WarehouseError("Its expression and its parts must give numbers.") from None


def _hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)
