"""Which runs read an interval of a dataset, and in what order to run them again."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from accounts.actors import Actor
from catalog import sql
from catalog.lineage.ordering import in_stages
from catalog.lineage.walking import walk
from catalog.models import Asset, Job, Kind

_DATE = re.compile(
    r"(?:year=)?((?:19|20)\d\d)(?:[-/]?(?:month=)?(\d\d|(?<==)\d))"
    r"(?:[-/]?(?:day=)?(\d\d|(?<==)\d))?(?:[-/T ]?(?:h(?:ou)?r?=)?(\d\d|(?<==)\d))?(?!\d)"
)
# For each job that builds one of these datasets: its loads that may cover the interval, and its
# last load. A run that ended before the interval began cannot have read it.
LOADS = """
    SELECT
        wanted.id, writer.job_id, load.activity_id, load.loaded_at, load.interval_start,
        load.interval_end, load.partition,
        CASE WHEN load.activity_id IS NOT NULL THEN ARRAY(
            SELECT partition FROM catalog_access AS input
            WHERE activity_id = load.activity_id AND NOT is_output AND partition IS NOT NULL
        ) END,
        writer.sources
    FROM unnest(%(ids)s::bigint[], %(starts)s::timestamptz[], %(ends)s::timestamptz[])
        AS wanted (id, start_at, end_at)
    CROSS JOIN LATERAL (
        SELECT job_id, array_agg(upstream_id) AS sources FROM catalog_edge
        WHERE downstream_id = wanted.id AND job_id IS NOT NULL
            AND (is_current OR last_seen_at >= wanted.start_at)
        GROUP BY job_id
    ) AS writer
    LEFT JOIN LATERAL (
        SELECT load.*
        FROM catalog_datasetname AS name,
        LATERAL (
            SELECT * FROM catalog_access
            WHERE name_id = name.key AND job_id = writer.job_id AND loaded_at >= wanted.start_at
                AND (
                    partition IS NOT NULL
                    OR interval_start < wanted.end_at AND interval_end > wanted.start_at
                    OR coalesce(interval_end <= interval_start, true) AND interval_start
                        BETWEEN wanted.start_at - %(slack)s AND wanted.end_at + %(slack)s
                )
            UNION ALL (
                SELECT * FROM catalog_access
                WHERE name_id = name.key AND job_id = writer.job_id
                    AND loaded_at >= wanted.start_at
                ORDER BY loaded_at DESC
                LIMIT 1
            )
        ) AS load
        WHERE name.asset_id = wanted.id
    ) AS load ON true
"""
HAVE_LOADS = """
    SELECT asset_id FROM catalog_datasetname AS name
    WHERE asset_id = ANY(%(ids)s::bigint[]) AND EXISTS (
        SELECT FROM catalog_access
        WHERE name_id = name.key AND loaded_at IS NOT NULL AND job_id IS NOT NULL
            AND sources IS NOT NULL
        OFFSET 0
    )
