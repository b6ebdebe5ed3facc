"""Step 4: findings that share a cause become one incident."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import Exists, OuterRef, Q

from catalog.models import Asset, Health
from catalog.parsing.names import PRODUCTION
from incidents.grouping.causes import assign_causes
from incidents.grouping.kinds import seniority
from incidents.grouping.summing import sum_up
from incidents.models import Alert, Entry, Finding, Incident, IncidentState
from incidents.monitors.findings import Differences

# What people said of a part holds for the whole. A mute does not: the whole may matter more.
CARRIED_OVER = (
    "acknowledged_at",
    "assignee_id",
    "runbook",
    "public_note",
    "expected_at",
    "paged_at",
    "escalations",
)


def group(differences: Differences, now: datetime | None) -> None:
    """`now` is when alerts should count the change from; None tells nobody."""
    touched = _incidents_of([*differences.changed, *differences.withdrawn])
    shaken = _incidents_of([*differences.moved, *differences.withdrawn])
    new = _worth_an_incident([f for f in differences.changed if not f.incident_id])
    if moved := [*new, *Finding.objects.filter(incident__in=shaken)]:
        touched |= _place(assign_causes(moved))
    if touched:
        sum_up(touched, now)


def regroup(incident_ids: Collection[int], now: datetime) -> None:
    """After a person has changed the cause of one of their findings."""
    findings = list(Finding.objects.filter(incident__in=incident_ids))
    group(Differences(changed=findings, moved=findings), now)


def release_unwatched(dataset_ids: Collection[int]) -> Differences:
    """Take out of their incidents the findings of datasets that are no longer production."""
    standing = Finding.objects.filter(dataset__in=dataset_ids, ended_at=None).exclude(incident=None)
    released = list(standing.exclude(dataset__environment=PRODUCTION, dataset__is_temporary=False))
    Finding.objects.filter(id__in=[f.id for f in released]).update(incident=None, cause=None)
    return Differences(withdrawn=released)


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

    roots = dict(Incident.objects.filter(findings__in=related).values_list("id", "root_id"))
    homes: dict[int, list[Finding]] = {}
    homeless = []
    # An incident that splits stays with its root.
    rooted_in = [{f.incident_id for f in t if roots.get(f.incident_id or 0) == f.id} for t in trees]
    reserved = set[int | None]().union(*rooted_in)
    for tree, rooted in zip(trees, rooted_in, strict=True):
        if free := _incidents_of(tree) - homes.keys() - (reserved - rooted):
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
    tops: dict[int, int] = {}
    trees = defaultdict(list)
    for finding in sorted(findings.values(), key=seniority):
        chain, link = {finding.id}, finding.id
        while link not in tops and (cause := findings.get(findings[link].cause_id or 0)):
            if cause.id in chain:
                break
            chain.add(link := cause.id)
        tops |= dict.fromkeys(chain, tops.get(link, link))
        trees[tops[finding.id]].append(finding)
    return list(trees.values())


def _merge(incident: Incident, survivor_id: int) -> None:
    survivor = Incident.objects.get(id=survivor_id)
    if incident.is_open:
        kept = {name: getattr(survivor, name) or getattr(incident, name) for name in CARRIED_OVER}
        # Whoever took a ticket has not taken a page, and whoever took a page still has it.
        if len(paged := [part for part in (survivor, incident) if part.paged_at]) == 1:
            kept |= {"acknowledged_at": paged[0].acknowledged_at, "level": paged[0].level}
        # Critical holds for the whole, and a warning only if it was said of both parts.
        chosen = (survivor.chosen_severity, incident.chosen_severity)
        agreed = chosen[0] if len({*chosen}) == 1 else ""
        kept["chosen_severity"] = Health.RED if Health.RED in chosen else agreed
        # A person's resolving of one part says nothing of another that is still open.
        Incident.objects.filter(id=survivor_id).update(closed_at=None, **kept)
    # Whoever was told of a part has been told of the whole. Parts that were split share threads.
    twins = survivor.alerts.filter(thread=OuterRef("thread"), is_page__gte=OuterRef("is_page"))
    incident.alerts.filter(Exists(twins)).delete()
    for model in (Alert, Entry):
        model.objects.filter(incident=incident).update(incident=survivor)
    Incident.objects.filter(Q(id=incident.id) | Q(merged_into=incident)).update(
        state=IncidentState.MERGED, merged_into=survivor, changed_at=None, review_at=None
    )
