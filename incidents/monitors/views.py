"""The Monitors page, a finding's page, and the settings of a dataset's or a job's monitors."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import EDITORS, READERS
from catalog.assets.lookup import get_dataset
from catalog.models import Asset, Job, Run, SchemaChange, Status
from catalog.paging import paginate
from incidents.models import Finding, FindingKind, Lesson, LessonKind, Liveness, Outage
from incidents.monitors import teaching
from incidents.monitors.charts import finding_chart
from incidents.monitors.forms import PeriodForm, SettingsForm, subject_of
from incidents.monitors.jobs import usual_durations
from incidents.monitors.overview import Preview, listed_findings, look_at, panels_of
from incidents.monitors.tuning import owner_of, tuning_of
from incidents.withholding import withhold_details

TABS = {
    "findings": "Findings",
    "datasets": "Datasets",
    "jobs": "Jobs",
    "schemas": "Schema changes",
    "taught": "Taught",
    "headwater": "Headwater itself",
}
RECENT_FINDINGS = 10
PERIOD_WORDS: dict[str, tuple[str, str]] = {
    LessonKind.EXCLUDED: (
        "Exclude a period",
        "Nothing in this period is flagged, and nothing in it is learned from. Use it for a sale, "
        "a migration or a known fault, past or planned.",
    ),
    LessonKind.PAUSED: (
        "Pause monitors",
        "Its findings end now and none opens until then. Failed runs and checks still count.",
    ),
    LessonKind.RETIRED: (
        "Retire",
        "No more is expected of it. Its history is kept, and you can undo this.",
    ),
}


def get_watched(actor: Actor, dataset_id: int | None, job_key: UUID | None) -> Asset | Job:
    if dataset_id is not None:
        return get_dataset(actor, dataset_id)
    return get_object_or_404(Job.objects.visible_to(actor), key=job_key)


def monitors_url(watched: Asset | Job) -> str:
    suffix = "monitors/" if isinstance(watched, Job) else "?tab=monitors"
    return watched.get_absolute_url() + suffix


@allow(GET=READERS)
def monitors_page(request: Request) -> HttpResponse:
    actor, now = request.actor, timezone.now()
    tab = asked if (asked := request.GET.get("tab", "")) in TABS else "findings"
    words, kind = request.GET.get("q", "").strip(), request.GET.get("kind", "")
    lessons = Lesson.objects.visible_to(actor).select_related("dataset", "job")
    context: dict[str, Any] = {
        "tab": tab,
        "tabs": TABS,
        "q": words,
        "counts": {
            "open": listed_findings(actor).filter(ended_at=None).count(),
            **Status.objects.aggregate(scheduled=Count("pk", Q(due_at__isnull=False))),
            "jobs": Job.objects.visible_to(actor).count(),
            "resting": lessons.filter(
                Q(ends_at=None) | Q(ends_at__gt=now), monitor="", starts_at__lte=now
            ).count(),
        },
    }
    if tab == "findings":
        findings = listed_findings(actor)
        findings = findings.filter(kind=kind) if kind in FindingKind.values else findings
        if is_open := request.GET.get("state") == "open":
            findings = findings.filter(ended_at=None)
        context |= {"kinds": FindingKind.choices, "kind": kind, "is_open": is_open}
        context["page"] = paginate(request, findings)
    elif tab == "datasets":
        loaded = Asset.objects.visible_to(actor).datasets().exclude(last_loaded_at=None)
        loaded = loaded.filter(is_temporary=False, name__icontains=words).with_health(now)
        rows = loaded.select_related("status").defer("description").order_by("leaf", "id")
        context["page"] = paginate(request, rows)
    elif tab == "jobs":
        jobs = Job.objects.visible_to(actor).by_name(words)
        context["page"] = page = paginate(request, jobs)
        usual = usual_durations([job.key for job in page.rows])
        context["jobs"] = [(job, usual.get(str(job.key))) for job in page.rows]
    elif tab == "schemas":
        changes = SchemaChange.objects.visible_to(actor).select_related("dataset", "job")
        context["page"] = paginate(request, changes.order_by("-changed_at", "-id"))
    elif tab == "taught":
        context["page"] = paginate(request, lessons.order_by("-taught_at", "-id"))
    else:
        context["page"] = paginate(request, Outage.objects.order_by("-ended_at"))
        context |= {"liveness": Liveness.objects.first(), "pings": bool(settings.HEARTBEAT_URL)}
    return render(request, "incidents/monitors/list.html", context)


def monitors_context(watched: Asset | Job, actor: Actor) -> dict[str, Any]:
    """For `incidents/monitors/_monitors.html`."""
    subject, now = subject_of(watched), timezone.now()
    tuning = tuning_of(subject)
    return {
        "panels": panels_of(look_at(subject, tuning, now)),
        "monitors_path": f"{watched.get_absolute_url()}monitors/",
        "tuning": tuning,
        "rest": tuning.rest_at(now),
        "lessons": tuning.lessons[::-1],
        "findings": listed_findings(actor).filter(**owner_of(subject))[:RECENT_FINDINGS],
    }


@allow(GET=READERS)
def job_monitors(request: Request, job_key: UUID) -> HttpResponse:
    job = get_watched(request.actor, None, job_key)
    context = monitors_context(job, request.actor)
    context |= {"job": job, "usual": usual_durations([str(job_key)]).get(str(job_key))}
    return render(request, "incidents/monitors/job.html", context)


def _form_page(
    request: Request, watched: Asset | Job, preview: Preview | None, **context: Any
) -> HttpResponse:
    context |= {"watched": watched, "back": monitors_url(watched), "preview": preview}
    context["panels"] = panels_of(preview.look) if preview else None
    return render(request, "incidents/monitors/form.html", context)


@allow(GET=EDITORS, POST=EDITORS)
def edit_settings(
    request: Request, dataset_id: int | None = None, job_key: UUID | None = None
) -> HttpResponse:
    watched, action = get_watched(request.actor, dataset_id, job_key), request.POST.get("action")
    if action == "release":
        SettingsForm(watched).release(request.actor)
        return redirect(request.path)
    form = SettingsForm(watched, request.POST.dict())
    if action == "save" and form.is_valid():
        form.store(request.actor)
        messages.success(request, "The settings are saved, and apply from the last load on.")
        return redirect(monitors_url(watched))
    preview = form.preview(timezone.now()) if form.is_valid() else None
    return _form_page(request, watched, preview, form=form, title="Monitor settings", submit="Save")


@allow(GET=EDITORS, POST=EDITORS)
def add_period(
    request: Request, dataset_id: int | None = None, job_key: UUID | None = None
) -> HttpResponse:
    watched, kind = get_watched(request.actor, dataset_id, job_key), request.GET.get("kind", "")
    if kind not in PERIOD_WORDS:
        raise Http404
    form, preview = PeriodForm(kind, request.POST.dict() or None), None
    if form.is_valid() and request.POST.get("action") == "preview":
        preview = form.preview(subject_of(watched), timezone.now())
    elif form.is_valid():
        form.store(subject_of(watched), request.actor)
        return redirect(monitors_url(watched))
    title, advice = PERIOD_WORDS[kind]
    words = {"title": title, "advice": advice, "submit": title.split()[0]}
    return _form_page(request, watched, preview, form=form, no_preview=kind != "excluded", **words)


@allow(POST=EDITORS)
def remove_lesson(request: Request, lesson_id: int) -> HttpResponse:
    lesson = get_object_or_404(Lesson.objects.visible_to(request.actor), id=lesson_id)
    watched = lesson.dataset or lesson.job
    teaching.forget(lesson, request.actor)
    return redirect(monitors_url(watched) if watched else reverse("monitors"))


@allow(GET=READERS)
def finding_page(request: Request, finding_id: int) -> HttpResponse:
    finding = get_object_or_404(listed_findings(request.actor), id=finding_id)
    withhold_details(request.actor, [finding])
    watched = finding.job if finding.job and not finding.is_reported else finding.dataset
    runs = Run.objects.visible_to(request.actor)
    context: dict[str, Any] = {
        "finding": finding,
        "figure": finding_chart(finding),
        "run": runs.filter(id=finding.run_id).first() if finding.run_id else None,
        "monitors_url": monitors_url(watched) if watched else "",
        "lesson": finding.lessons.first(),
    }
    if finding.kind == FindingKind.SCHEMA_CHANGED:
        changes = SchemaChange.objects.filter(dataset=finding.dataset_id)
        context["change"] = changes.filter(changed_at=finding.started_at).first()
    return render(request, "incidents/monitors/finding.html", context)


@allow(POST=EDITORS)
def teach(request: Request, finding_id: int, is_new: bool) -> HttpResponse:
    finding = get_object_or_404(Finding.objects.visible_to(request.actor), id=finding_id)
    if is_new and finding.can_be_new_normal:
        teaching.mark_new_normal(finding, request.actor)
    elif not is_new and finding.can_be_normal:
        teaching.mark_normal(finding, request.actor)
    return redirect(finding)
