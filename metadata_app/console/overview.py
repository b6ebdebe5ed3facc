"""The console: what needs attention now, worst first."""

from datetime import timedelta

from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog.ingest.backlog import read_backlog
from catalog.models import Asset, Event, Health, Run, Source, State
from catalog.parsing.names import PRODUCTION
from incidents.models import Finding, FindingKind, Incident, IncidentState
from incidents.status.reports import report_statuses, visible_reports
from incidents.status.watching import watch_summary
from outbox.delivery import failing_channels

ROWS_SHOWN = 12
RECENT = timedelta(hours=24)


@allow(GET=READERS)
def overview(request: Request) -> HttpResponse:
    if not Event.objects.exists():
        return render(request, "catalog/ingest/connect.html", {"is_first": True})
    actor, now = request.actor, timezone.now()
    reports = report_statuses(visible_reports(actor), now)

    incidents = Incident.objects.visible_to(actor).filter(state=IncidentState.OPEN)
    worst_first = incidents.select_related("root_dataset").order_by("severity", "-opened_at")
    shown = [
        (incident, sum(incident.id in report.incident_ids for report in reports))
        for incident in worst_first[:ROWS_SHOWN]
    ]

    # A failure that still stands is listed however old it is.
    standing = Finding.objects.filter(kind=FindingKind.RUN_FAILED, ended_at=None)
    still_failing = set(filter(None, standing.values_list("run_id", flat=True)))
    failed = Run.objects.visible_to(actor).filter(state=State.FAILED).for_list()
    unmended = list(failed.filter(id__in=still_failing)[:ROWS_SHOWN])
    recent = failed.filter(
        Q(is_echo=False) | Q(has_failing_check=True), happened_at__gte=now - RECENT
    )
    others = recent.exclude(id__in=still_failing)
    latest = others.exclude(job__in=[run.job_id for run in unmended]).order_by(
        "job", "-happened_at"
    )
    mended = others.filter(id__in=latest.distinct("job").values("id"))

    at_fault = (Health.RED, Health.YELLOW)
    datasets = Asset.objects.visible_to(actor).filter(environment=PRODUCTION, is_temporary=False)
    troubled = datasets.filter(status__health__in=at_fault).with_health(now)
    context = {
        "incidents": sorted(shown, key=lambda row: (row[0].severity, -row[1])),
        "incident_count": incidents.count(),
        "runs": [*unmended, *mended[: ROWS_SHOWN - len(unmended)]],
        "lost": Run.objects.visible_to(actor)
        .filter(state=State.RUNNING, is_lost=True, review_at__gte=now - RECENT)
        .without_steps()
        .for_list()[:ROWS_SHOWN],
        "run_count": len(still_failing) + mended.count(),
        "datasets": troubled.select_related("status").order_by("status__health", "leaf")[
            :ROWS_SHOWN
        ],
        "counts": troubled.aggregate(
            late=Count("id", Q(status__timeliness__in=at_fault)),
            failing=Count("id", Q(status__quality__in=at_fault)),
        ),
        "failing_sources": Source.objects.visible_to(actor).exclude(error=""),
        "backlog": read_backlog(now),
        "undelivered": failing_channels(),
        "watch": watch_summary,
    }
    return render(request, "metadata_app/console/overview.html", context)
