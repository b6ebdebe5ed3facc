"""Step 4: findings that share a cause become one incident."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import Q

from catalog.models import Asset
from catalog.models.status import worst
from catalog.parsing.names import PRODUCTION
from incidents.grouping.causes import assign_causes, seniority
from incidents.models import Finding, FindingKind, Incident, IncidentState
from incidents.monitors.findings import Differences

SUMMED_UP = ("state", "title", "severity", "root_dataset", "opened_at", "resolved_at", "changed_at")


def group(differences: Differences, now: datetime | None) -> None:
    """`now` is when alerts should count the change from; None tells nobody."""
    touched = _incidents_of([*differences.changed, *differences.withdrawn])
    shaken = _incidents_of([*differences.moved, *differences.withdrawn])
    new = _worth_an_incident([f for f in differences.changed if not f.incident_id])
    if moved := [*new, *Finding.objects.filter(incident__in=shaken)]:
        touched |= _place(assign_causes(moved))
    if touched:
        _sum_up(touched, now)


def release_unwatched(dataset_ids: Collection[int]) -> Differences:
    """Take out of their incidents the findings of datasets that are no longer production."""
    standing = Finding.objects.filter(dataset__in=dataset_ids, ended_at=None).exclude(incident=None)
    released = list(standing.exclude(dataset__environment=PRODUCTION, dataset__is_temporary=False))
    Finding.objects.filter(id__in=[f.id for f in released]).update(incident=None, cause=None)
    return Differences(withdrawn=released)


def headline(finding: Finding) -> str:
    if finding.job:
        return f"{finding.job.name} {finding.summary}"
    name = finding.dataset.name if finding.dataset else ""
    if finding.kind == FindingKind.LATE:
        return f"{name} {'was' if finding.ended_at else 'is'} {finding.summary}"
    return f"{name}: {finding.summary}"


def _worth_an_incident(findings: list[Finding]) -> list[Finding]:
    datasets = Asset.objects.filter(id__in={f.dataset_id for f in findings if f.dataset_id})
    watched = datasets.filter(environment=PRODUCTION, is_temporary=False)
    subjects = {None, *watched.values_list("id", flat=True)} if findings else set()
    return [finding for finding in findings if finding.dataset_id in subjects]


def _incidents_of(findings: Iterable[Finding]) -> set[int]:
    return {finding.incident_id for finding in findings if finding.incident_id}


def _place(explained: list[Finding]) -> set[int]:
    """Give each tree of causes one incident: the oldest that it is in and no older tree has."""
    causes = Finding.objects.filter(id__any={f.cause_id for f in explained if f.cause_id})
    related = Finding.objects.filter(incident__in=_incidents_of([*explained, *causes]))
    trees = _trees({finding.id: finding for finding in (*related, *explained)})

    homes: dict[int, list[Finding]] = {}
    homeless = []
    for tree in trees:
        if free := _incidents_of(tree) - homes.keys():
            homes[min(free)] = tree
        else:
            homeless.append(tree)
    opened = Incident.objects.bulk_create(Incident(opened_at=t[0].started_at) for t in homeless)
    homes |= {incident.id: tree for incident, tree in zip(opened, homeless, strict=True)}

    touched, moving, emptied = set(), [], {}
    for incident_id, tree in homes.items():
        for finding in tree:
            if finding.incident_id != incident_id:
                touched |= {incident_id} | _incidents_of([finding])
                if finding.incident_id and finding.incident_id not in homes:
                    emptied[finding.incident_id] = incident_id
                finding.incident_id = incident_id
                moving.append(finding)
    Finding.objects.bulk_update(moving, ["incident"], batch_size=500)
    for incident in Incident.objects.filter(id__in=emptied):
        _merge(incident, emptied[incident.id])
    return touched


def _trees(findings: dict[int, Finding]) -> list[list[Finding]]:
    trees = defaultdict(list)
    for finding in sorted(findings.values(), key=seniority):
        chain = [finding.id]
        while (cause_id := findings[chain[-1]].cause_id) in findings and cause_id not in chain:
            chain.append(cause_id)
        trees[chain[-1]].append(finding)
    return list(trees.values())


def _merge(incident: Incident, survivor_id: int) -> None:
    # Whoever was told of a part has been told of the whole.
    Incident.objects.filter(id=survivor_id, alerted_at=None).update(alerted_at=incident.alerted_at)
    Incident.objects.filter(Q(id=incident.id) | Q(merged_into=incident)).update(
        state=IncidentState.MERGED, merged_into_id=survivor_id, changed_at=None
    )


def _sum_up(incident_ids: Collection[int], now: datetime | None) -> None:
    members = defaultdict(list)
    for finding in Finding.objects.filter(incident__in=incident_ids).select_related(
        "dataset", "job"
    ):
        members[finding.incident_id].append(finding)
    incidents = list(Incident.objects.filter(id__in=incident_ids, merged_into=None))
    for incident in incidents:
        incident.changed_at = incident.changed_at or now
        if not (findings := members[incident.id]):
            incident.state = IncidentState.WITHDRAWN
            continue
        root = root_of(findings)
        standing = [finding for finding in findings if finding.ended_at is None]
        incident.severity = worst(finding.severity for finding in standing or findings)
        # A check that only warned must not title an incident in which another failed.
        gravest = root_of([f for f in findings if f.severity == incident.severity])
        named = gravest if root.kind == FindingKind.CHECK_FAILED else root
        incident.title, incident.root_dataset_id = headline(named), root.dataset_id
        incident.opened_at = min(finding.started_at for finding in findings)
        incident.state = IncidentState.OPEN if standing else IncidentState.RESOLVED
        endings = [finding.ended_at for finding in findings if finding.ended_at]
        incident.resolved_at = None if standing else max(endings)
    Incident.objects.bulk_create(
        incidents, update_conflicts=True, unique_fields=["id"], update_fields=SUMMED_UP
    )


def root_of(findings: Collection[Finding]) -> Finding:
    return min(findings, key=lambda finding: (finding.cause_id is not None, seniority(finding)))
