from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import EDITORS, READERS
from catalog.lineage.impact import Reach, reach
from catalog.paging import paginate
from incidents.actions import ACTIONS, Action
from incidents.alerts.wording import runbook_of
from incidents.causes.investigation import investigate
from incidents.causes.postmortem import postmortem
from incidents.dismissing import dismiss
from incidents.filters import IncidentFilter, listed_incidents, to_review
from incidents.grouping.kinds import seniority
from incidents.models import Finding, Incident, IncidentState
from incidents.policies.filters import actions_on
from incidents.status.watching import watch_summary
from incidents.timeline import timeline_of
from outbox.delivery import failing_channels

FINDINGS_SHOWN = 100
LISTS = {
    "open": {"state": "open", "review": "false"},
    "review": {"state": "open", "review": "true"},
    "resolved": {"state": "resolved"},
}


@allow(GET=READERS)
def incident_list(request: Request) -> HttpResponse:
    state = asked if (asked := request.GET.get("state", "")) in LISTS else "open"
    narrowed = IncidentFilter(
        request.GET.dict() | {"state": ""}, listed_incidents(request.actor)
    ).qs
    incidents = IncidentFilter(LISTS[state], narrowed).qs
    page = paginate(request, incidents)
    sizes = Finding.objects.filter(incident__in=page.rows).values_list("incident")
    size_of = dict(sizes.annotate(Count("dataset", distinct=True)))
    context = {
        "page": page,
        "rows": [(incident, size_of.get(incident.id, 0)) for incident in page.rows],
        "state": state,
        "counts": narrowed.filter(state=IncidentState.OPEN).aggregate(
            review=Count("id", to_review()), open=Count("id", ~Q(to_review()))
        ),
        "watch": watch_summary,
        "undelivered": failing_channels(),
    }
    return render(request, "incidents/list.html", context)


@allow(GET=READERS)
def incident_page(request: Request, incident_id: int) -> HttpResponse:
    incident = get_incident(request.actor, incident_id)
    return redirect(incident) if incident.id != incident_id else _page(request, incident)


@allow(POST=EDITORS)
def act(request: Request, incident_id: int, action: str) -> HttpResponse:
    if action not in ACTIONS:
        raise Http404
    incident = get_incident(request.actor, incident_id)
    form = ACTIONS[action](incident, request.actor, request.POST)
    if shown := form.submit():
        return redirect(shown)
    return _page(request, get_incident(request.actor, incident_id), {action: form})


@allow(GET=READERS)
def download_postmortem(request: Request, incident_id: int) -> HttpResponse:
    incident = get_incident(request.actor, incident_id)
    findings = findings_of(incident)
    found = investigate(findings, request.actor, timezone.now()) if findings else None
    reached = reach_of(incident, findings, request.actor)
    return HttpResponse(
        postmortem(incident, found, reached, timeline_of(incident, findings)),
        "text/markdown; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="incident-{incident.id}.md"'},
    )


@allow(POST=EDITORS)
def dismiss_finding(request: Request, finding_id: int) -> HttpResponse:
    finding = get_object_or_404(Finding.objects.visible_to(request.actor), id=finding_id)
    dismiss(finding.id, request.actor, timezone.now())
    return redirect(finding.incident or finding.dataset or "/")


def get_incident(actor: Actor, incident_id: int) -> Incident:
    """Or the one that it was merged into."""
    incident = get_object_or_404(Incident.objects.visible_to(actor), id=incident_id)
    return incident.merged_into or incident


def findings_of(incident: Incident) -> list[Finding]:
    findings = incident.findings.select_related("dataset", "job").defer("job__details")
    return sorted(
        findings, key=lambda f: (f.ended_at is not None, f.id != incident.root_id, seniority(f))
    )


def reach_of(incident: Incident, findings: list[Finding], actor: Actor) -> Reach:
    datasets = filter(None, (incident.root_dataset_id, *(f.dataset_id for f in findings)))
    return reach(set(datasets), "downstream", actor)


def _page(
    request: Request, incident: Incident, refused: dict[str, Action] | None = None
) -> HttpResponse:
    actor, findings = request.actor, findings_of(incident)
    forms = {name: action(incident, actor) for name, action in ACTIONS.items()}
    context = {
        "incident": incident,
        "found": investigate(findings, actor, timezone.now()) if findings else None,
        "findings": findings[:FINDINGS_SHOWN],
        "finding_count": len(findings),
        "still_stands": any(finding.ended_at is None for finding in findings),
        "reach": reach_of(incident, findings, actor),
        "timeline": timeline_of(incident, findings),
        "decisions": actions_on(incident, actor),
        "runbook": runbook_of(incident),
        "forms": forms | (refused or {}),
        "refusals": [
            error for form in (refused or {}).values() for error in form.non_field_errors()
        ],
    }
    return render(request, "incidents/incident.html", context)
