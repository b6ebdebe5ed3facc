"""Finds a producer that has fallen silent, which is one fault however many datasets go late."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from catalog import sql
from catalog.models import Health
from catalog.wording import counted
from incidents.models import Finding, FindingKind
from incidents.monitors.findings import Differences
from incidents.monitors.freshness import stamp

# Fewer late jobs than this may be chance, and are few enough to tell apart.
FEWEST_JOBS = 4

# For each late finding: who reported the load before it, when that producer was last heard, and
# whether a fault of its own or upstream explains it better.
REPORTERS = """
    SELECT
        late.id, load.job_id, event.reporter || ' (' || event.sender || ')', heard.happened_at,
        late.started_at,
        EXISTS (
            SELECT FROM incidents_finding AS other
            WHERE other.ended_at IS NULL AND other.id <> late.id
                AND other.kind IN ('late', 'run_failed')
                AND other.dataset_id = ANY(late.dataset_id || ARRAY(
                    SELECT upstream_id FROM catalog_edge
                    WHERE downstream_id = late.dataset_id AND is_current
                ))
        )
    FROM incidents_finding AS late,
    LATERAL (
        SELECT access.activity_id, access.job_id
        FROM catalog_datasetname AS name
        JOIN catalog_access AS access ON access.name_id = name.key
        WHERE name.asset_id = late.dataset_id AND access.loaded_at = late.began_at
        LIMIT 1
    ) AS load,
    LATERAL (
        SELECT reporter, sender FROM catalog_event WHERE run_id = load.activity_id
        ORDER BY happened_at DESC
        LIMIT 1
    ) AS event,
    LATERAL (
        SELECT last.happened_at
        FROM catalog_producer AS producer
        JOIN catalog_event AS last ON last.id = producer.last_event_id
        WHERE (producer.reporter, producer.sender) = (event.reporter, event.sender)
    ) AS heard
    WHERE late.id = ANY(%(ids)s::bigint[])
"""
HEARD = """
    SELECT producer.reporter || ' (' || producer.sender || ')', last.happened_at
    FROM catalog_producer AS producer
    JOIN catalog_event AS last ON last.id = producer.last_event_id
"""


class Late(NamedTuple):
    id: int
    job_id: str
    producer: str
    heard_at: datetime
    started_at: datetime
    has_other_cause: bool


def _reporters(finding_ids: Collection[int]) -> list[Late]:
    return list(map(Late._make, sql.query(REPORTERS, ids=list(finding_ids))))


def review(changes: Differences, now: datetime) -> Differences:
    """Open and end the findings of silent producers, given what this round has found."""
    differences = Differences()
    silences = Finding.objects.filter(kind=FindingKind.PRODUCER_SILENT)
    standing = {finding.signature: finding for finding in silences.filter(ended_at=None)}
    doubted = []
    for producer, heard_at in sql.query(HEARD) if standing else ():
        if (finding := standing.get(producer)) and heard_at > finding.began_at:
            finding.ended_at = max(heard_at, finding.started_at)
            finding.save(update_fields=["ended_at"])
            doubted.append(standing.pop(producer))
    ended = list(doubted)
    if mistaken := [f.began_at for f in changes.withdrawn if f.kind == FindingKind.LATE]:
        earlier = silences.filter(began_at__gte=min(mistaken), ended_at__isnull=False)
        doubted += earlier.exclude(id__in=[finding.id for finding in ended])
    # History that is imported in parts looks like a silence until the next part is in.
    differences.withdrawn = [finding for finding in doubted if not _kept_jobs_waiting(finding)]
    silences.filter(id__in=[finding.id for finding in differences.withdrawn]).delete()
    differences.changed = [finding for finding in ended if finding not in differences.withdrawn]
    differences.moved = list(differences.changed)

    lateness = (*changes.changed, *changes.withdrawn)
    if any(f.kind == FindingKind.LATE and (standing or not f.ended_at) for f in lateness):
        differences += _open_and_count(standing, now)
    return differences


def _kept_jobs_waiting(silence: Finding) -> bool:
    late = Finding.objects.filter(
        kind=FindingKind.LATE,
        began_at__lte=silence.began_at,
        started_at__range=(silence.started_at, silence.ended_at),
    )
    waiting = _reporters(list(late.values_list("id", flat=True)))
    return (
        len({each.job_id for each in waiting if each.producer == silence.signature}) >= FEWEST_JOBS
    )


def _open_and_count(standing: dict[str, Finding], now: datetime) -> Differences:
    late = Finding.objects.filter(
        kind=FindingKind.LATE, ended_at=None, dataset__environment="production"
    )
    unheard = defaultdict(list)
    for each in _reporters(list(late.values_list("id", flat=True))):
        if each.heard_at < each.started_at:
            unheard[each.producer].append(each)
    differences = Differences()
    for producer in standing.keys() - unheard.keys():  # Nothing is waiting for it any more.
        finding = standing[producer]
        finding.ended_at = max(now, finding.started_at)
        finding.save(update_fields=["ended_at"])
        differences += Differences([finding], [finding])
    for producer, waiting in unheard.items():
        jobs = {each.job_id for each in waiting if not each.has_other_cause}
        if producer not in standing and len(jobs) < FEWEST_JOBS:
            continue
        heard_at = waiting[0].heard_at
        finding = standing.get(producer) or Finding(
            kind=FindingKind.PRODUCER_SILENT,
            signature=producer,
            severity=Health.RED,
            summary=f"{producer} has stopped reporting",
            is_learned=True,
            began_at=heard_at,
            started_at=min(each.started_at for each in waiting),
        )
        if finding.observed != len(waiting):
            finding.observed = len(waiting)
            finding.detail = (
                f"Its last event was on {stamp(heard_at)}, and {counted(len(waiting), 'dataset')} "
                "that it loads went late. Its pipelines have stopped, or their events are not "
                "reaching Headwater."
            )
            finding.save()
            differences.changed.append(finding)
            # They are to be grouped again, under their new cause.
            differences.moved += Finding.objects.filter(id__in=[each.id for each in waiting])
    return differences


def explained_by(findings: Collection[Finding]) -> dict[int, Finding]:
    """By id, for each late finding among these that a silent producer explains: that finding.

    Nothing here sets `cause`; grouping does. When a producer's finding opens or grows, the late
    findings that it explains are in that round's `Differences.moved`.
    """
    late = {finding.id: finding for finding in findings if finding.kind == FindingKind.LATE}
    if not late:
        return {}
    since = min(finding.started_at for finding in late.values())
    silences = Finding.objects.filter(
        Q(ended_at=None) | Q(ended_at__gte=since), kind=FindingKind.PRODUCER_SILENT
    )
    return {
        each.id: silence
        for each in (_reporters(late) if silences else ())
        for silence in silences
        if silence.signature == each.producer
        and silence.began_at < each.started_at <= (silence.ended_at or each.started_at)
    }
