"""Follows each job's durations and success rate, and the numbers that its runs report."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.utils import timezone

from catalog import sql
from incidents.detection import measures
from incidents.detection.series import Band, Vector, inside, moment
from incidents.detection.spans import Span
from incidents.models import FindingKind
from incidents.monitors.findings import Dismissals, Series
from incidents.monitors.histories import RUNNING, is_backfill, run_histories
from incidents.monitors.tracks import Breach, Limits, Track, Verdict, first_to_judge, taught_band
from incidents.monitors.tuning import UNTUNED, Subject, Tuning, period_of, tunings_of
from incidents.monitors.volume import metric_track

KINDS = (
    *(FindingKind.RUN_SLOW, FindingKind.RUN_STUCK, FindingKind.RUN_FAST, FindingKind.SUCCESS_RATE),
    *(FindingKind.REJECTED_ROWS, FindingKind.LAG, FindingKind.METRIC),
)
MOST_OUTPUTS = 20
# By unit, the least rise over the usual that is worth telling.
LEAST_RISE = {"seconds": 300.0, "records": 1_000.0, "%": 1.0, "rows": 100.0}

MEASURED = """
    SELECT
        asked.job_id, kind, label, unit, name_id, date_part('epoch', measured_at), value, basis,
        uuid_send(run_id)
    FROM unnest(%(jobs)s::uuid[], %(since)s::timestamptz[]) AS asked (job_id, since),
    LATERAL (
        (
            SELECT * FROM catalog_measurement
            WHERE job_id = asked.job_id AND measured_at < asked.since
            ORDER BY measured_at DESC
            LIMIT 3000
        )
        UNION ALL
        SELECT * FROM catalog_measurement WHERE job_id = asked.job_id AND measured_at >= asked.since
    ) AS measured
    WHERE kind <> 'reconciliation'
    ORDER BY measured_at, key
"""
# A run that failed, or has only begun, often names no outputs: the last that did stands in.
OUTPUTS = """
    SELECT
        run.id,
        ARRAY(
            SELECT json_build_array(asset.id, name.key)
            FROM catalog_access AS access,
            LATERAL (SELECT * FROM catalog_datasetname WHERE key = access.name_id OFFSET 0) AS name,
            LATERAL (SELECT * FROM catalog_asset WHERE id = name.asset_id OFFSET 0) AS asset
            WHERE access.is_output AND NOT asset.is_temporary AND access.activity_id = CASE
                WHEN run.has_outputs THEN run.id
                ELSE (
                    SELECT id FROM (
                        SELECT id, has_outputs FROM catalog_run
                        WHERE job_id = run.job_id AND happened_at <= run.happened_at
                        ORDER BY happened_at DESC
                        LIMIT 50
                    ) AS earlier
                    WHERE has_outputs
                    LIMIT 1
                )
            END
            ORDER BY asset.id
        ),
        EXISTS (SELECT FROM catalog_run WHERE parent_id = run.id AND NOT is_step)
    FROM catalog_run AS run
    WHERE id = ANY(%(ids)s::uuid[]) AND is_production
"""


class Usual(NamedTuple):
    p50: timedelta
    p95: timedelta


def usual_durations(job_ids: Collection[str], before: datetime | None = None) -> dict[str, Usual]:
    """Of each job's last 60 succeeded runs, for the jobs that have three."""
    until, found = before or timezone.now(), {}
    for job_id, runs in run_histories(dict.fromkeys(map(str, job_ids), until)).items():
        runs = runs[(runs["outcome"] == 1) & (runs["at"] < until.timestamp())]
        took = runs["at"] - runs["started"]
        if len(took := took[took >= 0][-measures.KEPT :]) >= 3:
            found[job_id] = Usual(*(timedelta(seconds=s) for s in np.quantile(took, (0.5, 0.95))))
    return found


