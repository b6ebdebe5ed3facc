"""What changed: when it began, how large it is, and whether it came as a step or a slope."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from catalog import charts
from catalog.models import Asset, Kind
from catalog.warehouses.samples import Comparison, against_a_week_before
from catalog.wording import counted, duration_in_words
from incidents.grouping.kinds import seniority
from incidents.grouping.summing import root_of
from incidents.models import Finding, FindingKind
from incidents.monitors.charts import finding_chart

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NOTICEABLE = 0.05
LONGEST_COMPARED = timedelta(days=6)  # Any longer, and the week before holds the fault too.


class Hour(NamedTuple):
    start: datetime
    value: float
    usual: float


@dataclass(frozen=True)
class Symptom:
    finding: Finding
    sentences: list[str]
    figure: dict[str, Any] | None
    hours: list[Hour] = field(default_factory=list)  # Of a metric, against the week before.


def symptom_of(findings: list[Finding], now: datetime) -> Symptom:
    """As the business would notice it: a metric, else the volume furthest down, else the root."""
    for finding in sorted(findings, key=seniority):
        metric = finding.dataset
        is_sampled = finding.kind == FindingKind.METRIC and metric and metric.kind == Kind.METRIC
        if metric and is_sampled and (symptom := _of_metric(finding, metric, now)):
            return symptom
    root = root_of(findings)
    volumes = [finding for finding in findings if finding.kind == FindingKind.VOLUME]
    is_about_data = root.concerns_quality or root.is_learned
    finding = max(volumes, key=seniority) if volumes and is_about_data else root
    figure = finding_chart(finding)
    sentences = [f"{finding.headline}.", *_extent(findings)]
    if finding.kind != FindingKind.RUN_FAILED and finding.detail:
        sentences.insert(1, finding.detail)
    if figure and finding.observed is not None and finding.expected:
        sentences += _shape_of_track(figure, finding)
    return Symptom(finding, sentences, figure)


def _extent(findings: list[Finding]) -> list[str]:
    datasets = {finding.dataset_id for finding in findings} - {None}
    starts = [finding.started_at for finding in findings]
    if len(datasets) < 2:
        return []
    spread = max(starts) - min(starts)
    pace = "at once" if spread < timedelta(minutes=1) else f"within {duration_in_words(spread)}"
    return [f"It showed in {counted(len(datasets), 'dataset')} {pace}."]


def _of_metric(finding: Finding, metric: Asset, now: datetime) -> Symptom | None:
    """Over the whole days that hold the fault, since that is how a report would show it."""
    began_at, ended_at = finding.started_at, finding.ended_at or now
    until = min(max(ended_at + 2 * HOUR, began_at + DAY / 2), began_at + LONGEST_COMPARED)
    if not (compared := against_a_week_before(metric, began_at - DAY, until)):
        return None
    days = max(-((began_at - ended_at) // DAY), 1)
    hours = _paired(compared[0])[-24 * days :]
    bad = [hour for hour in hours if began_at <= hour.start < max(ended_at, began_at + HOUR)]
    usual = sum(hour.usual for hour in hours)
    if not bad or usual <= 0:
        return None

    change = sum(hour.value - hour.usual for hour in hours)
    within = sum(hour.value - hour.usual for hour in bad) / change if change else 0
    sentences = [
        f"{metric.name} is {_against(change / usual)} the same {len(hours)} hours a week before."
    ]
    if len(bad) < len(hours) and within > 0:
        part = "All" if within > 0.9 else f"{within:.0%}"
        sentences.append(f"{part} of that falls within {counted(len(bad), 'hour')}.")
    lead_up = [hour for hour in hours if began_at - 4 * HOUR <= hour.start < began_at]
    sentences += _shape([h.value / h.usual - 1 for h in (*lead_up, *bad) if h.usual])
    sentences += _parts(compared[1:], {hour.start for hour in bad})
    starts = [hour.start for hour in hours]
    figure = charts.figure(
        charts.line("A week before", starts, [hour.usual for hour in hours], "muted", "dot"),
        charts.line(metric.name, starts, [hour.value for hour in hours]),
        charts.flagged("Flagged", [hour.start for hour in bad], [hour.value for hour in bad]),
    )
    return Symptom(finding, sentences, figure, hours)


def _against(change: float) -> str:
    return f"{abs(change):.0%} {'below' if change < 0 else 'above'}"


def _paired(compared: Comparison) -> list[Hour]:
    hours = zip(compared.hours, compared.values, compared.before, strict=True)
    return [Hour(at, new, old) for at, new, old in hours if new is not None and old is not None]


def _parts(parts: list[Comparison], bad: set[datetime]) -> list[str]:
    said = []
    for part in parts:
        known = [hour for hour in _paired(part) if hour.start in bad]
        if total := sum(hour.usual for hour in known):
            name, change = part.name, sum(hour.value for hour in known) / total - 1
            moved = f"{'fell' if change < 0 else 'rose'} by {abs(change):.0%}"
            # An average over few rows wobbles.
            said.append(f"{name} {moved if abs(change) > 3 * NOTICEABLE else 'held steady'}")
    return [f"In those hours, {' and '.join(said).replace('_', ' ').lower()}."] if said else []


def _shape_of_track(figure: dict[str, Any], finding: Finding) -> list[str]:
    """From the charted values: those that led up to the first flagged one, against the expected."""
    line = next((trace for trace in figure["data"] if trace["meta"]["tone"] == "accent"), None)
    if not (line and finding.expected and finding.kind != FindingKind.LATE):
        return []
    pairs = zip(line["x"], line["y"], strict=True)
    values = [y for x, y in pairs if y is not None and x <= finding.started_at][-5:]
    return _shape([value / finding.expected - 1 for value in values]) if len(values) == 5 else []


def _shape(deviations: Sequence[float]) -> list[str]:
    """A step does most of its way in one move."""
    if len(deviations) < 3:
        return []
    way = max(abs(each - deviations[0]) for each in deviations)
    longest = max(abs(b - a) for a, b in pairwise(deviations))
    if way < NOTICEABLE:
        return []
    if longest >= 0.6 * way:
        return ["It came as a step, which points to one run or one change."]
    return ["It came as a slope, which points to something gradual, upstream or in the business."]
