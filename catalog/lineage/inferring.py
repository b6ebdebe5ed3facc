"""Reads the SQL that is stale, upstream first, and stores the column lineage that it gives."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db import transaction

from catalog import sql
from catalog.lineage.derivations import mark_stale, note_rewired
from catalog.lineage.ordering import in_stages
from catalog.lineage.writing import MARK_UNNAMED
from catalog.models import Content
from catalog.parsing.digests import digest
from catalog.parsing.facts import Column
from catalog.parsing.names import dataset_name
from catalog.parsing.queries import QUERIES, Query, dialect_of
from catalog.parsing.sql.bounded import trace_in_time
from catalog.parsing.sql.shapes import Question, Table, Traced

PLANNED_AT_ONCE = 20_000
STORED_AT_ONCE = 200
COLUMNS = msgspec.json.Decoder(list[Column])

PLAN = """
    SELECT id, asset_id, ARRAY(
        SELECT upstream_id FROM catalog_edge WHERE downstream_id = asset_id AND is_current
    )
    FROM catalog_derivation
    WHERE staleness > 0
    ORDER BY id
    LIMIT %(limit)s
"""
LOAD = """
    SELECT
        id, asset_id, job_id, staleness, stated_at, fingerprint, columns, is_complete,
        (SELECT body FROM catalog_content WHERE digest = queries_id),
        ARRAY(
            SELECT DISTINCT upstream_id FROM catalog_edge
            WHERE downstream_id = asset_id AND job_id IS NOT DISTINCT FROM derivation.job_id
                AND is_current AND origin NOT IN ('inferred', 'added')
            ORDER BY 1
        ),
        ARRAY(
            SELECT upstream_id FROM catalog_edge
            WHERE downstream_id = asset_id AND job_id IS NOT DISTINCT FROM derivation.job_id
                AND origin = 'inferred' AND closed_at IS NULL
        )
    FROM catalog_derivation AS derivation
    WHERE id = ANY(%(ids)s::bigint[])
"""
TABLES = """
    SELECT
        asset.id, asset.namespace, names.keys, names.names,
        (SELECT body FROM catalog_content WHERE digest = asset.schema_id),
        EXISTS (
            SELECT FROM catalog_access
            WHERE name_id = ANY(names.keys::uuid[]) AND schema_is_firm AND schema_id IS NOT NULL
            OFFSET 0
        ),
        traced.columns, traced.is_complete
    FROM catalog_asset AS asset
    CROSS JOIN LATERAL (
        SELECT array_agg(key::text ORDER BY key) AS keys,
            array_agg(name ORDER BY name <> asset.name, name) AS names
        FROM catalog_datasetname
        WHERE asset_id = asset.id
    ) AS names
    LEFT JOIN LATERAL (
        SELECT columns, is_complete FROM catalog_derivation
        WHERE asset_id = asset.id AND columns <> '{}'
        ORDER BY is_complete DESC, stated_at DESC, job_id
        LIMIT 1
    ) AS traced ON true
    WHERE asset.id = ANY(%(ids)s::bigint[]) AND names.keys IS NOT NULL
"""
NAMED = "SELECT key, asset_id FROM catalog_datasetname WHERE key = ANY(%(keys)s::uuid[])"
# A dataset that changed while its reader was first parsed could not mark that reader stale.
SEEN = "SELECT id, schema_id, merged_into_id FROM catalog_asset WHERE id = ANY(%(ids)s::bigint[])"
STORE = """
    UPDATE catalog_derivation AS derivation
    SET staleness = derivation.staleness - read.staleness,
        (fingerprint, parsed_at, reads, columns, is_complete, unresolved, problem) = (
            read.fingerprint, now(), read.reads, read.columns, read.is_complete, read.unresolved,
            read.problem
        )
    FROM json_populate_recordset(NULL::catalog_derivation, %(rows)s::json) AS read
    WHERE derivation.id = read.id AND derivation.id = ANY(%(ids)s::bigint[])
"""
SETTLE = """
    UPDATE catalog_derivation AS derivation
    SET staleness = derivation.staleness - read.staleness
    FROM unnest(%(ids)s::bigint[], %(counts)s::int[]) AS read (id, staleness)
    WHERE derivation.id = read.id AND derivation.id = ANY(%(ids)s::bigint[])
"""
_READ = """
    json_to_recordset(%(rows)s::json) AS read (
        asset_id bigint, job_id uuid, at timestamptz, links jsonb, extras bigint[], is_whole bool
    )
