"""The console: what needs attention now, worst first."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Case, Exists, F, FloatField, OuterRef, Q, QuerySet, When
from django.db.models.functions import Extract, Greatest
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.models import Team
from accounts.roles import READERS
from catalog.assets.restricting import withhold_errors
from catalog.ingest.backlog import Backlog, read_backlog
from catalog.models import Asset, Event, Run, SchemaChange, Source, State
from catalog.models.status import AT_FAULT
from incidents.models import Finding, FindingKind, Incident, IncidentState
from incidents.status.reports import report_statuses, visible_reports
from incidents.status.watching import watch_summary
from metadata_app.console.asking import MINE, Scope, TeamQuery, asked_of_page, choices
from outbox.delivery import failing_channels
from outbox.models import Channel

ROWS_SHOWN = 8
RECENT, RECENT_FOR_SCHEMAS = timedelta(hours=24), timedelta(days=7)
T = TypeVar("T")


@dataclass(frozen=True)
class Worst(Generic[T]):
    count: int
    results: list[T]


@dataclass(frozen=True)
class Attention:
    incidents: Worst[Incident]
    failed: Worst[Run]
    lost: Worst[Run]
    running: Worst[Run]
    late: Worst[Asset]
    failing: Worst[Asset]
    schema_changes: Worst[SchemaChange]
    backlog: Backlog

    @property
    def is_failing(self) -> bool:
        """A failure that is not listed may stand too."""
        runs: list[Any] = self.failed.results
        is_cut_short = self.failed.count > len(runs)
        return is_cut_short or any(run.is_standing or not run.has_recovered for run in runs)


def attention_in(scope: Scope, now: datetime) -> Attention:
    standing = Finding.objects.filter(kind=FindingKind.RUN_FAILED, ended_at=None)
    still_failing = set(filter(None, standing.values_list("run_id", flat=True)))
    failed_lately = Q(state=State.FAILED, happened_at__gte=now - RECENT)
    runs = scope.runs(Q(state=State.RUNNING) | failed_lately | Q(id__any=still_failing))
    unended = runs.filter(state=State.RUNNING).without_steps()
    lost = unended.filter(is_lost=True, review_at__gte=now - RECENT)
    # Of the running, the one that is furthest past its usual time. Streams are always running.
    overdue = Extract(now - F("happened_at"), "epoch") / Greatest(F("job__summary__p95"), 1.0)
    ranked = Case(When(job__summary__p95__isnull=False, then=overdue), output_field=FloatField())
    running = unended.filter(is_lost=False).order_by(
        "is_stream", ranked.desc(nulls_last=True), "happened_at"
    )
    troubled = scope.datasets().filter(status__health__in=AT_FAULT).with_health(now)
    troubled = troubled.select_related("status").defer("description")
    most_critical = F("tier").asc(nulls_last=True)
    late = troubled.filter(status__timeliness__in=AT_FAULT)
    failing = troubled.filter(status__quality__in=AT_FAULT)
    changes = SchemaChange.objects.visible_to(scope.actor).filter(
        changed_at__gte=now - RECENT_FOR_SCHEMAS, dataset__in=scope.datasets()
    )
    found = Attention(
        _incidents(scope, now),
        _failed(runs.filter(state=State.FAILED), still_failing, now),
        _worst(lost),
        _worst(running.annotate(p95=F("job__summary__p95"))),
        _worst(late.order_by("status__timeliness", most_critical, "last_loaded_at", "id")),
        _worst(failing.order_by("status__quality", most_critical, "leaf", "id")),
        _worst(changes.select_related("dataset").order_by("-is_breaking", "-changed_at")),
        read_backlog(now),
    )
    withhold_errors(
        scope.actor, [*found.failed.results, *found.lost.results, *found.running.results]
    )
    return found


def _worst(rows: QuerySet[Any]) -> Worst[Any]:
    return Worst(rows.count(), list(rows[:ROWS_SHOWN]))


def _incidents(scope: Scope, now: datetime) -> Worst[Incident]:
    """A team's are those that it owns, and those that have a finding on a dataset of its own."""
    incidents = Incident.objects.visible_to(scope.actor).filter(state=IncidentState.OPEN)
    if scope.owners is not None:
        theirs = Finding.objects.filter(scope.owned("dataset__owner"), ended_at=None)
        assigned = scope.owned("assignee__username")
        incidents = incidents.filter(scope.owned() | assigned | Q(id__in=theirs.values("incident")))
    reports = report_statuses(visible_reports(scope.actor), now)
    reached = Counter(id_ for report in reports for id_ in set(report.incident_ids))
    report_count = Case(*(When(id=id_, then=count) for id_, count in reached.items()), default=0)
    ranked = incidents.annotate(report_count=report_count).select_related("assignee")
    return _worst(ranked.order_by("severity", "-report_count", "-opened_at"))


def _failed(failed: QuerySet[Run], still_failing: set[UUID], now: datetime) -> Worst[Run]:
    """Each failure that still stands, however old; then each other job's latest of the day."""
    unmended = list(failed.filter(id__any=still_failing).values_list("id", "job"))
    recent = failed.filter(
        Q(is_echo=False) | Q(has_failing_check=True), happened_at__gte=now - RECENT
    ).exclude(job__key__any=[job for _, job in unmended])
    latest = recent.order_by("job", "-happened_at").distinct("job").values_list("happened_at", "id")
    mended = [run_id for _, run_id in sorted(latest, reverse=True)]
    shown = [*(run_id for run_id, _ in unmended), *mended][:ROWS_SHOWN]
    since = Run.objects.filter(job=OuterRef("job"), happened_at__gt=OuterRef("happened_at"))
    runs = failed.annotate(
        is_standing=Q(id__any=still_failing),
        has_recovered=Exists(since.filter(state=State.SUCCEEDED)),
    ).in_bulk(shown)
    return Worst(len(unmended) + len(mended), [runs[run_id] for run_id in shown])


@allow(GET=READERS)
def overview(request: Request) -> HttpResponse:
    if not Event.objects.exists():
        return render(request, "catalog/ingest/connect.html", {"is_first": True})
    asked, problems = asked_of_page(request, TeamQuery)
    scope = Scope.of(request.actor, asked)
    context = {
        "found": attention_in(scope, timezone.now()),
        "asked": asked,
        "problems": problems,
        "narrowing": urlencode(
            {"team": asked.get("team", ""), "environment": scope.environment or ""}
        ),
        "has_no_team": asked.get("team") == MINE
        and not Team.objects.filter(members=request.actor.person_id or 0).exists(),
        "failing_sources": Source.objects.visible_to(request.actor).exclude(error=""),
        "undelivered": failing_channels(),
        "has_no_channel": not Channel.objects.shared().exists(),
        "watch": watch_summary,
    }
    return render(request, "metadata_app/console/overview.html", context | choices(asked))
