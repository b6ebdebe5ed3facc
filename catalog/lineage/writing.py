"""Stores edges, and works out which of them hold now."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import Q

from accounts.actors import Actor
from catalog import sql
from catalog.ingest.rejudging import judge_assets_again
from catalog.lineage.derivations import store_content
from catalog.lineage.edges import IS_REJECTED
from catalog.models import Asset, Edge, Origin
from catalog.parsing.facts import ColumnLink, value_of
from catalog.runs.meaning import Meaning
from catalog.runs.writing import Update

# Job, output name and input name.
Flow = tuple[str, str, str]

SIGHTING = (
    *("job_id", "downstream_key", "upstream_key"),
    *("first_seen_at", "last_seen_at", "origin", "reporter"),
)
# A new edge is not current until MARK_CURRENT says so.
SEE_EDGES = """
    INSERT INTO catalog_edge AS edge (
        job_id, downstream_key, upstream_key, first_seen_at, last_seen_at, origin, reporter,
        downstream_id, upstream_id, is_current
    )
    SELECT
        job_id, downstream_key, upstream_key, first_seen_at, last_seen_at, origin, reporter,
        (SELECT asset_id FROM catalog_datasetname WHERE key = downstream_key),
        (SELECT asset_id FROM catalog_datasetname WHERE key = upstream_key),
        false
    FROM json_populate_recordset(NULL::catalog_edge, %(rows)s::json)
    ON CONFLICT (job_id, downstream_key, upstream_key) DO UPDATE SET
        first_seen_at = least(edge.first_seen_at, excluded.first_seen_at),
        (last_seen_at, origin, reporter) = (
            SELECT * FROM (VALUES
                (edge.last_seen_at, edge.origin, edge.reporter),
                (excluded.last_seen_at, excluded.origin, excluded.reporter)
            ) AS seen
            ORDER BY 1 DESC, 2 DESC, 3 DESC
            LIMIT 1
        )
"""
# A run's later events can take back what its earlier ones implied, by narrowing its lineage.
# Such an edge is left as the other runs saw it; if none did, it never held.
TAKE_BACK = """
    WITH remaining AS MATERIALIZED (
        SELECT flow.*, seen.*
        FROM unnest(%(jobs)s::uuid[], %(outputs)s::uuid[], %(inputs)s::uuid[])
            AS flow (job_id, downstream_key, upstream_key),
        LATERAL (
            SELECT min(first_at) AS first_at, max(last_at) AS last_at
            FROM catalog_access
            WHERE job_id = flow.job_id AND name_id = flow.downstream_key
                AND sources IS NOT NULL AND sources ? flow.upstream_key::text
        ) AS seen
    )
    MERGE INTO catalog_edge AS edge
    USING remaining
    ON (edge.job_id, edge.downstream_key, edge.upstream_key)
        = (remaining.job_id, remaining.downstream_key, remaining.upstream_key)
    WHEN MATCHED AND remaining.first_at IS NULL THEN DELETE
    WHEN MATCHED THEN
        UPDATE SET first_seen_at = remaining.first_at, last_seen_at = remaining.last_at
