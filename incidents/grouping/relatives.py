"""Faults that one run of a pipeline ties together, where lineage does not."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import Q, QuerySet

from catalog import sql
from catalog.parsing.facts import ACTIVITY, TaskState, value_of
from incidents.grouping import kinds
from incidents.models import Finding, FindingKind

# A finding's own run is its latest. Its first stays the same, and so does its incident.
FIRST_FAILURES = """
    SELECT finding.id, run.parent_id, run.error_summary, {more}
    FROM incidents_finding AS finding,
    LATERAL (
        SELECT parent_id, error_summary FROM catalog_run
        WHERE job_id = finding.job_id AND happened_at = finding.started_at AND state = 'failed'
        ORDER BY id
        LIMIT 1
    ) AS run
    WHERE finding.id = ANY(%(ids)s::bigint[]) AND run.parent_id IS NOT NULL
"""
OWNER = """lower(coalesce(
    (SELECT nullif(owner, '') FROM catalog_asset WHERE id = finding.dataset_id),
    (SELECT owner FROM catalog_job WHERE key = finding.job_id)
))"""
BLOCKING_FACTS = f"""(
    SELECT facts FROM catalog_run
    WHERE id = run.parent_id AND strpos(facts, '"{TaskState.BLOCKED}"') > 0
)"""
# The job that last loaded each late dataset, and those that it ran inside.
LOADERS = """
    WITH RECURSIVE loader (finding_id, job_id, parent_id) AS (
        SELECT late.id, run.job_id, run.parent_id
        FROM incidents_finding AS late,
        LATERAL (SELECT key FROM catalog_datasetname WHERE asset_id = late.dataset_id OFFSET 0)
            AS name,
        LATERAL (
            SELECT activity_id FROM catalog_access
            WHERE name_id = name.key AND loaded_at = late.began_at
            OFFSET 0
        ) AS load,
        LATERAL (SELECT * FROM catalog_run WHERE id = load.activity_id OFFSET 0) AS run
        WHERE late.id = ANY(%(ids)s::bigint[])
        UNION
        SELECT loader.finding_id, run.job_id, run.parent_id
        FROM loader, LATERAL (SELECT * FROM catalog_run WHERE id = loader.parent_id OFFSET 0) AS run
    )
    SELECT finding_id, job_id FROM loader
"""
# dbt names the model in each error, and warehouses say where in its SQL they stopped.
DBT_NODE = re.compile(r"(?<=Error) in [a-z_ ]+ \S+ \(\S+\)")
PLACE = re.compile(
    r" (LINE \d+:|compiled [cC]ode at ).*|line \d+( at position \d+|,? pos \d+)?|at \[\d+:\d+\]"
)
# A summary is cut short, sooner after a long model name.
GIST_LENGTH = 120


class Siblings:
    """Failures with the same error and owner, inside one run: its warehouse is down, say."""

    def __init__(self, findings: Collection[Finding]) -> None:
        self.findings: list[Finding] = []
        self.sets: dict[int, list[Finding]] = {}
        own = {f.id: f for f in findings if f.kind == FindingKind.RUN_FAILED}
        if not (wanted := set(_likenesses(own).values())):
            return
        times = [finding.started_at for finding in own.values()]
        span = (min(times) - kinds.ONE_PIPELINE_RUN, max(times) + kinds.ONE_PIPELINE_RUN)
        near = _failures().filter(started_at__range=span).in_bulk() | own
        alike = defaultdict(list)
        for id_, likeness in _likenesses(near).items():
            if likeness in wanted:
                alike[likeness].append(near[id_])
                self.sets[id_] = alike[likeness]
        for each in alike.values():
            each.sort(key=kinds.seniority)
        self.findings = [finding for each in alike.values() for finding in each]

    def elders_of(self, finding: Finding) -> Iterator[Finding]:
        for other in self.sets.get(finding.id, ()):
            if other.id == finding.id:
                break
            is_close = finding.started_at - other.started_at <= kinds.ONE_PIPELINE_RUN
            if is_close and kinds.overlap(other, finding):
                yield other


def blockers_of(findings: Collection[Finding]) -> dict[int, list[Finding]]:
    """By id, for the late among these: the failures that kept Airflow from running their task."""
    if not (late := {f.id: f for f in findings if f.kind == FindingKind.LATE}):
        return {}
    since = min(finding.began_at for finding in late.values())
    failures = _failures().filter(Q(ended_at=None) | Q(ended_at__gte=since)).in_bulk()
    blocking = defaultdict(list)
    for id_, _, _, facts in _first_failures(failures, BLOCKING_FACTS):
        tasks = value_of(ACTIVITY.decode(facts).details.tasks) if facts else None
        for job_id, state in (tasks or {}).items():
            if state == TaskState.BLOCKED:
                blocking[job_id].append(failures[id_])
    found: dict[int, list[Finding]] = defaultdict(list)
    for id_, job_id in loaders_of(late) if blocking else ():
        effect = late[id_]
        found[id_] += [f for f in blocking[job_id] if kinds.can_spread(f, effect, effect.began_at)]
    return {id_: sorted(each, key=kinds.seniority) for id_, each in found.items()}


def loaders_of(late_ids: Collection[int]) -> list[tuple[int, str]]:
    return sql.query(LOADERS, ids=sql.as_array(late_ids))


def _failures() -> QuerySet[Finding]:
    return Finding.objects.filter(kind=FindingKind.RUN_FAILED).exclude(incident=None)


def _first_failures(ids: Collection[int], more: str) -> list[Any]:
    return sql.query(FIRST_FAILURES.format(more=more), ids=sql.as_array(ids)) if ids else []


def _likenesses(ids: Collection[int]) -> dict[int, tuple[str, str, str]]:
    rows = _first_failures(ids, OWNER)
    return {id_: (parent, _gist(error), owner) for id_, parent, error, owner in rows if error}


def _gist(error: str) -> str:
    unnamed, is_dbt = DBT_NODE.subn("", error)
    return PLACE.sub("", unnamed)[:GIST_LENGTH] if is_dbt else error
