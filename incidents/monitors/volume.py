"""Follows the rows of each load, and the hourly samples of each business metric."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from functools import partial

import numpy as np

from catalog import sql
from incidents.detection.series import DAY, WEEK, Band, Vector, middle
from incidents.detection.volume import FEWEST, FEWEST_ROWS, HISTORY, expected_band
from incidents.detection.writers import Writer, writers_of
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

SOON = 0.75  # Of the usual gap between loads.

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
    rows = loads.rows
    is_too_short = len(rows) <= FEWEST or rows["at"][-1] - rows["at"][0] < DAY
    if loads.is_stream or (is_too_short and _limits(tuning) == NO_LIMITS and rows["rows"].all()):
        return []
    if not len(rows := rows[~np.isnan(rows["rows"])]):
        return []
    tracks = [_track(writer, since, tuning) for writer in writers_of(rows)]
    for track in tracks if len(tracks) > 1 else ():
        # A job that has stopped, while others go on, would keep its last finding for ever.
        stopped_at = track.times[-1] + max(3 * np.diff(track.times).max(initial=0), WEEK)
        track.rests_from += rows["at"][rows["at"] > stopped_at][:1].tolist()
    return tracks


def _track(writer: Writer, since: datetime, tuning: Tuning) -> Track:
    is_current = ~is_backfill(writer.loads)
    rows, is_aside = writer.loads[is_current], writer.is_aside[is_current]
    is_aside[0] = False
    slots, usual_gap, is_own = _slots(rows, is_aside)
    own = np.cumsum(is_own) - 1
    first = first_to_judge(rows["at"], since)
    first = int(np.flatnonzero(~is_aside[: first + 1])[-1])
    counts, signature, limits = rows["rows"][is_own], f"volume {writer.job:.0f}", _limits(tuning)

    def learn(baseline: Vector) -> Band:
        return expected_band(slots[is_own], baseline, own[first], tuning.width)

    band, rests = taught_band(
        learn, rows["at"][is_own], counts, own[first], tuning, signature, limits
    )
    band, values = band.at(own[first:] - own[first]), rows["rows"][first:]
    if np.isnan(band.low).all() and not values.all():
        emptied = partial(_while_learning, rows, first)
        band, _ = taught_band(emptied, rows["at"], rows["rows"], first, tuning, signature, limits)
    for at in np.flatnonzero(values < band.low) + first:
        # What runs again soon finds few new rows, or the rest of a partial load.
        earlier = rows["rows"][np.searchsorted(slots, slots[at] - SOON * usual_gap) : at].sum()
        low, count = band.low[at - first], rows["rows"][at]
        is_whole = limits[0] is not None or _is_full_copy(rows[: at + 1])
        if earlier + count >= low and not (is_whole and (earlier >= low or is_own[at])):
            band.low[at - first] = count
    shown = np.flatnonzero(~(is_aside[first:] & band.breached_by(values)))
    judged = (rows["at"][first:][shown], values[shown], band.at(shown), limits)
    return Track(signature, "Rows a load", "rows", *judged, rows["id"][first:][shown], _load, rests)


def _while_learning(rows: np.ndarray, first: int, counts: Vector) -> Band:
    """With no band yet, the one fault is a full copy of no rows, where most before had some."""
    band, filled = Band.unknown(len(counts) - first), np.flatnonzero(counts > 0)
    for at in np.flatnonzero(counts[first:] == 0) + first:
        # Empty loads in a row count from before the first, so that they never become the usual.
        last = filled[filled < at].max(initial=-1)
        before = counts[: last + 1]
        if last < 0 or (before == 0).mean() >= 0.25:
            continue
        if (usual := np.nanmedian(before[-5:])) >= FEWEST_ROWS and _is_full_copy(rows[: at + 1]):
            band.expected[at - first], band.low[at - first] = usual, 1
    return band


def _slots(rows: np.ndarray, is_aside: np.ndarray) -> tuple[Vector, float, np.ndarray]:
    """The time that each load stands for, the usual gap of those, and which are no reruns.

    A rerun is held to the band of the load that it repeats, and is not learned from.
    """
    # A load is compared by the interval that it holds, if it says: a catch-up comes all at once.
    intervals = rows["interval"][~is_aside]
    has_intervals = not np.isnan(intervals).any() and (
        np.count_nonzero(np.diff(intervals)) >= (len(intervals) - 1) / 2
    )
    slots = np.maximum.accumulate(
        np.where(is_aside, -np.inf, rows["interval" if has_intervals else "at"])
    )
    gaps = np.diff(slots, prepend=-np.inf)
    recent = np.sort(gaps[~is_aside][1:][-50:])
    usual_gap = float(recent[len(recent) // 4]) if len(recent) else 0.0
    return slots, usual_gap, gaps > (0 if has_intervals else usual_gap / 4)


def _is_full_copy(rows: np.ndarray) -> bool:
    """Whether the last load replaces the table: it says so, or the counts hardly ever differ."""
    counts = rows["rows"][-21:-1]
    is_even = len(counts) > 2 and middle(np.abs(np.diff(counts))) < middle(counts) / 200
    return bool(rows["replaces"][-1]) or is_even


def _load(track: Track, breach: Breach) -> Verdict:
    loaded = f"loaded {track.amount(breach.value)}" if breach.value else "loaded no rows"
    summary = f"{loaded}, {track.compared(breach)}{_change(breach) if breach.value else ''}"
    return Verdict(FindingKind.VOLUME, summary, is_grave=breach.value == 0)


def _change(breach: Breach) -> str:
    if not breach.is_learned or breach.expected <= 0 or breach.value < 0:
        return ""
    ratio = breach.value / breach.expected
    if ratio < 0.005:
        return " (over 99% below)"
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
