"""Stores each dataset's changes of schema, and lists its versions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from accounts.actors import Actor
from catalog import sql
from catalog.models import Asset, Content, Event, Job, Run, SchemaChange
from catalog.parsing.facts import Column
from catalog.schemas.diffing import Difference
from catalog.schemas.writers import Turn, changes_of

# Most loads repeat the schema before them, and cost two index lookups here. It looks back
# over several loads, since a writer's last schema may lie behind those of other writers.
VARIED = """
    SELECT asked.asset_id
    FROM unnest(%(assets)s::bigint[], %(since)s::timestamptz[]) AS asked (asset_id, since)
    WHERE (
        SELECT count(DISTINCT said.schema_id) > 1
        FROM catalog_datasetname AS name,
        LATERAL (
            (
                SELECT schema_id FROM catalog_access
                WHERE name_id = name.key AND schema_id IS NOT NULL AND schema_is_firm
                    AND schema_at < asked.since
                ORDER BY schema_at DESC
                LIMIT 10
            )
            UNION ALL
            SELECT schema_id FROM catalog_access
            WHERE name_id = name.key AND schema_id IS NOT NULL AND schema_is_firm
                AND schema_at >= asked.since
        ) AS said
        WHERE name.asset_id = asked.asset_id
    ) OR EXISTS (
        SELECT FROM catalog_schemachange
        WHERE dataset_id = asked.asset_id AND changed_at >= asked.since
    )
"""
# A run that is still going has changed nothing yet, and its START may name only some columns.
TURNS = """
    SELECT asset_id, schema_at, activity_id, job_id, schema_id, last_at
    FROM (
        SELECT
            name.asset_id, said.*,
            ARRAY[lag(schema_id) OVER own, lag(schema_id, 2) OVER own, lag(schema_id, 3) OVER own]
                AS earlier,
            max(schema_at) OVER (PARTITION BY name.asset_id, job_id) AS last_at
        FROM catalog_datasetname AS name,
        LATERAL (
            SELECT schema_at, activity_id, job_id, schema_id
            FROM catalog_access AS access
            WHERE name_id = name.key AND schema_id IS NOT NULL AND schema_is_firm
                AND (loaded_at IS NOT NULL OR NOT EXISTS (
                    SELECT FROM catalog_run
                    WHERE id = access.activity_id AND state = 'running' AND NOT is_stream
                ))
            OFFSET 0
        ) AS said
        WHERE name.asset_id = ANY(%(assets)s::bigint[])
        WINDOW own AS (PARTITION BY name.asset_id, job_id ORDER BY schema_at, schema_id)
    ) AS history
    WHERE (schema_id = ALL(earlier)) IS NOT TRUE
    ORDER BY schema_at, schema_id
"""


def refresh_changes(assets_since: Mapping[int, datetime]) -> None:
    rows = sql.query(VARIED, assets=list(assets_since), since=list(assets_since.values()))
    if not (varied := [asset_id for (asset_id,) in rows]):
        return
    turns = defaultdict(list)
    for turn in map(Turn._make, sql.query(TURNS, assets=varied)):
        turns[turn.asset_id].append(turn)
    schemas = _schemas({turn.schema_id for each in turns.values() for turn in each})
    platforms = dict(Asset.objects.filter(id__any=varied).values_list("id", "platform"))
    SchemaChange.objects.filter(dataset__in=varied).delete()
    SchemaChange.objects.bulk_create(
        SchemaChange(
            dataset_id=turn.asset_id,
            changed_at=turn.at,
            activity_id=turn.activity_id,
            job_id=turn.job_id,
            schema_id=turn.schema_id,
            diff=msgspec.to_builtins(differences),
            is_breaking=any(difference.is_breaking for difference in differences),
        )
        for asset_id, each in turns.items()
        for turn, differences in changes_of(each, schemas, platforms[asset_id])
    )


def _schemas(digests: set[str]) -> dict[str, list[Column]]:
    stored = Content.objects.filter(digest__in=digests).values_list("digest", "body")
    return {str(digest): msgspec.json.decode(body, type=list[Column]) for digest, body in stored}


@dataclass(frozen=True)
class Version:
    number: int
    at: datetime
    job: Job | None
    run_id: str | None
    author: str
    column_count: int
    differences: list[Difference]

    @property
    def is_breaking(self) -> bool:
        return any(difference.is_breaking for difference in self.differences)


def versions_of(dataset: Asset, actor: Actor, limit: int = 100) -> list[Version]:
    """Newest first."""
    changes = SchemaChange.objects.visible_to(actor).filter(dataset=dataset)
    latest = list(changes.order_by("-changed_at", "-id")[:limit])
    entries: list[Any] = [
        (c.changed_at, c.activity_id, c.job_id, c.schema_id, c.differences) for c in latest
    ]
    total = changes.count()
    if total < limit:
        firsts: Iterator[Any] = (
            name.accesses.filter(schema_is_firm=True, schema__isnull=False)
            .order_by("schema_at")
            .values_list("schema_at", "activity_id", "job_id", "schema_id")
            .first()
            for name in dataset.names.all()
        )
        if first := min(filter(None, firsts), key=lambda each: each[0], default=None):
            entries.append((*first, []))
    activities = [entry[1] for entry in entries]
    runs = set(Run.objects.filter(id__in=activities).values_list("id", flat=True))
    events = Event.objects.filter(run_id__in=runs) | Event.objects.filter(digest__in=activities)
    senders = {
        run_id or digest: sender
        for run_id, digest, sender in events.values_list("run_id", "digest", "sender")[:5_000]
    }
    jobs = Job.objects.defer("details").in_bulk({entry[2] for entry in entries})
    schemas = _schemas({str(entry[3]) for entry in entries})
    return [
        Version(
            number=total + 1 - place,
            at=at,
            job=jobs.get(job_id),
            run_id=str(activity_id) if activity_id in runs else None,
            author=senders.get(activity_id, ""),
            column_count=len(schemas[str(schema_id)]),
            differences=differences,
        )
        for place, (at, activity_id, job_id, schema_id, differences) in enumerate(entries)
    ]