def monitor(since: dict[str, datetime], _: Dismissals, now: datetime) -> dict[Series, list[Span]]:
    found = [
        (job_id, track, span)
        for job_id, tracks in job_tracks(since, tunings_of(since), now).items()
        for track in tracks
        for span in track.spans(now)
    ]
    run_ids = list({span.latest.run_id for _, _, span in found})
    runs = {row[0]: row[1:] for row in sql.query(OUTPUTS, ids=run_ids)} if found else {}
    spans = defaultdict(list)
    for job_id, track, span in found:
        outputs, has_tasks = runs.get(span.latest.run_id, (None, False))
        # A DAG that is slow because one of its tasks was has nothing of its own to tell.
        if outputs is None or (has_tasks and not outputs and span.latest.is_learned):
            continue
        measured = [asset_id for asset_id, name in outputs if name == track.name_id]
        concerned = measured or list(dict.fromkeys(asset_id for asset_id, _ in outputs))
        for dataset_id in concerned[:MOST_OUTPUTS] or [None]:
            spans[Series(dataset_id, job_id, track.signature)].append(span)
    return spans


def job_tracks(
    since: Mapping[str, datetime], tunings: Mapping[Subject, Tuning], now: datetime, fewest: int = 0
) -> dict[str, list[Track]]:
    tracks: dict[str, list[Track]] = defaultdict(list)
    fewest = fewest or (1 if tunings else measures.FEWEST + 1)
    for job_id, runs in run_histories(since, fewest).items():
        tuning = tunings.get(job_id, UNTUNED)
        tracks[job_id] += _durations(runs, since[job_id], tuning, now)
        tracks[job_id] += _successes(runs, since[job_id], tuning)
    series = defaultdict(list)
    for row in sql.query(MEASURED, jobs=list(since), since=list(since.values())):
        series[row[:5]].append(row[5:])
    for (job_id, *what), points in series.items():
        tracks[job_id].append(_measured(what, points, since[job_id], tunings.get(job_id, UNTUNED)))
    return tracks


def _seconds(span: timedelta | None) -> float | None:
    return span.total_seconds() if span else None


def _duration_band(
    runs: np.ndarray, took: Vector, first: int, tuning: Tuning
) -> tuple[Band, list[float]]:
    def learn(baseline: Vector) -> Band:
        starts = np.maximum.accumulate(runs["started"])
        return measures.duration_band(starts, baseline, first, tuning.width)

    return taught_band(
        learn, runs["started"], took, first, tuning, "duration", _duration_limits(tuning)
    )


def _duration_limits(tuning: Tuning) -> Limits:
    return _seconds(tuning.settings.min_duration), _seconds(tuning.settings.max_duration)


def _timed(runs: np.ndarray) -> tuple[np.ndarray, Vector]:
    """The succeeded and running runs, with how long each took: NaN for the running."""
    runs = runs[(runs["outcome"] != 0) & (runs["started"] <= runs["at"]) & ~is_backfill(runs)]
    return runs, np.where(runs["outcome"] == RUNNING, np.nan, runs["at"] - runs["started"])


def stuck_times(job_ids: Collection[str], now: datetime) -> dict[str, datetime]:
    """When each running run of these jobs will have gone on for too long, where that is known."""
    tunings, found = tunings_of(job_ids), {}
    fewest = 1 if tunings else measures.FEWEST + 1
    for job_id, history in run_histories(dict.fromkeys(job_ids, now), fewest).items():
        runs, took = _timed(history)
        if len(running := np.flatnonzero(np.isnan(took))):
            band, _ = _duration_band(runs, took, running[0], tunings.get(job_id, UNTUNED))
            for run, allowed in zip(runs[running], band.high[running - running[0]], strict=True):
                if not np.isnan(allowed):
                    stuck_at = moment(run["started"] + np.ceil(allowed))
                    found[str(UUID(bytes=bytes(run["id"])))] = stuck_at
    return found


