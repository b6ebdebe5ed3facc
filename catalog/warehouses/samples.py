"""Stores a business metric's hourly samples, and compares them with a week before."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction

from catalog import charts
from catalog.ingest.rejudging import judge_assets_again
from catalog.models import Asset, Metric, MetricSample
from catalog.parsing.digests import key_of

HOUR, WEEK = timedelta(hours=1), timedelta(weeks=1)


@dataclass(frozen=True)
class Comparison:
    """A metric or one of its parts, hour by hour, beside the same hours a week before."""

    name: str
    hours: list[datetime]
    values: list[float | None]
    before: list[float | None]

    @property
    def change(self) -> float | None:
        """As a share, over the hours that have both: -0.18 is 18% lower."""
        both = zip(self.values, self.before, strict=True)
        pairs = [(new, old) for new, old in both if new is not None and old is not None]
        earlier = sum(old for _, old in pairs)
        return (sum(new for new, _ in pairs) - earlier) / abs(earlier) if earlier else None

    @property
    def in_words(self) -> str:
        if (change := self.change) is None:
            return "Nothing to compare with a week before"
        if abs(change) < 0.005:
            return "Level with a week before"
        return f"{abs(change):.0%} {'above' if change > 0 else 'below'} a week before"

    @property
    def figure(self) -> dict[str, Any]:
        before = charts.line("A week before", self.hours, self.before, "muted", dash="dot")
        return charts.figure(before, charts.line(self.name, self.hours, self.values))


def against_a_week_before(metric: Asset, since: datetime, until: datetime) -> list[Comparison]:
    """The metric, then each of its parts, for hours from `since` to before `until`."""
    stored = MetricSample.objects.filter(metric=metric, period_start__range=(since - WEEK, until))
    by_hour = {sample.period_start: sample for sample in stored}
    hours = sorted(hour for hour in by_hour if since <= hour < until)
    if not hours:
        return []
    defined = Metric.objects.filter(asset=metric).first()
    parts = defined.parts if defined else by_hour[hours[-1]].parts

    def series(part: str | None, shift: timedelta) -> list[float | None]:
        samples = (by_hour.get(hour - shift) for hour in hours)
        return [(s.parts.get(part) if part else s.value) if s else None for s in samples]

    return [
        Comparison(part or metric.name, hours, series(part, timedelta(0)), series(part, WEEK))
        for part in (None, *parts)
    ]


def definition_of(metric: Metric) -> str:
    """A digest of all that its samples depend on."""
    sql = (metric.expression, metric.time_column, metric.filter, str(metric.parts))
    return key_of(str(metric.dataset_id), *sql)


@transaction.atomic
def record_samples(metric_id: int, samples: Sequence[MetricSample], now: datetime) -> None:
    """Add or replace samples, and have the metric judged again from the first that differs."""
    if not samples:
        return
    earliest = min(sample.period_start for sample in samples)
    stored = MetricSample.objects.filter(metric_id=metric_id, period_start__gte=earliest)
    known = {each.period_start: (each.value, each.parts) for each in stored}
    if changed := [s for s in samples if known.get(s.period_start) != (s.value, s.parts)]:
        MetricSample.objects.bulk_create(
            changed,
            update_conflicts=True,
            unique_fields=["metric", "period_start"],
            update_fields=["value", "parts"],
        )
        since = min(sample.period_start for sample in changed)
        judge_assets_again([metric_id], now, since)
