"""Reads the recent past of many datasets or jobs at once, as arrays."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from catalog import sql
from incidents.detection import measures, volume
from incidents.detection.series import DAY, Vector

# Only what the indexes include, since one subject's rows lie far apart in their tables.
_OF_LOADS = "loaded_at, row_count, interval_start, renews, replaces, job_id, activity_id, is_stream"
_OF_RUNS = """
    id, happened_at, started_at, interval_start, state, execution, is_production, is_stream,
    is_step, is_echo
"""
# Numbers travel as packed doubles, which NumPy reads in place: thousands of Python floats for
# each dataset would cost more than judging it.
LOADS = f"""
    SELECT asked.asset_id, packed.*
    FROM unnest(%(assets)s::bigint[], %(since)s::timestamptz[]) AS asked (asset_id, since),
    LATERAL (
        SELECT
            string_agg(
                float8send(date_part('epoch', loaded_at))
                || float8send(coalesce(row_count::float8, 'NaN'))
                || float8send(coalesce(date_part('epoch', interval_start), 'NaN'))
                || float8send(renews::int)
                || float8send(replaces::int)
                || float8send(coalesce(uuid_hash(job_id), 0))
                || uuid_send(activity_id),
                ''
            ),
            array_agg(activity_id::text) FILTER (WHERE is_stream)
        FROM catalog_datasetname AS name,
        LATERAL (
            (
                SELECT {_OF_LOADS} FROM catalog_access
                WHERE name_id = name.key AND loaded_at < asked.since
                ORDER BY loaded_at DESC
                LIMIT %(history)s
            )
            UNION ALL
            SELECT {_OF_LOADS} FROM catalog_access
            WHERE name_id = name.key AND loaded_at >= asked.since
        ) AS load
        WHERE name.asset_id = asked.asset_id
        HAVING count(*) > 0
    ) AS packed
"""
HEARTBEATS = """
    SELECT asked.asset_id, date_part('epoch', happened_at)
    FROM unnest(%(assets)s::bigint[], %(runs)s::uuid[], %(since)s::timestamptz[])
        AS asked (asset_id, run_id, since),
    LATERAL (
        (
            SELECT happened_at FROM catalog_heartbeat
            WHERE run_id = asked.run_id AND happened_at < asked.since
            ORDER BY happened_at DESC
            LIMIT %(history)s
        )
        UNION ALL
        SELECT happened_at FROM catalog_heartbeat
        WHERE run_id = asked.run_id AND happened_at >= asked.since
    ) AS beat
"""
# Where loads come so often that the history is under a week, one from each hour before it.
EARLIER_HOURS = """
    SELECT date_part('epoch', found.at)
    FROM generate_series(
        to_timestamp(%(before)s) - interval '15 days', to_timestamp(%(before)s), '1 hour'
    ) AS hour,
    LATERAL (
        (
            SELECT loaded_at FROM catalog_access
            WHERE name_id = ANY(ARRAY(SELECT key FROM catalog_datasetname WHERE asset_id = %(id)s))
                AND renews AND loaded_at >= hour AND loaded_at < hour + interval '1 hour'
            LIMIT 1
        )
        UNION ALL
        SELECT happened_at FROM catalog_heartbeat
        WHERE run_id = ANY(%(runs)s::uuid[])
            AND happened_at >= hour AND happened_at < hour + interval '1 hour'
        LIMIT 1
    ) AS found (at)
