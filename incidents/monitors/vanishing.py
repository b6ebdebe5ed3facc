"""Finds a table that was dropped or emptied under a report, a dashboard or a consumer.

It may be under views too. Such readers report no runs, so nothing else would tell.
A job that reads it fails, or loads no rows.
"""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

from catalog import sql
from catalog.models import Health, Kind
from incidents.detection.spans import Observation
from incidents.models import FindingKind, LessonKind
from incidents.monitors.findings import Series
from incidents.monitors.tuning import TOLERATED_FOR, UNTUNED, Tuning, tunings_of

# Many pipelines drop or truncate a table, and then fill it again.
GRACE = timedelta(minutes=10)
# Nothing tells a table that its last reader has left.
LOOK_AGAIN = timedelta(minutes=5)
DROPPED, EMPTIED = "dropped", "emptied"

STILL_READ = """
    WITH RECURSIVE above (gone_id, id, name, kind, passes_on) AS (
        SELECT id, id, name, 'dataset'::text, true
        FROM catalog_asset
        WHERE id = ANY(%(ids)s::bigint[]) AND coalesce(dropped_at, emptied_at) <= %(by)s
            AND environment = 'production' AND NOT is_temporary
        UNION
        SELECT gone_id, far.id, far.name, far.kind::text, far.is_view OR far.is_temporary
        FROM above,
        LATERAL (SELECT * FROM catalog_edge WHERE upstream_id = above.id OFFSET 0) AS edge,
        LATERAL (SELECT * FROM catalog_asset WHERE id = edge.downstream_id OFFSET 0) AS far
        WHERE passes_on AND edge.is_current AND NOT far.is_removed AND far.dropped_at IS NULL
    )
    SELECT DISTINCT ON (gone_id) gone_id, dropped_at, emptied_at, above.name, above.kind
    FROM above,
    LATERAL (SELECT dropped_at, emptied_at FROM catalog_asset WHERE id = gone_id OFFSET 0) AS gone
    WHERE kind <> 'dataset'
    ORDER BY gone_id, above.name
"""
GONE = """
    SELECT id, dropped_at, emptied_at FROM catalog_asset
    WHERE id = ANY(%(ids)s::bigint[]) AND coalesce(dropped_at, emptied_at) IS NOT NULL
        AND NOT is_temporary
"""


def vanished(asset_ids: Collection[int], now: datetime) -> Iterator[tuple[Series, Observation]]:
    rows = sql.query(STILL_READ, ids=sql.as_array(asset_ids), by=now - GRACE)
    for asset_id, how, at, reader, kind in _unexcused(rows, now):
        # A count may be an estimate, and some tables are often empty: it pages nobody alone.
        seen = Observation(
            at,
            Health.RED,
            summary=f"was {how}",
            detail=f"{reader} ({Kind(kind).label}) still reads it.",
            kind=FindingKind.GONE,
            is_learned=how == EMPTIED,
        )
        yield Series(asset_id, signature=how), seen


def doubts_of_contents(
    asset_ids: Collection[int], beneath: Collection[tuple[int, int]], now: datetime
) -> dict[int, str]:
    """Why each may hold nothing, even before that is a finding. `beneath` has views' inputs."""
    rows = sql.query(GONE, ids=sql.as_array({*asset_ids, *(table for _, table in beneath)}))
    gone = {asset_id: how for asset_id, how, _ in _unexcused(rows, now)}
    of_views = {
        view: f"A table beneath it was {gone[table]}." for view, table in beneath if table in gone
    }
    emptied = (id_ for id_, how in gone.items() if how == EMPTIED)
    return of_views | dict.fromkeys(emptied, "It has been emptied since its last load.")


def next_look(gone_at: datetime | None, is_found: bool, now: datetime) -> datetime | None:
    if is_found:
        return now + LOOK_AGAIN
    return gone_at + GRACE if gone_at and now < gone_at + GRACE else None


def _unexcused(rows: list[Any], now: datetime) -> Iterator[tuple[Any, ...]]:
    """In each row, how and when it went take the place of `dropped_at` and `emptied_at`."""
    tunings = tunings_of([asset_id for asset_id, *_ in rows]) if rows else {}
    for asset_id, dropped_at, emptied_at, *more in rows:
        how, at = (DROPPED, dropped_at) if dropped_at else (EMPTIED, emptied_at)
        if not _is_excused(tunings.get(asset_id, UNTUNED), how, at, now):
            yield asset_id, how, at, *more


def _is_excused(tuning: Tuning, how: str, at: datetime, now: datetime) -> bool:
    normal = (each for each in tuning.lessons_for(how) if each.kind == LessonKind.NORMAL)
    is_normal = any(timedelta(0) <= at - each.starts_at < TOLERATED_FOR for each in normal)
    return is_normal or tuning.rest_at(now) is not None