"""
# A run that gives one moment for its interval covers at most this much on either side.
LONGEST_PERIOD = timedelta(days=32)


class Interval(NamedTuple):
    start: datetime
    end: datetime  # Not included.

    def overlaps(self, other: "Interval") -> bool:
        return self.start < other.end and other.start < self.end


class Rerun(msgspec.Struct, gc=False):
    run_id: str
    ended_at: datetime
    interval_start: datetime | None  # None for a run that states none: run it again whole.
    interval_end: datetime | None
    partition: str


class Step(msgspec.Struct, gc=False):
    stage: int  # The steps of one stage can run side by side.
    dataset_id: int
    dataset: str
    job_id: str | None  # None where no run that builds it has been reported.
    job: str
    runs: list[Rerun]


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    reached: set[int] = field(default_factory=set)  # Also views and dashboards, which need no run.


class _Load(NamedTuple):
    run_id: str
    loaded_at: datetime
    start: datetime | None
    end: datetime | None
    partition: str | None
    input_partitions: list[str]


def rebuild_plan(
    dataset_id: int,
    interval: Interval,
    actor: Actor,
    within: Collection[int] | None = None,
    as_of: datetime | None = None,
) -> Plan:
    """What to run again, upstream first, once the dataset's own interval has been put right."""
    sources = walk([dataset_id], "downstream", as_of=as_of).reversed().neighbours
    sources.pop(dataset_id, None)
    ids = [id_ for id_ in sources if within is None or id_ in within]
    assets = Asset.objects.visible_to(actor).filter(id__any=ids)
    stored = dict(assets.filter(kind=Kind.DATASET, is_view=False).values_list("id", "name"))
    temporary = set(assets.filter(is_temporary=True).values_list("id", flat=True))
    with_loads = {id_ for (id_,) in sql.query(HAVE_LOADS, ids=list(stored))}

    plan, dirty, number = Plan(), {dataset_id: {interval}}, 1
    for stage in in_stages({id_: sources[id_] for id_ in ids}):
        fed = {id_: set().union(*(dirty.get(s, ()) for s in sources[id_])) for id_ in stage}
        fed = {id_: spans for id_, spans in fed.items() if spans}
        steps = []
        loads = _loads({id_: spans for id_, spans in fed.items() if id_ in with_loads}, dirty)
        for id_, spans in fed.items():
            if id_ not in with_loads:
                dirty[id_] = spans
                if id_ in stored and id_ not in temporary:
                    steps.append(Step(number, id_, stored[id_], None, "", []))
            for job_id, candidates in loads[id_].items():
                if runs := _that_read(candidates, spans):
                    steps.append(Step(number, id_, stored[id_], job_id, "", list(runs.values())))
                    dirty.setdefault(id_, set()).update(each for each, _ in runs if each)
                    dirty[id_] |= spans if any(each is None for each, _ in runs) else set()
        plan.steps += sorted(steps, key=lambda step: step.dataset)
        number += bool(steps)
    jobs = Job.objects.visible_to(actor).filter(key__in={s.job_id for s in plan.steps if s.job_id})
    names = {str(key): name for key, name in jobs.values_list("key", "name")}
    for step in plan.steps:
        step.job = names.get(step.job_id or "", "")
    plan.reached = set(dirty)
    return plan


def _loads(
    fed: dict[int, set[Interval]], dirty: Collection[int]
) -> dict[int, dict[str, list[_Load]]]:
    found: dict[int, dict[str, list[_Load]]] = defaultdict(lambda: defaultdict(list))
    if fed:
        starts = [min(span.start for span in spans) for spans in fed.values()]
        ends = [max(span.end for span in spans) for spans in fed.values()]
        rows = sql.query(LOADS, ids=list(fed), starts=starts, ends=ends, slack=LONGEST_PERIOD)
        for id_, job_id, *load, job_sources in rows:
            if load[0] and any(source in dirty for source in job_sources):
                found[id_][job_id].append(_Load(*load))
    return found


def _that_read(
    loads: list[_Load], spans: set[Interval]
) -> dict[tuple[Interval | None, str], Rerun]:
    """The latest run of each interval and partition that overlaps one of the spans."""
    moments = sorted({load.start for load in loads if load.start})
    runs = {}
    for load in sorted(loads, key=lambda load: load.loaded_at):
        covered = _nominal(load, moments) or period_of(load.partition or "")
        read = [covered, *map(period_of, load.input_partitions)]
        if not any(read) or any(each.overlaps(span) for each in read if each for span in spans):
            start, end = covered or (None, None)
            partition = load.partition or ""
            runs[covered, partition] = Rerun(load.run_id, load.loaded_at, start, end, partition)
    return dict(sorted(runs.items(), key=lambda run: run[1].interval_start or run[1].ended_at))


def _nominal(load: _Load, moments: list[datetime]) -> Interval | None:
    if not load.start:
        return None
    if load.end and load.end > load.start:
        return Interval(load.start, load.end)
    # Schedulers disagree on whether one moment begins or ends the period, so it may be either.
    position = moments.index(load.start)
    before = moments[position - 1] if position else load.start - LONGEST_PERIOD
    after = moments[position + 1] if position + 1 < len(moments) else load.loaded_at
    return Interval(before, max(min(after, load.loaded_at), load.start))


def period_of(partition: str) -> Interval | None:
    """The month, day or hour that a partition's name gives, in UTC."""
    if not (found := _DATE.search(partition)):
        return None
    year, month, day, hour = found.groups()
    with suppress(ValueError):
        start = datetime(int(year), int(month), int(day or 1), int(hour or 0), tzinfo=UTC)
        if day:
            return Interval(start, start + timedelta(hours=1 if hour else 24))
        return Interval(start, (start + timedelta(days=32)).replace(day=1))
    return None