def _durations(history: np.ndarray, since: datetime, tuning: Tuning, now: datetime) -> list[Track]:
    runs, took = _timed(history)
    if not len(runs):
        return []
    first = first_to_judge(runs["at"], since)
    # A run that is still going is listed by its start, which may be long before the window.
    if len(running := np.flatnonzero(np.isnan(took[max(first - 20, 0) : first]))):
        first = max(first - 20, 0) + int(running[0])
    band, rests = _duration_band(runs, took, first, tuning)
    runs, is_running = runs[first:], np.isnan(took[first:])
    took = np.where(is_running, now.timestamp() - runs["started"], took[first:])
    # It was too slow from the moment when it passed its bound, whether or not it has ended.
    is_slow = (took > band.high) | (is_running & (took >= np.ceil(band.high)))
    times = np.where(
        is_slow,
        np.minimum(runs["started"] + np.ceil(band.high), runs["started"] + took),
        runs["at"],
    )
    periods = map(period_of, tuning.lessons_for("duration"))
    shown = np.flatnonzero(~is_running | (is_slow & ~inside(times, periods)))
    if not len(shown := shown[np.argsort(times[shown], kind="stable")]):
        return []
    # So that a finding does not change with each sweep, a running run counts as just over.
    took = np.where(is_running, np.ceil(band.high) + 0.001, took)

    def judge(track: Track, breach: Breach) -> Verdict:
        compared = f"{track.amount(breach.value)}, {track.compared(breach)}"
        if is_running[shown[breach.at]]:
            return Verdict(FindingKind.RUN_STUCK, f"was still running after {compared}")
        if breach.is_low:
            return Verdict(FindingKind.RUN_FAST, f"took only {compared}")
        return Verdict(FindingKind.RUN_SLOW, f"took {compared}")

    judged = (times[shown], took[shown], band.at(shown), _duration_limits(tuning))
    return [Track("duration", "Run duration", "seconds", *judged, runs["id"][shown], judge, rests)]


def _successes(history: np.ndarray, since: datetime, tuning: Tuning) -> list[Track]:
    runs = history[history["outcome"] != RUNNING]
    if len(runs) < measures.RATE_OVER // 2 or runs["outcome"].all():
        return []
    first = max(first_to_judge(runs["at"], since), measures.RATE_OVER // 2 - 1)
    rates, learned = measures.success_rates(runs["outcome"], first, tuning.width)
    limits = (tuning.settings.min_success_rate, None)
    times = runs["at"][first:]
    band, rests = taught_band(lambda _: learned, times, rates, 0, tuning, "success rate", limits)

    def judge(track: Track, breach: Breach) -> Verdict:
        count = min(first + breach.at + 1, measures.RATE_OVER)
        share = f"{track.amount(breach.value)} of its last {count} runs"
        return Verdict(FindingKind.SUCCESS_RATE, f"succeeded in {share}, {track.compared(breach)}")

    title = f"Success over {measures.RATE_OVER} runs"
    judged = (times, rates, band, limits, runs["id"][first:], judge, rests)
    return [Track("success rate", title, "%", *judged)]


def _measured(
    what: list[str],
    points: list[tuple[float, float, float | None, bytes]],
    since: datetime,
    tuning: Tuning,
) -> Track:
    kind, label, unit, name_id = what
    times, values, bases = np.array([point[:3] for point in points], dtype=np.float64).T
    runs = np.array([point[3] for point in points], dtype="V16")
    signature, settings = f"{kind} {label} {unit}", tuning.settings
    if kind == FindingKind.METRIC:
        return metric_track(signature, label, unit, times, values, since, tuning, runs)

    first, counts = first_to_judge(times, since), values
    limit = _seconds(settings.max_lag) if unit == "seconds" else settings.max_lag_records
    if kind == FindingKind.REJECTED_ROWS:
        limit = None
        if not np.isnan(bases[-1]):
            unit, limit = "%", settings.max_rejected
            values = 100 * counts / np.maximum(np.maximum(bases, counts), 1)

    def learn(baseline: Vector) -> Band:
        band = measures.ceiling(times, baseline, first, tuning.width, LEAST_RISE[unit])
        if unit != "%":
            return band
        # One or two rows of a small batch are a large share, and no news.
        return replace(band, high=np.maximum(band.high, 300 / np.maximum(bases[first:], 4)))

    def judge(track: Track, breach: Breach) -> Verdict:
        value, compared = track.amount(breach.value), track.compared(breach)
        if kind == FindingKind.LAG:
            return Verdict(kind, f"is {value} behind on {label}, {compared}")
        share = f" ({value})" if unit == "%" else ""
        rejected = f"{counts[first + breach.at]:,.0f} rows of {label}{share}"
        return Verdict(kind, f"rejected {rejected}, {compared}")

    band, rests = taught_band(learn, times, values, first, tuning, signature, (None, limit))
    title = f"{'Lag on' if kind == FindingKind.LAG else 'Rejected rows of'} {label}"
    judged = (times[first:], values[first:], band, (None, limit), runs[first:], judge, rests)
    return Track(signature, title, unit, *judged, name_id=name_id)
