"""Draws what a monitor saw: the values, the expected band and the flagged points."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from django.utils import timezone

from accounts.actors import OPERATOR
from catalog import charts
from catalog.models import DatasetName, Measurement, Run
from catalog.models.status import SILENCE_TOLERATED
from catalog.schemas.history import versions_of
from incidents.detection.freshness import NEVER
from incidents.detection.series import DAY, HOUR, MINUTE, Band, Vector, moment
from incidents.models import Finding, FindingKind, Outage
from incidents.monitors import jobs
from incidents.monitors.datasets import Watch
from incidents.monitors.freshness import Timeline
from incidents.monitors.producers import explained_by
from incidents.monitors.tracks import Track
from incidents.monitors.tuning import tunings_of

Figure = dict[str, Any]

SHOWN_FOR = timedelta(days=30)
MOST_POINTS = 200
MOST_WAITS = 72  # Each takes a schedule learned from the loads before it.


def finding_chart(finding: Finding) -> Figure | None:
    """None for a finding with no series behind it, such as a failed run."""
    now, since = timezone.now(), finding.started_at - SHOWN_FOR
    if draw := OWN_CHARTS.get(finding.kind):
        return draw(finding)
    if finding.is_reported:
        return None
    if isinstance(subject := finding.subject, str):
        tracks = jobs.job_tracks({subject: since}, tunings_of([subject]), now, fewest=1)[subject]
    elif subject:
        watch = Watch(now)
        watch.look({subject: since}, with_tracks=finding.kind != FindingKind.LATE)
        if finding.kind == FindingKind.LATE:
            return waits_chart(watch.timelines[subject], now, around=finding.started_at)
        tracks = watch.tracks[subject]
    else:
        return None
    track = next((each for each in tracks if each.signature == finding.signature), None)
    return track_chart(track, around=finding.started_at) if track else None


def _window(times: Vector, around: datetime | None, size: int) -> slice:
    end = len(times)
    if around:
        end = min(end, int(np.searchsorted(times, around.timestamp())) + size // 5)
    return slice(max(end - size, 0), end)


def track_chart(track: Track, around: datetime | None = None) -> Figure:
    shown = _window(track.times, around, MOST_POINTS)
    band = track.band.at(shown)
    return _figure(track.title, track.unit, track.times[shown], track.values[shown], band)


def waits_chart(timeline: Timeline, now: datetime, around: datetime | None = None) -> Figure | None:
    """How long each load was waited for, and the one to come so far."""
    arrivals = timeline.arrivals
    places = range(len(arrivals))[_window(arrivals, around, MOST_WAITS)]
    if len(arrivals) < (1 if around else 2):
        return None
    ends, allowed = np.append(arrivals[1:], now.timestamp())[places], list[float]()
    for last, ended_at in zip(places, ends, strict=True):
        wait = timeline.wait(last, now)
        due_at = (wait.spans[0].started_at if wait.spans else wait.due.at) if wait else NEVER
        is_judged = wait and due_at < NEVER and (wait.spans or due_at.timestamp() >= ended_at)
        allowed.append(due_at.timestamp() - arrivals[last] if is_judged else np.nan)
    band = Band(np.full(len(ends), np.nan), np.array(allowed) * 0, np.array(allowed))
    waits = ends - arrivals[places]
    if places[-1] == len(arrivals) - 1 and not waits[-1] > allowed[-1]:
        waits[-1] = np.nan  # It is not over, and would look like a dip.
    return _figure("Wait for a load", "seconds", ends, waits, band)


def _figure(name: str, unit: str, times: Vector, values: Vector, band: Band) -> Figure:
    scale = 1.0
    if unit == "seconds":
        largest = np.fmax.reduce(values, initial=0)
        units = (("days", DAY), ("hours", HOUR), ("minutes", MINUTE))
        unit, scale = next(((u, size) for u, size in units if largest > 3 * size), (unit, 1.0))

    def x(where: Any) -> list[datetime]:
        return [moment(round(at)) for at in times[where]]

    def y(numbers: Vector) -> list[float | None]:
        return [None if np.isnan(n) else round(n, 4) for n in (numbers / scale).tolist()]

    traces, flagged = [], band.breached_by(values)
    if (has_band := ~(np.isnan(band.low) & np.isnan(band.high))).any():
        # A band that is open on one side runs to the edge of what was seen.
        low = np.where(np.isnan(band.low), min(np.fmin.reduce(values), 0), band.low)
        high = np.where(np.isnan(band.high), np.fmax(np.fmax.reduce(values) * 1.1, low), band.high)
        traces.append(charts.band("Expected", x(has_band), y(low[has_band]), y(high[has_band])))
    draw = charts.line if len(times) > 1 else charts.points
    traces.append(draw(name, x(slice(None)), y(values)))
    if flagged.any():
        traces.append(charts.flagged("Flagged", x(flagged), y(values[flagged])))
    return charts.figure(*traces, unit=unit.replace("<", "&lt;"), showlegend=True)


def _reconciliation_chart(finding: Finding) -> Figure | None:
    if finding.run_id is None or finding.observed is None:
        return None
    names = DatasetName.objects.filter(asset=finding.dataset_id).values("key")
    jobs_of_run = Run.objects.filter(id=finding.run_id).values("job")
    compared = Measurement.objects.filter(job__in=jobs_of_run, kind=finding.kind, name_id__in=names)
    own = compared.filter(run_id=finding.run_id, value=finding.observed).first()
    if own is None:
        return None
    until = (finding.ended_at or own.measured_at) + timedelta(days=2)
    series = compared.filter(label=own.label, measured_at__lte=until).order_by("-measured_at")
    rows = list(series[:MOST_POINTS])[::-1]
    times = [row.measured_at for row in rows]
    failed = [
        row for row in rows if finding.started_at <= row.measured_at < (finding.ended_at or NEVER)
    ]
    return charts.figure(
        charts.line("Expected", times, [row.basis for row in rows], "muted", "dash"),
        charts.line("Found", times, [row.value for row in rows]),
        charts.flagged("Flagged", [r.measured_at for r in failed], [r.value for r in failed]),
    )


def _schema_chart(finding: Finding) -> Figure | None:
    versions = versions_of(finding.dataset, OPERATOR)[::-1] if finding.dataset else []
    flagged = [version for version in versions if version.at == finding.started_at]
    if not flagged:
        return None
    steps = charts.line("Columns", [v.at for v in versions], [v.column_count for v in versions])
    steps["line"]["shape"] = "hv"
    mark = charts.flagged("Flagged", [finding.started_at], [flagged[-1].column_count])
    return charts.figure(steps, mark, unit="columns", showlegend=True)


def _silence_chart(finding: Finding) -> Figure | None:
    """The waits of the first dataset that went late for it."""
    late = Finding.objects.filter(kind=FindingKind.LATE, started_at=finding.started_at)
    causes = explained_by(late)
    first = next((each for each in late if causes.get(each.id) == finding), None)
    return finding_chart(first) if first else None


def _outage_chart(finding: Finding) -> Figure:
    """How long Headwater had been silent, which is no time at all between its outages."""
    since = finding.started_at - timedelta(days=1)
    points = [(since.timestamp(), 0.0)]
    outages = Outage.objects.filter(started_at__range=(since, finding.started_at))
    for outage in outages.order_by("started_at"):
        start, end = outage.started_at.timestamp(), outage.ended_at.timestamp()
        points += [(start, 0), (end, end - start), (end, 0)]
    times, silences = np.array(points).T
    tolerated = np.full(len(times), SILENCE_TOLERATED.total_seconds())
    band = Band(tolerated * 0, tolerated * 0, tolerated)
    return _figure("Time without judging", "seconds", times, silences, band)


OWN_CHARTS: dict[str, Callable[[Finding], Figure | None]] = {
    FindingKind.RECONCILIATION: _reconciliation_chart,
    FindingKind.SCHEMA_CHANGED: _schema_chart,
    FindingKind.PRODUCER_SILENT: _silence_chart,
    FindingKind.OUTAGE: _outage_chart,
}
