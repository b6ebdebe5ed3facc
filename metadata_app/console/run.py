from uuid import UUID

from django.db.models import Case, Q, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.lineage.impact import reach
from catalog.models import Asset, Job, Run, State
from catalog.paging import paginate
from catalog.parsing.facts import value_of
from catalog.runs.details import DATASETS_SHOWN, content_of, datasets_of, events_of, failure_of
from catalog.runs.meaning import meaning_of
from incidents.models import Finding

RUNS_SHOWN = 50


@allow(GET=READERS)
def run_page(request: Request, run_id: UUID) -> HttpResponse:
    actor = request.actor
    runs = Run.objects.visible_to(actor)
    run = get_object_or_404(runs.select_related("job"), id=run_id)
    details, meaning = run.activity.details, meaning_of(run.activity)
    inputs, outputs = datasets_of(meaning, actor)
    events, facets = events_of(run, actor)
    children = runs.for_list().filter(parent_id=run.id)
    failed_first = Case(When(state=State.FAILED, then=0), default=1)
    attempts = runs.for_list().filter(execution=run.execution) if run.execution else runs.none()
    reported = [claim.value for claim in meaning.checks.values()]

    findings = _findings_of(run, checked=list(meaning.checks))
    endings = [finding.ended_at for finding in findings if finding.ended_at]
    # A failed run that named no outputs holds up those that its job usually writes.
    held = {used.dataset.id for used in outputs} or {f.dataset_id for f in findings if f.dataset_id}
    recovered_at = max(endings, default=None) if len(endings) == len(findings) else None
    context = {
        "run": run,
        "is_holding_up": bool(findings) and not recovered_at,
        "failure": failure_of(run),
        "finding": next((finding for finding in findings if finding.incident_id), None),
        "recovered_at": recovered_at,
        "inputs": inputs,
        "outputs": outputs,
        "usual_outputs": [] if outputs else Asset.objects.visible_to(actor).filter(id__in=held),
        "limit": DATASETS_SHOWN,
        "reach": reach(held, "downstream", actor),
        "parent": run.parent_id and runs.for_list().filter(id=run.parent_id).first(),
        "children": children.order_by(failed_first, "happened_at")[:RUNS_SHOWN],
        "child_count": children.count(),
        "attempts": list(attempts[:RUNS_SHOWN]),
        "checks": [o for outcomes in reported for o in outcomes] or value_of(details.checks),
        "sql": content_of(value_of(details.sql)),
        "details": details,
        "has_too_many_edges": meaning.has_too_many_edges,
        "events": events,
        "facets": facets,
    }
    return render(request, "metadata_app/console/run.html", context)


def _findings_of(run: Run, checked: list[str]) -> list[Finding]:
    """The failing checks that it reported, and the failures of its job that it is one of."""
    of_checks = Q(run_id=run.id, job=None, dataset__names__in=checked)
    of_job = Q(job=run.job, started_at__lte=run.happened_at) & ~Q(ended_at__lt=run.happened_at)
    found = list(Finding.objects.filter(of_job)) if run.state == State.FAILED else []
    return found + list(Finding.objects.filter(of_checks))


@allow(GET=READERS)
def job_page(request: Request, job_key: UUID) -> HttpResponse:
    job = get_object_or_404(Job.objects.visible_to(request.actor), key=job_key)
    runs = Run.objects.visible_to(request.actor).filter(job=job)
    latest = runs.filter(state=State.SUCCEEDED).order_by("-happened_at").first()
    latest = latest or runs.order_by("-happened_at").first()
    inputs, outputs = (
        datasets_of(meaning_of(latest.activity), request.actor) if latest else ([], [])
    )
    context = {
        "job": job,
        "page": paginate(request, runs.for_list()),
        "inputs": inputs,
        "outputs": outputs,
        "limit": DATASETS_SHOWN,
    }
    return render(request, "metadata_app/console/job.html", context)
