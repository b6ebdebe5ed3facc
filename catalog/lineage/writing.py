"""Stores edges, and works out which of them hold now."""

from datetime import datetime

from accounts.actors import Actor
from catalog import sql
from catalog.models import Asset, Edge, Origin
from catalog.parsing.facts import value_of
from catalog.runs.meaning import Meaning
from catalog.runs.writing import Update

# Job, output name and input name.
Flow = tuple[str, str, str]

SIGHTING = (
    *("job_id", "downstream_key", "upstream_key"),
    *("first_seen_at", "last_seen_at", "origin", "reporter"),
)
SEE_EDGES = """
    INSERT INTO catalog_edge AS edge (
        job_id, downstream_key, upstream_key, first_seen_at, last_seen_at, origin, reporter,
        downstream_id, upstream_id
    )
    SELECT
        job_id, downstream_key, upstream_key, first_seen_at, last_seen_at, origin, reporter,
        (SELECT asset_id FROM catalog_datasetname WHERE key = downstream_key),
        (SELECT asset_id FROM catalog_datasetname WHERE key = upstream_key)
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
# until there is one, those of the latest run or job event.
MARK_CURRENT = """
    WITH written AS (
        SELECT job_id, (SELECT asset_id FROM catalog_datasetname WHERE key = name_id) AS asset_id
        FROM unnest(%(jobs)s::uuid[], %(outputs)s::uuid[]) AS output (job_id, name_id)
        UNION
        SELECT job_id, downstream_id
        FROM catalog_edge
        WHERE downstream_id = ANY(%(merged)s::bigint[]) AND job_id IS NOT NULL
    ), judged AS MATERIALIZED (
        SELECT edge.*
        FROM written
        LEFT JOIN LATERAL (
            SELECT latest.*
            FROM catalog_datasetname AS name,
            LATERAL (
                SELECT sources_are_firm, happened_at, activity_id, name_id, sources
                FROM catalog_access
                WHERE job_id = written.job_id AND name_id = name.key AND sources IS NOT NULL
                ORDER BY sources_are_firm DESC, happened_at DESC, activity_id DESC
                LIMIT 1
            ) AS latest
            WHERE name.asset_id = written.asset_id
            ORDER BY sources_are_firm DESC, happened_at DESC, activity_id DESC, name_id
            LIMIT 1
        ) AS winner ON true,
        LATERAL (
            SELECT id, holds, links
            FROM catalog_edge,
            LATERAL (
                SELECT CASE downstream_key
                    WHEN winner.name_id THEN winner.sources -> upstream_key::text
                END AS entry
            ) AS found,
            LATERAL (SELECT entry IS NOT NULL AS holds, (entry #>> '{}')::uuid AS links) AS wanted
            WHERE downstream_id = written.asset_id AND job_id = written.job_id
                AND (is_current, column_links_id) IS DISTINCT FROM (holds, links)
            OFFSET 0
        ) AS edge
    )
    UPDATE catalog_edge AS edge
    SET is_current = judged.holds, column_links_id = judged.links
    FROM judged
    WHERE edge.id = judged.id AND edge.id = ANY(ARRAY(SELECT id FROM judged))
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


def mark_current_edges(written: set[tuple[str, str]], merged_assets: list[int]) -> None:
    if written or merged_assets:
        jobs, outputs = [job for job, _ in written], [output for _, output in written]
        sql.execute(MARK_CURRENT, jobs=jobs, outputs=outputs, merged=merged_assets)


def define_sources(reader: Asset, dataset_ids: set[int], actor: Actor, now: datetime) -> bool:
    """Set the datasets that a report or a consumer reads. Returns whether that is a change."""
    edges = Edge.objects.filter(downstream=reader, is_current=True)
    closed = edges.exclude(upstream_id__in=dataset_ids).update(is_current=False, last_seen_at=now)
    opened = Edge.objects.bulk_create(
        Edge(
            upstream_id=dataset_id,
            downstream=reader,
            origin=Origin.DEFINED,
            reporter=actor.name,
            first_seen_at=now,
            last_seen_at=now,
        )
        for dataset_id in dataset_ids - set(edges.values_list("upstream_id", flat=True))
    )
    return bool(closed or opened)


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