"""
# For each job and output, the inputs of the latest succeeded run that named any hold now;
# until there is one, those of the latest run or job event. Its SQL is what will be parsed.
MARK_CURRENT = f"""
    WITH written AS (
        SELECT job_id, (SELECT asset_id FROM catalog_datasetname WHERE key = name_id) AS asset_id
        FROM unnest(%(jobs)s::uuid[], %(outputs)s::uuid[]) AS output (job_id, name_id)
        UNION
        SELECT job_id, downstream_id
        FROM catalog_edge
        WHERE downstream_id = ANY(%(assets)s::bigint[]) AND job_id IS NOT NULL
    ), winners AS MATERIALIZED (
        SELECT written.*, winner.*
        FROM written
        LEFT JOIN LATERAL (
            SELECT latest.*
            FROM catalog_datasetname AS name,
            LATERAL (
                SELECT sources_are_firm, happened_at, activity_id, name_id, sources, queries_id
                FROM catalog_access
                WHERE job_id = written.job_id AND name_id = name.key AND sources IS NOT NULL
                ORDER BY sources_are_firm DESC, happened_at DESC, activity_id DESC
                LIMIT 1
            ) AS latest
            WHERE name.asset_id = written.asset_id
            ORDER BY sources_are_firm DESC, happened_at DESC, activity_id DESC, name_id
            LIMIT 1
        ) AS winner ON true
    ), judged AS MATERIALIZED (
        SELECT edge.*
        FROM winners AS winner,
        LATERAL (
            SELECT id, holds, links
            FROM catalog_edge AS edge,
            LATERAL (
                SELECT CASE downstream_key
                    WHEN winner.name_id THEN winner.sources -> upstream_key::text
                END AS entry
            ) AS found,
            LATERAL (
                SELECT entry IS NOT NULL AND NOT {IS_REJECTED} AS holds,
                    (entry #>> '{{}}')::uuid AS links
            ) AS wanted
            WHERE downstream_id = winner.asset_id AND job_id = winner.job_id
                AND upstream_key IS NOT NULL
                AND (is_current, column_links_id) IS DISTINCT FROM (holds, links)
            OFFSET 0
        ) AS edge
    ), marked AS (
        UPDATE catalog_edge AS edge
        SET is_current = judged.holds, column_links_id = judged.links
        FROM judged
        WHERE edge.id = judged.id AND edge.id = ANY(ARRAY(SELECT id FROM judged))
        RETURNING edge.downstream_id
    ), derived AS (
        SELECT asset_id, job_id, happened_at, coalesce(
            (SELECT queries_id FROM catalog_compiledsql WHERE key = winner.queries_id), queries_id
        ) AS queries_id
        FROM winners AS winner
        WHERE queries_id IS NOT NULL OR EXISTS (
            SELECT FROM catalog_derivation
            WHERE asset_id = winner.asset_id AND job_id = winner.job_id
            OFFSET 0
        )
    )
    INSERT INTO catalog_derivation AS derivation (asset_id, job_id, stated_at, queries_id)
    SELECT asset_id, job_id, coalesce(happened_at, now()), queries_id FROM derived
    ON CONFLICT (asset_id, job_id) DO UPDATE SET
        stated_at = excluded.stated_at,
        queries_id = excluded.queries_id,
        staleness = derivation.staleness + (
            derivation.queries_id IS DISTINCT FROM excluded.queries_id
            OR derivation.asset_id = ANY(%(assets)s::bigint[])
            OR derivation.asset_id IN (SELECT downstream_id FROM marked)
        )::int
"""
MARK_UNNAMED = f"""
    UPDATE catalog_edge AS edge
    SET is_current = closed_at IS NULL AND NOT {IS_REJECTED}
    WHERE downstream_id = ANY(%(assets)s::bigint[]) AND upstream_key IS NULL
"""
FORGET_MERGED = """
    DELETE FROM catalog_derivation
    WHERE asset_id = ANY(ARRAY(
        SELECT id FROM catalog_asset
        WHERE id = ANY(%(assets)s::bigint[]) AND merged_into_id IS NOT NULL
    ))
"""


def write_edges(updates: list[Update]) -> set[tuple[str, str]]:
    """Returns each job and output name whose current edges may now differ."""
    first_seen: dict[Flow, datetime] = {}
    last_seen: dict[Flow, tuple[datetime, str, str]] = {}
    taken_back: set[Flow] = set()
    written = set()
    for update in updates:
        activity, flows = update.now.activity, _flows(update.now)
        reporter = value_of(activity.details.reporter) or ""
        for flow in flows:
            first_seen[flow] = min(first_seen.get(flow, activity.first_at), activity.first_at)
            sighting = (activity.last_at, _origin(update.now, flow), reporter)
            last_seen[flow] = max(last_seen.get(flow, sighting), sighting)
        if update.before:
            taken_back |= _flows(update.before) - flows
        for meaning in filter(None, (update.now, update.before)):
            written |= {(meaning.job, output) for output in meaning.sources if meaning.job}

    if first_seen:
        rows = [
            dict(zip(SIGHTING, (*flow, first_seen[flow], *sighting), strict=True))
            for flow, sighting in last_seen.items()
        ]
        sql.execute(SEE_EDGES, rows=sql.as_json(rows))
    if taken_back:
        jobs, outputs, inputs = map(list, zip(*taken_back, strict=True))
        sql.execute(TAKE_BACK, jobs=jobs, outputs=outputs, inputs=inputs)
    return written


def mark_current_edges(written: set[tuple[str, str]], asset_ids: list[int]) -> None:
    """For these jobs' outputs, and for every edge into these merged or corrected assets."""
    if written or asset_ids:
        jobs, outputs = [job for job, _ in written], [output for _, output in written]
        sql.execute(MARK_CURRENT, jobs=jobs, outputs=outputs, assets=asset_ids)
    if asset_ids:
        sql.execute(MARK_UNNAMED, assets=asset_ids)
        sql.execute(FORGET_MERGED, assets=asset_ids)


def define_sources(
    reader: Asset,
    dataset_ids: set[int],
    actor: Actor,
    now: datetime,
    links: Mapping[int, list[ColumnLink] | None] | None = None,
    origin: Origin = Origin.DEFINED,
) -> bool:
    """Set the datasets that a person says an asset reads. Returns whether that is a change."""
    edges = Edge.objects.filter(downstream=reader, origin=origin, closed_at=None)
    closed = edges.exclude(upstream_id__in=dataset_ids).update(closed_at=now, last_seen_at=now)
    opened = Edge.objects.bulk_create(
        Edge(
            upstream_id=dataset_id,
            downstream=reader,
            origin=origin,
            reporter=actor.name,
            first_seen_at=now,
            last_seen_at=now,
        )
        for dataset_id in dataset_ids - set(edges.values_list("upstream_id", flat=True))
    )
    relinked = 0
    for dataset_id, found in (links or {}).items():
        content = UUID(store_content(found)) if found else None
        edge = edges.filter(upstream_id=dataset_id).exclude(column_links_id=content)
        relinked += edge.update(column_links_id=content, last_seen_at=now)
    if closed or opened:
        sql.execute(MARK_UNNAMED, assets=[reader.id])
    if opened:  # A table that was dropped or emptied is a fault only once something reads it.
        is_gone = Q(dropped_at__isnull=False) | Q(emptied_at__isnull=False)
        gone = Asset.objects.filter(is_gone, id__any=[edge.upstream_id for edge in opened])
        judge_assets_again(gone.values_list("id", flat=True), now)
    return bool(closed or opened or relinked)


def _flows(meaning: Meaning) -> set[Flow]:
    job = meaning.job
    pairs = meaning.sources.items()
    return {(job, output, source) for output, found in pairs for source in found} if job else set()


def _origin(meaning: Meaning, flow: Flow) -> str:
    _, output, source = flow
    lifecycle = value_of(meaning.outputs[output].lifecycle)
    if lifecycle and lifecycle.previous_name == source:
        return Origin.RENAMED.value
    return Origin.OBSERVED.value if meaning.state else Origin.DECLARED.value
