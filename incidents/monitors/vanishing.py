"""Finds a table that was dropped or emptied under a report, a dashboard or a consumer.

Those report no runs, so nothing else would tell. A job that reads it fails, or loads no rows.
"""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from catalog import sql
from catalog.models import Health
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
    SELECT asset.id, asset.dropped_at, asset.emptied_at, reader.name
    FROM catalog_asset AS asset,
    LATERAL (
        SELECT far.name
        FROM catalog_edge AS edge,
        LATERAL (SELECT * FROM catalog_asset WHERE id = edge.downstream_id OFFSET 0) AS far
        WHERE edge.upstream_id = asset.id AND edge.is_current
            AND far.kind <> 'dataset' AND NOT far.is_removed
        ORDER BY far.name
        LIMIT 1
    ) AS reader
    WHERE asset.id = ANY(%(ids)s::bigint[])
        AND coalesce(asset.dropped_at, asset.emptied_at) <= %(by)s
        AND asset.environment = 'production' AND NOT asset.is_temporary
"""


def vanished(asset_ids: Collection[int], now: datetime) -> Iterator[tuple[Series, Observation]]:
    if not (rows := sql.query(STILL_READ, ids=sql.as_array(asset_ids), by=now - GRACE)):
        return
    tunings = tunings_of([asset_id for asset_id, *_ in rows])
    for asset_id, dropped_at, emptied_at, reader in rows:
        how, at = (DROPPED, dropped_at) if dropped_at else (EMPTIED, emptied_at)
        if not _is_excused(tunings.get(asset_id, UNTUNED), how, at, now):
            # A count may be an estimate, and some tables are often empty: it pages nobody alone.
            seen = Observation(
                at,
                Health.RED,
                summary=f"was {how}",
                detail=f"{reader} still reads it.",
                kind=FindingKind.GONE,
                is_learned=how == EMPTIED,
            )
            yield Series(asset_id, signature=how), seen


def next_look(gone_at: datetime | None, is_found: bool, now: datetime) -> datetime | None:
    if is_found:
        return now + LOOK_AGAIN
    return gone_at + GRACE if gone_at and now < gone_at + GRACE else None


def _is_excused(tuning: Tuning, how: str, at: datetime, now: datetime) -> bool:
    normal = (each for each in tuning.lessons_for(how) if each.kind == LessonKind.NORMAL)
    is_normal = any(timedelta(0) <= at - each.starts_at < TOLERATED_FOR for each in normal)
    return is_normal or tuning.rest_at(now) is not None
