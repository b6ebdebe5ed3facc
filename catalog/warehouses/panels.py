"""What a dataset's and a metric's pages show of scans."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from catalog import charts
from catalog.models import Asset, CheckRule, DriftMeasure, Metric, MetricScan, Profile, ScanPlan
from catalog.models.warehouses import DRIFT
from catalog.warehouses.connecting import place_of
from catalog.warehouses.distributions import HIGH_PSI, MODERATE_PSI
from catalog.warehouses.samples import HOUR, against_a_week_before, definition_of
from catalog.warehouses.time_columns import from_epoch

POINTS_SHOWN = 90
CHARTS_SHOWN = 24
METRIC_SPANS = {"1": "24 hours", "3": "3 days", "7": "7 days", "28": "4 weeks"}
BIN_NAMES = {"null": "Null", "other": "Others"}
LEVELS = {
    "low": ("green", "Steady"),
    "moderate": ("aborted", "Moderate"),
    "high": ("yellow", "High"),
}


def in_words(value: float | None, family: str = "number") -> str:
    if value is None:
        return "\N{EN DASH}"
    if family == "time":
        is_datable = -6e10 < value < 2.5e11
        return f"{from_epoch(value):%Y-%m-%d %H:%M}".removesuffix(" 00:00") if is_datable else "far"
    if abs(value) < 1e-300:
        return "0"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:.4g}"


@dataclass(frozen=True)
class ShownColumn:
    found: dict[str, Any]
    rows: int

    def __getitem__(self, key: str) -> Any:
        if key in ("min", "max", "mean"):
            return in_words(self.found.get(key), self.found["family"]).partition(" ")[0]
        return self.found[key]

    @property
    def null_percent(self) -> float | None:
        return (
            100 * self.found["nulls"] / self.rows if self.rows and "nulls" in self.found else None
        )

    @property
    def quantile_rows(self) -> list[tuple[int, str]]:
        family = self.found["family"]
        return [(percent, in_words(v, family)) for percent, v in self.found.get("quantiles", ())]

    @property
    def top_rows(self) -> list[tuple[str, str | None, int, float]]:
        return [(*each, 100 * each[2] / self.rows) for each in self.found.get("top", ())]

    @property
    def bars(self) -> list[tuple[int, int, int]]:
        """The x, y and height of each, in a box of 100 by 20."""
        counts = self.found.get("histogram") or [count for *_, count in self.found.get("top", ())]
        heights = [max(round(20 * count / max(counts)), min(count, 1)) for count in counts]
        return [(5 * place, 20 - height, height) for place, height in enumerate(heights)]

    @property
    def figure(self) -> dict[str, Any] | None:
        if not (counts := self.found.get("histogram")):
            return None
        low, high = self.found["min"], self.found["max"]
        step = high / len(counts) - low / len(counts)
        middles: list[Any] = [low + step * (place + 0.5) for place in range(len(counts))]
        if self.found["family"] == "time":
            middles = [in_words(middle, "time") for middle in middles]
        return charts.figure(charts.bars("Rows", middles, counts), unit="Rows", bargap=0.05)


def profile_panel(dataset: Asset, chosen_name: str) -> dict[str, Any]:
    stored = Profile.objects.filter(name__asset=dataset).order_by("-profiled_at")
    newest = stored.first()
    history = list(stored.filter(error="")[:POINTS_SHOWN])[::-1]
    context: dict[str, Any] = {"profile_error": newest and newest.error}
    if not history:
        return context
    latest, times = history[-1], [each.profiled_at for each in history]
    columns = [ShownColumn(found, latest.row_count or 0) for found in latest.columns]
    context |= {"profile": latest, "profiled": columns}
    if len(history) > 1:
        context["rows_figure"] = _trend("Rows", times, [each.row_count for each in history])
    if chosen := next((each for each in columns if each["name"] == chosen_name), None):
        past = [
            ShownColumn(
                next((c for c in p.columns if c["name"] == chosen_name), {}), p.row_count or 0
            )
            for p in history
        ]
        series = {
            "Null rate, %": [each.null_percent for each in past],
            "Distinct values": [each.found.get("distinct") for each in past],
            "Mean": [each.found.get("mean") for each in past]
            if chosen["family"] == "number"
            else [],
        }
        context["chosen"] = chosen
        context["trends"] = [
            (name, _trend(name, times, values))
            for name, values in series.items()
            if sum(value is not None for value in values) > 1
        ]
    return context


def _trend(name: str, times: list[datetime], values: list[Any]) -> dict[str, Any]:
    return charts.figure(charts.line(name, times, values) | {"mode": "lines+markers"})


def latest_drift(dataset: Asset) -> list[tuple[CheckRule, DriftMeasure | None]]:
    rules = CheckRule.objects.filter(name__asset=dataset, kind=DRIFT, retired_at=None)
    return [(rule, _measures(rule).first()) for rule in rules.order_by("id")]


def _measures(rule: CheckRule) -> Any:
    own = DriftMeasure.objects.filter(name_id=rule.name_id, column__iexact=rule.column)
    return own.defer("distribution").order_by("-measured_at")


def drift_panel(dataset: Asset) -> dict[str, Any]:
    watched: list[dict[str, Any]] = []
    for rule, measure in latest_drift(dataset):
        health, word = LEVELS.get(measure.level if measure else "", ("unknown", "Not judged"))
        if rule.has_erred:
            health, word = "unknown", "Could not run"
        shown: dict[str, Any] = {"rule": rule, "measure": measure, "health": health, "word": word}
        if measure and measure.bins and len(watched) < CHARTS_SHOWN:
            shown["figure"] = _overlay(measure)
            past = list(
                _measures(rule).exclude(psi=None).values_list("measured_at", "psi")[:POINTS_SHOWN]
            )
            shown["trend"] = _psi_figure(past[::-1]) if len(past) > 2 else None
        watched.append(shown)
    return {"watched": watched, "plan": ScanPlan.objects.filter(name__asset=dataset).first()}


def _overlay(measure: DriftMeasure) -> dict[str, Any]:
    family = "time" if measure.basis.startswith("number, time") else "number"
    labels: list[str] = []
    for (before, *_), (name, *_) in pairwise([[None], *measure.bins]):
        if not isinstance(name, str):
            label = f"\N{LESS-THAN OR EQUAL TO} {in_words(name, family)}"
        elif name == "above":
            label = f"> {in_words(before, family)}" if before is not None else "Higher"
        else:
            label = name[1:] if name.startswith("=") else BIN_NAMES.get(name, f"#{name[:6]}")
        while label in labels:  # Plotly would stack bars that share a label.
            label += "\N{ZERO WIDTH SPACE}"
        labels.append(label)
    old, new = ([each[side] for each in measure.bins] for side in (1, 2))
    return charts.figure(
        charts.bars(f"Reference, {sum(old):,} rows", labels, _percents(old), "muted")
        | {"opacity": 0.5},
        charts.bars(f"Now, {sum(new):,} rows", labels, _percents(new)) | {"width": 0.4},
        unit="% of rows",
        barmode="overlay",
        xaxis={"type": "category"},
    )


def _percents(counts: list[int]) -> list[float]:
    return [round(100 * count / sum(counts), 2) for count in counts]


def _psi_figure(past: list[tuple[datetime, float]]) -> dict[str, Any]:
    times, ends = [at for at, _ in past], [past[0][0], past[-1][0]]
    return charts.figure(
        charts.line("Moderate", ends, [MODERATE_PSI] * 2, "muted", "dot"),
        charts.line("High", ends, [HIGH_PSI] * 2, "yellow", "dot"),
        charts.line("PSI", times, [value for _, value in past]),
    )


def metric_panel(metric: Metric, days: str) -> dict[str, Any]:
    days = days if days in METRIC_SPANS else "3"
    latest = metric.asset.samples.order_by("-period_start").first()
    until = latest.period_start + HOUR if latest else None
    return {
        "days": days,
        "version": definition_of(metric),
        "spans": METRIC_SPANS,
        "sampled_until": until,
        "comparisons": until
        and against_a_week_before(metric.asset, until - timedelta(days=int(days)), until),
        "metric_scan": MetricScan.objects.filter(metric=metric.asset).first(),
        "place": place_of(metric.dataset),
    }
