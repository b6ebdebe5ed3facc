"""Notes which SQL must be read again. `catalog.lineage.inferring` reads it, in its own time."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from catalog import sql
from catalog.dashboards.versions import write_versions
from catalog.ingest.waking import wake_worker
from catalog.models import Asset, Change, Content
from catalog.parsing.digests import digest
from catalog.parsing.facts import Facts
from catalog.parsing.queries import QUERIES, Query

MARK_STALE = """
    UPDATE catalog_derivation SET staleness = staleness + 1 WHERE reads && %(names)s::uuid[]
"""
DEFINE = """
    INSERT INTO catalog_derivation AS derivation (asset_id, queries_id, stated_at)
    VALUES (%(asset)s, %(queries)s, %(now)s)
    ON CONFLICT (asset_id, job_id) DO UPDATE
    SET queries_id = excluded.queries_id, stated_at = excluded.stated_at,
        staleness = derivation.staleness + 1
"""
NOTE_COMPILED = """
    INSERT INTO catalog_compiledsql AS known (key, queries_id, compiled_at)
    SELECT DISTINCT ON (key) *
    FROM unnest(%(keys)s::uuid[], %(queries)s::uuid[], %(times)s::timestamptz[])
        AS sent (key, queries_id, compiled_at)
    ORDER BY key, compiled_at DESC, queries_id DESC
    ON CONFLICT (key) DO UPDATE
    SET queries_id = excluded.queries_id, compiled_at = excluded.compiled_at
    WHERE (excluded.compiled_at, excluded.queries_id) > (known.compiled_at, known.queries_id)
"""


def mark_stale(names: list[str]) -> None:
    """These datasets are new, or their columns have changed."""
    if names:
        sql.execute(MARK_STALE, names=names)


def note_rewired(asset_ids: Iterable[int]) -> None:
    """What feeds these has changed, so their health must be judged again."""
    now = timezone.now()
    Change.objects.bulk_create(
        Change(asset_id=id_, since=now, received_at=now) for id_ in asset_ids
    )


def write_queries(facts: Facts) -> None:
    if facts.compilations:
        keys, queries, times = map(list, zip(*facts.compilations, strict=True))
        sql.execute(NOTE_COMPILED, keys=keys, queries=queries, times=times)
    write_versions(
        (name, query, usage.queries.at)
        for activity in facts.activities.values()
        for name, usage in activity.outputs.items()
        if usage.queries
        for query in QUERIES.decode(facts.contents[usage.queries.value])
        if query.title
    )


def define_queries(asset: Asset, queries: list[Query], actor: Actor, now: datetime) -> None:
    content = store_content(queries) if queries else None
    sql.execute(DEFINE, asset=asset.id, queries=content, now=now)
    name = str(asset.names.earliest("key").key)
    write_versions((name, msgspec.structs.replace(q, edited_by=actor.name), now) for q in queries)
    transaction.on_commit(wake_worker)


def store_content(value: object) -> str:
    body = msgspec.json.encode(value)
    sql.insert(Content, [{"digest": digest(body), "body": body.decode()}])
    return digest(body)
