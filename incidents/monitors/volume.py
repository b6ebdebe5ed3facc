"""Follows the rows of each load, and the hourly samples of each business metric."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

import numpy as np

from catalog import sql
from incidents.detection.series import DAY, MINUTE, Band, Vector
from incidents.detection.volume import FEWEST, HISTORY, expected_band
from incidents.models import FindingKind
from incidents.monitors.histories import Loads, is_backfill
from incidents.monitors.tracks import (
    NO_LIMITS,
    Breach,
    Limits,
    Track,
    Verdict,
    first_to_judge,
    taught_band,
)
from incidents.monitors.tuning import UNTUNED, Subject, Tuning

SAMPLES = """
    SELECT asset.id, date_part('epoch', period_start), value
    FROM unnest(%(assets)s::bigint[], %(since)s::timestamptz[]) AS asked (asset_id, since)
    JOIN catalog_asset AS asset ON asset.id = asked.asset_id AND asset.kind = 'metric',
    LATERAL (
        SELECT period_start, value FROM catalog_metricsample
        WHERE metric_id = asset.id AND value IS NOT NULL
            AND period_start >= asked.since - %(history)s * interval '1 hour'
        OFFSET 0
    ) AS sample
    ORDER BY period_start
"""


def _limits(tuning: Tuning) -> Limits:
    return tuning.settings.min_value, tuning.settings.max_value


def volume_tracks(loads: Loads, since: datetime, tuning: Tuning) -> list[Track]:
    """One for each job that loads it regularly, since two jobs' loads need not be alike."""
    rows = loads.rows
    is_too_short = len(rows) <= FEWEST or rows["at"][-1] - rows["at"][0] < DAY
    if loads.is_stream or (is_too_short and _limits(tuning) == NO_LIMITS):
        return []
    rows = rows[~np.isnan(rows["rows"])]
    if not len(rows):
        return []
    if (rows["job"] == rows["job"][0]).all():
        return _track(rows, rows["job"][0], since, tuning)
    is_echo = (np.diff(rows["at"]) < 15 * MINUTE) & (np.diff(rows["rows"]) == 0)
    rows = rows[np.append(True, ~(is_echo & (np.diff(rows["job"]) != 0)))]
    jobs, counts = np.unique(rows["job"], return_counts=True)
    regular = jobs[counts > FEWEST]
    if len(regular) < 2:  # A repair by another job mends, and a job named anew each run is one.
        return _track(rows, regular[0] if len(regular) else 0, since, tuning)
    return [t for job in regular for t in _track(rows[rows["job"] == job], job, since, tuning)]


def _track(rows: np.ndarray, job: float, since: datetime, tuning: Tuning) -> list[Track]:
    rows = rows[~is_backfill(rows)]
    # A load is compared by the interval that it holds, if it says: a catch-up comes all at once.
    has_intervals = not np.isnan(rows["interval"]).any() and (
        np.count_nonzero(np.diff(rows["interval"])) >= (len(rows) - 1) / 2
    )
    slots = np.maximum.accumulate(rows["interval" if has_intervals else "at"])
    gaps = np.diff(slots, prepend=-np.inf)
    usual_gap = np.sort(gaps[-50:])[len(gaps[-50:]) // 4]
    # A rerun is held to the band of the load that it repeats, and is not learned from.
    is_own = gaps > (0 if has_intervals or np.isinf(usual_gap) else usual_gap / 4)
    own, first = np.cumsum(is_own) - 1, first_to_judge(rows["at"], since)
    times, counts, signature = slots[is_own], rows["rows"][is_own], f"volume {job:.0f}"

    def learn(baseline: Vector) -> Band:
        return expected_band(times, baseline, own[first], tuning.width)

    band, rests = taught_band(
        learn, rows["at"][is_own], counts, own[first], tuning, signature, _limits(tuning)
    )
    places = own[first:] - own[first]
    band = Band(band.expected[places], band.low[places], band.high[places])
    values = rows["rows"][first:]
    # The rest of a partial load completes it.
    together = values + counts[own[first:]]
    completes = ~is_own[first:] & (counts[own[first:]] < band.low) & (values < band.low)
    values = np.where(completes & ~band.breached_by(together), together, values)
    title, at, runs = "Rows a load", rows["at"][first:], rows["id"][first:]
    return [Track(signature, title, "rows", at, values, band, _limits(tuning), runs, _load, rests)]


def _load(track: Track, breach: Breach) -> Verdict:
    loaded = f"loaded {track.amount(breach.value)}" if breach.value else "loaded no rows"
    summary = f"{loaded}, {track.compared(breach)}{_change(breach) if breach.value else ''}"
    return Verdict(FindingKind.VOLUME, summary, is_grave=breach.value == 0)


def _change(breach: Breach) -> str:
    if not breach.is_learned or breach.expected <= 0 or breach.value < 0:
        return ""
    ratio = breach.value / breach.expected
    return f" ({1 - ratio:.0%} below)" if ratio < 1 else f" ({ratio:.1f} times as much)"


def metric_track(
    signature: str,
    title: str,
    unit: str,
    times: Vector,
    values: Vector,
    since: datetime,
    tuning: Tuning,
    run_ids: np.ndarray | None = None,
) -> Track:
    first = first_to_judge(times, since)
    is_count = bool((values == values.round()).all())

    def learn(baseline: Vector) -> Band:
        return expected_band(times, baseline, first, tuning.width, is_count)

    def judge(track: Track, breach: Breach) -> Verdict:
        was = "was" if run_ids is None else f"reported {title} of"
        words = f"{was} {track.amount(breach.value)}, {track.compared(breach)}{_change(breach)}"
        return Verdict(FindingKind.METRIC, words)

    limits = _limits(tuning)
    band, rests = taught_band(learn, times, values, first, tuning, signature, limits)
    runs = None if run_ids is None else run_ids[first:]
    judged = (times[first:], values[first:], band, limits, runs, judge, rests)
    return Track(signature, title, unit, *judged)


def sample_tracks(
    since: Mapping[int, datetime], tunings: Mapping[Subject, Tuning]
) -> dict[int, Track]:
    samples = defaultdict(list)
    asked = {"assets": list(since), "since": list(since.values()), "history": HISTORY}
    for asset_id, *sample in sql.query(SAMPLES, **asked) if since else ():
        samples[asset_id].append(sample)
    tracks = {}
    for asset_id, rows in samples.items():
        times, values = np.array(rows).T
        tuning = tunings.get(asset_id, UNTUNED)
        tracks[asset_id] = metric_track(
            "metric", "Value each hour", "", times, values, since[asset_id], tuning
        )
    return tracks
