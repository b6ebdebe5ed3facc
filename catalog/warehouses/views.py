from datetime import timedelta

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow, refuse
from accounts.audit import audit
from accounts.roles import ADMINS, EDITORS, READERS
from catalog.identity.suggesting import twin_namespaces, warn_of_twins
from catalog.models import Asset, CheckRule, Metric, MetricScan, Source
from catalog.paging import paginate
from catalog.warehouses.connecting import place_of, seconds_used_today, try_source, within
from catalog.warehouses.dialects import DIALECTS
from catalog.warehouses.forms import SourceForm, remove_source
from catalog.warehouses.samples import definition_of
from catalog.warehouses.scheduling import request_scan

SCANS_SHOWN = 8
OVERDUE_AFTER = timedelta(minutes=30)


def _source(request: Request, source_id: int) -> Source:
    return get_object_or_404(Source.objects.visible_to(request.actor), id=source_id)


def _summary(source: Source) -> dict[str, object]:
    now = timezone.now()
    if source.error:
        health, word = "red", "Failing"
    elif not source.crawled_at:
        health, word = "unknown", "Not crawled yet"
    elif source.crawled_at + source.every + OVERDUE_AFTER < now:
        health, word = "unknown", "Overdue"
    else:
        health, word = ("yellow", "Partly read") if source.problems else ("green", "Connected")
    used = timedelta(seconds=seconds_used_today(source, now))
    dialect = DIALECTS[source.kind]
    return {"source": source, "title": dialect.title, "health": health, "word": word, "used": used}


@allow(GET=READERS)
def source_list(request: Request) -> HttpResponse:
    sources = Source.objects.visible_to(request.actor).order_by("name")
    counted = sources.annotate(table_count=Count("tables", filter=Q(tables__is_gone=False)))
    return render(request, "catalog/warehouses/list.html", {"rows": list(map(_summary, counted))})


@allow(GET=READERS)
def source_page(request: Request, source_id: int) -> HttpResponse:
    source = _source(request, source_id)
    tables = source.tables.filter(is_gone=False)
    page = paginate(request, tables.select_related("name").order_by("-read_count", "name__name"))
    assets = Asset.objects.visible_to(request.actor).with_health()
    datasets = assets.in_bulk([row.name.asset_id for row in page.rows])
    rules = CheckRule.objects.filter(within(source), retired_at=None)
    metrics = Metric.objects.filter(dataset__names__in=tables.values("name_id"), is_approved=False)
    scans = list(source.scans.order_by("-requested_at")[:SCANS_SHOWN])
    twins = twin_namespaces(source.namespace, (row.name for row in page.rows))
    context = _summary(source) | {
        "grants": DIALECTS[source.kind].grants,
        "table_count": tables.count(),
        "check_count": rules.count(),
        "page": page,
        "twins": twins,
        "twin_warning": warn_of_twins(twins),
        "tables": [(row, datasets[row.name.asset_id]) for row in page.rows],
        "held_rules": rules.filter(is_approved=False),
        "held_metrics": metrics.exclude(time_column="").select_related("asset").distinct(),
        "scans": scans,
        "is_busy": any(not scan.ended_at for scan in scans),
    }
    return render(request, "catalog/warehouses/source.html", context)


@allow(GET=ADMINS, POST=ADMINS)
def edit_source(request: Request, source_id: int | None = None) -> HttpResponse:
    stored = _source(request, source_id) if source_id else None
    if stored and "release" in request.POST:
        Source.objects.filter(id=stored.id).update(is_set_by_yaml=False)
        audit(request.actor, "source.released", stored.name)
        return redirect("source-edit", stored.id)
    if stored and (named := request.POST.getlist("differs_from")):
        others = sorted({*stored.differs_from, *named})
        Source.objects.filter(id=stored.id).update(differs_from=others)
        audit(request.actor, "source.told_apart", stored.name, namespaces=named)
        return redirect(stored)
    is_locked = bool(stored and stored.is_set_by_yaml)
    form = SourceForm(None if is_locked else request.POST or None, stored)
    for field in form.fields.values():
        field.disabled = is_locked
    if "test" in request.POST and request.htmx:
        # Only the verdict goes back, so the URL stays in the browser and is never echoed.
        trial = try_source(form.source) if form.is_valid() else None
        return render(request, "catalog/warehouses/_trial.html", {"form": form, "trial": trial})
    if form.is_valid():
        form.save(request.actor)
        request_scan(form.source, "", timezone.now())
        return redirect(form.source)
    context = {"form": form, "stored": stored, "dialects": [vars(d) for d in DIALECTS.values()]}
    return render(request, "catalog/warehouses/form.html", context)


@allow(POST=ADMINS)
def remove(request: Request, source_id: int) -> HttpResponse:
    remove_source(_source(request, source_id), request.actor)
    messages.success(request, "Removed. Its datasets stay in the catalog.")
    return redirect("sources")


@allow(POST=EDITORS)
def scan_now(request: Request, source_id: int) -> HttpResponse:
    source = _source(request, source_id)
    audit(request.actor, "source.scanned", source.name)
    request_scan(source, request.actor.name, timezone.now())
    return redirect(source)


@allow(POST=ADMINS)
def approve_metric(request: Request, dataset_id: int) -> HttpResponse:
    metric = get_object_or_404(Metric.objects.visible_to(request.actor), asset_id=dataset_id)
    if request.POST.get("version") != definition_of(metric):
        return refuse(request, 409, "The metric has changed since you read it. Read it again.")
    Metric.objects.filter(pk=metric.pk).update(is_approved=True)
    MetricScan.objects.filter(metric_id=metric.pk).update(sampled_at=timezone.now() - timedelta(1))
    audit(request.actor, "metric.approved", metric.asset.name, expression=metric.expression)
    if place := place_of(metric.dataset):
        request_scan(place[1], "", timezone.now())
    messages.success(request, "Approved. It will be sampled in a moment.")
    return redirect(metric.asset)
