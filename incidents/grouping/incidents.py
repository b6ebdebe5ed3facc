"""Step 4: findings that share a cause become one incident."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from catalog.models import Asset
from catalog.models.status import worst
from catalog.parsing.names import PRODUCTION
from incidents.grouping.causes import assign_causes, seniority
from incidents.models import Finding, FindingKind, Incident, IncidentState

SUMMED_UP = ("state", "title", "severity", "root_dataset", "opened_at", "resolved_at", "changed_at")


def group(changed: list[Finding], withdrawn: list[Finding], now: datetime | None) -> None:
    """`now` is when alerts should count the change from; None tells nobody."""
    touched = {finding.incident_id for finding in (*changed, *withdrawn) if finding.incident_id}
    if new := _worth_an_incident([finding for finding in changed if not finding.incident_id]):
        touched |= _place(assign_causes(new))
    if touched:
        _sum_up(touched, now)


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


def _place(findings: list[Finding]) -> set[int]:
    """Put each tree of causes into the oldest incident that any of its findings is in."""
    by_id = {finding.id: finding for finding in findings}
    trees = defaultdict(list)
    for finding in findings:
        root = finding
        while root.cause_id in by_id:
            root = by_id[root.cause_id]
        trees[root.id].append(finding)

    touched, unplaced = set(), []
    merged_into: dict[int, int] = {}
    for tree in trees.values():
        incident_ids = {_survivor(f.incident_id, merged_into) for f in tree if f.incident_id}
        if not incident_ids:
            unplaced.append(tree)
        elif len(incident_ids) > 1 or not all(finding.incident_id for finding in tree):
            oldest, *others = sorted(incident_ids)
            _merge(others, oldest)
            merged_into |= dict.fromkeys(others, oldest)
            Finding.objects.filter(id__in=[f.id for f in tree]).update(incident_id=oldest)
            touched.add(oldest)

    opened = Incident.objects.bulk_create(Incident(opened_at=t[0].started_at) for t in unplaced)
    for incident, tree in zip(opened, unplaced, strict=True):
        for finding in tree:
            finding.incident_id = incident.id
    Finding.objects.bulk_update([f for t in unplaced for f in t], ["incident"], batch_size=500)
    return touched | {incident.id for incident in opened}


def _survivor(incident_id: int, merged_into: dict[int, int]) -> int:
    while incident_id in merged_into:
        incident_id = merged_into[incident_id]
    return incident_id


def _merge(incident_ids: list[int], survivor_id: int) -> None:
    if not incident_ids:
        return
    merged = Incident.objects.filter(id__in=incident_ids)
    # Whoever was told of a part has been told of the whole.
    if told := merged.exclude(alerted_at=None).first():
        Incident.objects.filter(id=survivor_id, alerted_at=None).update(alerted_at=told.alerted_at)
    merged.update(state=IncidentState.MERGED, merged_into_id=survivor_id, changed_at=None)
    Incident.objects.filter(merged_into__in=incident_ids).update(merged_into_id=survivor_id)
    Finding.objects.filter(incident__in=incident_ids).update(incident_id=survivor_id)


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
        incident.title, incident.root_dataset_id = headline(root), root.dataset_id
        incident.severity = worst(finding.severity for finding in standing or findings)
        incident.opened_at = min(finding.started_at for finding in findings)
        incident.state = IncidentState.OPEN if standing else IncidentState.RESOLVED
        endings = [finding.ended_at for finding in findings if finding.ended_at]
        incident.resolved_at = None if standing else max(endings)
    Incident.objects.bulk_create(
        incidents, update_conflicts=True, unique_fields=["id"], update_fields=SUMMED_UP
    )


def root_of(findings: Collection[Finding]) -> Finding:
    return min(findings, key=lambda finding: (finding.cause_id is not None, seniority(finding)))