"""
OPEN_INFERRED = f"""
    INSERT INTO catalog_edge (
        upstream_id, downstream_id, job_id, origin, reporter, first_seen_at, last_seen_at
    )
    SELECT extra, asset_id, job_id, 'inferred', 'Headwater', at, at
    FROM {_READ}, unnest(extras) AS extra
    WHERE NOT EXISTS (
        SELECT FROM catalog_edge
        WHERE (downstream_id, upstream_id, origin) = (read.asset_id, extra, 'inferred')
            AND job_id IS NOT DISTINCT FROM read.job_id AND closed_at IS NULL
        OFFSET 0
    )
    RETURNING downstream_id
"""
LINK_EDGES = f"""
    WITH wanted AS MATERIALIZED (
        SELECT edge.id, read.at, read.is_whole, (links ->> upstream_id::text)::uuid AS links,
            origin = 'inferred' AND upstream_id <> ALL(extras) AS closes
        FROM {_READ},
        LATERAL (
            SELECT id, upstream_id, origin FROM catalog_edge
            WHERE downstream_id = read.asset_id AND job_id IS NOT DISTINCT FROM read.job_id
                AND origin <> 'added' AND closed_at IS NULL
            OFFSET 0
        ) AS edge
    )
    UPDATE catalog_edge AS edge
    SET inferred_links_id = links, is_whole = wanted.is_whole,
        closed_at = CASE WHEN closes THEN at END,
        is_current = is_current AND NOT closes,
        inferred_history = coalesce(inferred_history, '[]')
            || jsonb_build_array(jsonb_build_array(at, links))
    FROM wanted
    WHERE edge.id = wanted.id AND edge.id = ANY(ARRAY(SELECT id FROM wanted))
        AND (closes OR (inferred_links_id, edge.is_whole) IS DISTINCT FROM (links, wanted.is_whole))
    RETURNING downstream_id, closes