"""
# An attempt that failed and was tried again is not its execution's outcome.
RUNS = f"""
    SELECT asked.job_id::text, packed.*
    FROM unnest(%(jobs)s::uuid[], %(since)s::timestamptz[]) AS asked (job_id, since),
    LATERAL (
        SELECT string_agg(
            float8send(date_part('epoch', happened_at))
            || float8send(coalesce(date_part('epoch', started_at), 'NaN'))
            || float8send(coalesce(date_part('epoch', interval_start), 'NaN'))
            || float8send(CASE state WHEN 'succeeded' THEN 1 WHEN 'failed' THEN 0 ELSE -1 END)
            || uuid_send(id),
            ''
        )
        FROM (
            (
                SELECT {_OF_RUNS} FROM catalog_run
                WHERE job_id = asked.job_id AND happened_at < asked.since
                ORDER BY happened_at DESC
                LIMIT %(history)s
            )
            UNION ALL
            SELECT {_OF_RUNS} FROM catalog_run
            WHERE job_id = asked.job_id AND happened_at >= asked.since
        ) AS run
        WHERE is_production AND NOT is_stream AND NOT is_step AND CASE state
            WHEN 'failed' THEN NOT is_echo AND NOT EXISTS (
                SELECT FROM catalog_run AS retry
                WHERE retry.execution = run.execution AND retry.happened_at > run.happened_at
            )
            ELSE state NOT IN ('aborted', 'skipped')
        END
        HAVING count(*) >= %(fewest)s
    ) AS packed
"""
_ID = ("id", "V16")
_LOAD_NUMBERS = ("at", "rows", "interval", "renews", "replaces", "job")
_LOAD = np.dtype([*((name, ">f8") for name in _LOAD_NUMBERS), _ID])
_RUN = np.dtype([*((name, ">f8") for name in ("at", "started", "interval", "outcome")), _ID])
RUNNING = -1  # As an outcome, beside 1 and 0.


def _unpack(packed: bytes, shape: np.dtype[np.void]) -> np.ndarray:
    rows = np.frombuffer(packed, shape)
    return rows[np.argsort(rows["at"], kind="stable")].astype(shape.newbyteorder("="))


@dataclass(frozen=True, slots=True)
class Loads:
    rows: np.ndarray  # Of `_LOAD`, oldest first.
    arrivals: Vector  # Those that renew freshness, with a stream's heartbeats.
    is_stream: bool


def load_histories(since: Mapping[int, datetime]) -> dict[int, Loads]:
    """Each dataset's loads from its time on, after enough earlier ones to learn from."""
    if not since:
        return {}
    asked = {"assets": list(since), "since": list(since.values()), "history": volume.HISTORY}
    found = sql.query_binary(LOADS, **asked)
    beats = defaultdict(list)
    if streams := [(id_, run, since[id_]) for id_, _, runs in found for run in runs or ()]:
        assets, runs, times = map(list, zip(*streams, strict=True))
        asked |= {"assets": assets, "runs": runs, "since": times}
        for asset_id, at in sql.query(HEARTBEATS, **asked):
            beats[asset_id].append(at)

    histories = {}
    for asset_id, packed, runs in found:
        rows = _unpack(packed, _LOAD)
        arrivals = rows["at"][rows["renews"] > 0]
        if runs:
            arrivals = np.union1d(arrivals, beats[asset_id])
        is_cut = max(len(rows), len(arrivals)) >= volume.HISTORY and len(arrivals) > 0
        if is_cut and arrivals[0] > since[asset_id].timestamp() - 8 * DAY:
            hours = sql.query(
                EARLIER_HOURS, id=asset_id, runs=runs or [], before=arrivals[0].item()
            )
            arrivals = np.union1d(arrivals, [at for (at,) in hours])
        histories[asset_id] = Loads(rows, arrivals, bool(runs))
    return histories


def run_histories(since: Mapping[str, datetime], fewest: int = 1) -> dict[str, np.ndarray]:
    """Each job's production runs, as `_RUN`, in order of their end or else their start."""
    asked = {"jobs": list(since), "since": list(since.values()), "history": measures.HISTORY}
    rows = sql.query_binary(RUNS, **asked, fewest=fewest) if since else []
    return {job_id: _unpack(packed, _RUN) for job_id, packed in rows}


def is_backfill(rows: np.ndarray) -> np.ndarray:
    """For loads or runs: whether a later interval, which had begun, came before it."""
    begun = np.where(rows["interval"] <= rows["at"], rows["interval"], np.nan)
    found: np.ndarray = rows["interval"] < np.fmax.accumulate(begun)
    return found
