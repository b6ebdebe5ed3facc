"""What facets and ranking need of each dataset, as one NumPy row.

Joining and grouping 100,000 datasets for each keystroke takes PostgreSQL too long. So for large
results a process keeps every row, and each search first reads those that changed since the last.
"""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catalog import sql
from catalog.search.matching import Ids

Traits = NDArray[Any]

READ_DIRECTLY = 2_000  # Up to this many, that is quicker than looking for changes.
LABELLED = ("owner", "tag", "platform", "kind", "environment", "certified", "sensitivity", "health")
PACKED = [
    ("id", ">i8"),
    *((name, ">f8") for name in ("loaded_at", "valid_until", "cadence")),  # Seconds, or NaN.
    ("tier", ">i2"),
    *((name, "?") for name in ("is_listed", "is_retired", "has_status")),
    ("leaf", "S32"),
]
ROW = np.dtype([*PACKED, *((name, "i4") for name in LABELLED)]).newbyteorder("=")

READ = """
    SELECT
        ARRAY[owner], tags, ARRAY[platform], ARRAY[kind], ARRAY[environment],
        ARRAY[is_certified::text], ARRAY[sensitivity], ARRAY[coalesce(health, 'unmonitored')],
        string_agg(
            int8send(id)
                || float8send(coalesce(date_part('epoch', last_loaded_at), 'NaN'))
                || float8send(coalesce(date_part('epoch', valid_until), 'NaN'))
                || float8send(
                    coalesce(date_part('epoch', coalesce(cadence, claimed_cadence)), 'NaN')
                )
                || int2send(coalesce(tier, 0::int2))
                || boolsend(
                    merged_into_id IS NULL AND NOT is_temporary
                        AND kind NOT IN ('report', 'consumer')
                )
                || boolsend(is_deprecated OR is_removed OR dropped_at IS NOT NULL)
                || boolsend(asset_id IS NOT NULL)
                || substr(textsend(leaf) || %(padding)s, 1, 32),
            ''
        )
    FROM catalog_asset
    LEFT JOIN catalog_status ON asset_id = id
    WHERE %(ids)s::bigint[] IS NULL OR id = ANY(%(ids)s::bigint[])
    GROUP BY owner, tags, platform, kind, environment, is_certified, sensitivity, health
"""
# `since` is the oldest transaction that was running at the last look, so no commit is missed.
CHANGED = """
    WITH since AS (SELECT age(%(since)s::text::xid) AS age)
    SELECT xid(pg_snapshot_xmin(pg_current_snapshot()))::text, assets.*, statuses.*
    FROM (
        SELECT count(*), string_agg(int8send(id), '') FILTER (WHERE age(xmin) <= (TABLE since))
        FROM catalog_asset
    ) AS assets, (
        SELECT
            count(*), string_agg(int8send(asset_id), '') FILTER (WHERE age(xmin) <= (TABLE since))
        FROM catalog_status
    ) AS statuses
"""


@dataclass
class Codes:
    """Numbers the sets of values that datasets have in one facet."""

    values: list[tuple[str, ...]] = field(default_factory=list)
    _codes: dict[tuple[str, ...], int] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def of(self, *values: str) -> int:
        if values not in self._codes:
            with self._lock:
                self.values.append(values)
                self._codes.setdefault(values, len(self.values) - 1)
        return self._codes[values]


CODES = {name: Codes() for name in (*LABELLED, "cadence")}


class Mirror:
    def __init__(self) -> None:
        self.rows: Traits = np.empty(0, ROW)
        self.since: str | None = None
        self.lock = threading.Lock()

    def current(self) -> Traits:
        """By id. An array that was handed out is never changed."""
        with self.lock:
            [(since, assets, changed, statuses, judged)] = sql.query_binary(
                CHANGED, since=self.since
            )
            rows = self.rows
            if packed := (changed or b"") + (judged or b""):
                fresh = _read(np.unique(np.frombuffer(packed, ">i8")))
                rows = np.delete(rows, np.isin(rows["id"], fresh["id"]))
                rows = np.insert(rows, np.searchsorted(rows["id"], fresh["id"]), fresh)
            # A deleted row leaves no trace but in the counts.
            if (len(rows), rows["has_status"].sum()) != (assets, statuses):
                rows = _read(None)
            self.rows, self.since = rows, since
            return rows


_mirror = Mirror()


def traits_of(ids: Ids | None) -> Traits:
    """Of these datasets, or of all, by id. Those that are never listed are left out."""
    if ids is not None and len(ids) <= READ_DIRECTLY:
        rows = _read(ids)
        return rows.compress(rows["is_listed"])
    rows = _mirror.current()
    return rows.compress(rows["is_listed"] & (ids is None or np.isin(rows["id"], ids)))


def _read(ids: Ids | None) -> Traits:
    asked = None if ids is None else sql.as_array(ids.tolist())
    groups = sql.query_binary(READ, ids=asked, padding=bytes(32))
    packed = np.frombuffer(b"".join(group[-1] for group in groups), PACKED)
    rows = np.empty(len(packed), ROW)
    for name, _ in PACKED:
        rows[name] = packed[name]
    sizes = [len(group[-1]) // packed.itemsize for group in groups]
    for at, name in enumerate(LABELLED):
        rows[name] = np.repeat([CODES[name].of(*group[at]) for group in groups], sizes)
    return rows.take(np.argsort(rows["id"]))
