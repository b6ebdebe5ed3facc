from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.roles import EDITORS, READERS
from catalog.lineage.impact import reach
from catalog.models import Run
from catalog.paging import paginate
from catalog.runs.details import failure_of
from incidents.dismissing import dismiss
from incidents.filters import IncidentFilter, listed_incidents
from incidents.grouping.causes import seniority
from incidents.grouping.incidents import headline, root_of
from incidents.models import Finding, Incident, IncidentState
from incidents.status.watching import watch_summary

FINDINGS_SHOWN = 200


@allow(GET=READERS)
def incident_list(request: Request) -> HttpResponse:
    state = IncidentState.RESOLVED if request.GET.get("state") == "resolved" else IncidentState.OPEN
    incidents = IncidentFilter({"state": state}, listed_incidents(request.actor)).qs
    incidents = incidents.annotate(finding_count=Count("findings")).select_related("root_dataset")
    context = {"page": paginate(request, incidents), "state": state, "watch": watch_summary}
    return render(request, "incidents/list.html", context)


@allow(GET=READERS)
def incident_page(request: Request, incident_id: int) -> HttpResponse:
    incident = get_object_or_404(Incident.objects.visible_to(request.actor), id=incident_id)
    if incident.merged_into:
        return redirect(incident.merged_into)
    findings = sorted(incident.findings.select_related("dataset", "job"), key=seniority)
    root = root_of(findings) if findings else None
    runs = Run.objects.visible_to(request.actor)
    run = runs.filter(id=root.run_id).first() if root and root.run_id else None
    context = {
        "incident": incident,
        "root": root,
        "run": run,
        "failure": failure_of(run) if run else None,
        "findings": [(finding, headline(finding)) for finding in findings[:FINDINGS_SHOWN]],
        "finding_count": len(findings),
        "reach": reach(
            {f.dataset_id for f in findings if f.dataset_id}, "downstream", request.actor
        ),
    }
    return render(request, "incidents/incident.html", context)


@allow(POST=EDITORS)
def dismiss_finding(request: Request, finding_id: int) -> HttpResponse:
    finding = get_object_or_404(Finding.objects.visible_to(request.actor), id=finding_id)
    dismiss(finding.id, request.actor, timezone.now())
    return redirect(finding.incident or finding.dataset or "/")