"""


class Stale(NamedTuple):
    id: int
    asset_id: int
    job_id: str | None
    staleness: int
    stated_at: datetime
    fingerprint: str | None
    columns: list[str]
    is_complete: bool
    queries: str | None
    input_ids: list[int]
    inferred_ids: list[int]


class Known(NamedTuple):
    namespace: str
    keys: list[str]
    stored: Table
    table: Table  # With the columns that its own SQL gives.


@dataclass
class Read:
    stale: Stale
    fingerprint: str
    traced: Traced | None = None  # None if nothing that it rests on has changed.
    reads: list[str] = field(default_factory=list)
    extras: list[int] = field(default_factory=list)


def infer_stale(trace: Callable[[Question], Traced] = trace_in_time) -> int:
    """Until none is stale. Returns how many were parsed. Only one caller at a time gains."""
    parsed = 0
    rounds: dict[int, int] = defaultdict(int)
    while plan := sql.query(PLAN, limit=PLANNED_AT_ONCE):
        by_asset, sources = defaultdict(list), {}
        for derivation_id, asset_id, upstream_ids in plan:
            by_asset[asset_id].append(derivation_id)
            sources[asset_id] = upstream_ids
        ids = [id_ for stage in in_stages(sources) for asset in stage for id_ in by_asset[asset]]
        for start in range(0, len(ids), STORED_AT_ONCE):
            parsed += _infer(ids[start : start + STORED_AT_ONCE], trace, rounds)
    return parsed


def _infer(ids: list[int], trace: Callable[[Question], Traced], rounds: dict[int, int]) -> int:
    loaded = {row[0]: Stale(*row) for row in sql.query(LOAD, ids=ids)}
    asset_ids = list({id_ for each in loaded.values() for id_ in (each.asset_id, *each.input_ids)})
    seen = set(sql.query(SEEN, ids=asset_ids))
    known = _tables(asset_ids)
    reads = [_read(loaded[id_], known, trace) for id_ in ids if id_ in loaded]
    with transaction.atomic():
        sql.take_lock(sql.Lock.CATALOG)
        reshaped = _store(reads)
        for read in reshaped:
            rounds[read.stale.id] += 1
        # In a cycle, `select *, 1 as x` would add a column for ever.
        changed = {read.stale.asset_id for read in reshaped if rounds[read.stale.id] <= 3}
        changed |= {row[0] for row in set(sql.query(SEEN, ids=asset_ids)) - seen}
        wanted = [key for read in reads for key in read.reads]
        met = {key for each in known.values() for key in each.keys}
        arrived = [key for key, _ in sql.query(NAMED, keys=list(set(wanted) - met))]
        mark_stale([key for id_ in changed & known.keys() for key in known[id_].keys] + arrived)
    return sum(read.traced is not None for read in reads)


def _tables(asset_ids: list[int]) -> dict[int, Known]:
    known = {}
    for id_, namespace, keys, names, schema, is_firm, *traced in sql.query(TABLES, ids=asset_ids):
        columns = [column.name for column in COLUMNS.decode(schema or "[]") if not column.depth]
        stored = Table(str(id_), names, columns, is_firm and bool(columns))
        table = stored.with_columns(*traced) if traced[0] else stored
        known[id_] = Known(namespace, keys, stored, table)
    return known


def _read(stale: Stale, known: dict[int, Known], trace: Callable[[Question], Traced]) -> Read:
    if not (stale.queries and (output := known.get(stale.asset_id))):
        return Read(stale, digest(b""), Traced())
    queries = [
        msgspec.structs.replace(q, dialect=dialect_of(q.dialect or q.namespace or output.namespace))
        for q in QUERIES.decode(stale.queries)
    ]
    input_ids = [id_ for id_ in stale.input_ids if id_ in known]
    question = Question(queries, [known[id_].table for id_ in input_ids], output.stored)
    read = Read(stale, digest(msgspec.json.encode(question)))
    if read.fingerprint == stale.fingerprint:
        return read
    traced = trace(question)
    if traced.strangers:
        read.fingerprint = digest(b"")  # It rests on more than its inputs.
        read.reads = [k for n, name in traced.strangers for k in _keys(name, queries[n], output)]
        found = {id_ for _, id_ in sql.query(NAMED, keys=read.reads)} - {stale.asset_id}
        if extras := sorted(found - set(input_ids)):
            known |= _tables([id_ for id_ in extras if id_ not in known])
            question.inputs += [known[id_].table for id_ in extras]
            traced = trace(question)
            read.extras = [id_ for id_ in extras if str(id_) in traced.links]
    read.reads += [key for id_ in (*input_ids, *read.extras) for key in known[id_].keys]
    if not traced.is_read:  # SQL that cannot be read does not show that an edge has gone.
        read.extras = sorted({*read.extras, *stale.inferred_ids})
    # An INSERT without a list of columns needs its own table's.
    read.reads += [] if traced.is_whole else output.keys
    read.traced = traced
    if traced.is_whole:
        table = output.stored.with_columns(traced.columns, traced.is_complete)
        known[stale.asset_id] = output._replace(table=table)
    return read


def _keys(parts: list[str], query: Query, output: Known) -> list[str]:
    """The names that a table may have, where the SQL and its settings leave no doubt."""
    own = output.stored.names[0].split(".")
    database = query.database or (own[0] if len(own) == 3 and not query.title else "")
    if len(parts) == 1:
        if not query.schema and not query.database:
            return []  # Its schema depends on a search path that is not known.
        parts = [*filter(None, [query.schema]), *parts]
    names = {
        ".".join(parts),
        ".".join([database, *parts] if database and len(parts) < 3 else parts),
    }
    namespace = query.namespace or output.namespace
    return [dataset_name(namespace, each).key for name in names for each in {name, name.lower()}]


def _store(reads: list[Read]) -> list[Read]:
    """Returns those that now give other columns."""
    same = [read.stale for read in reads if read.traced is None]
    sql.execute(SETTLE, ids=[each.id for each in same], counts=[each.staleness for each in same])
    contents, derivations, edges, reshaped = {}, [], [], []
    for read in reads:
        if (traced := read.traced) is None:
            continue
        stale, links = read.stale, {}
        for key, found in traced.links.items():
            body = msgspec.json.encode(found)
            links[key] = digest(body)
            contents[links[key]] = body.decode()
        derivations.append(
            {
                "id": stale.id,
                "staleness": stale.staleness,
                "fingerprint": read.fingerprint,
                "reads": read.reads,
                "columns": traced.columns,
                "is_complete": traced.is_complete,
                "unresolved": traced.unresolved,
                "problem": traced.problem,
            }
        )
        place = {"asset_id": stale.asset_id, "job_id": stale.job_id, "at": stale.stated_at}
        edges.append({**place, "links": links, "extras": read.extras, "is_whole": traced.is_whole})
        if (traced.columns, traced.is_complete) != (stale.columns, stale.is_complete):
            reshaped.append(read)
    if derivations:
        sql.insert(Content, [{"digest": key, "body": body} for key, body in contents.items()])
        sql.execute(STORE, rows=sql.as_json(derivations), ids=[each["id"] for each in derivations])
        rows = sql.as_json(edges)
        rewired = {id_ for (id_,) in sql.query(OPEN_INFERRED, rows=rows)}
        rewired |= {id_ for id_, closed in sql.query(LINK_EDGES, rows=rows) if closed}
        sql.execute(MARK_UNNAMED, assets=list(rewired))
        note_rewired(rewired)
    return reshaped
