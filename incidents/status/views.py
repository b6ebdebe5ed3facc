"""Where reports, status pages, their links and maintenance are set up."""

import secrets
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

from django.contrib import messages
from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone

from accounts.access import Request, allow
from accounts.audit import audit
from accounts.encryption import WrongKey, seal, unseal
from accounts.roles import ADMINS, EDITORS, READERS
from accounts.tokens import digest_of
from catalog.assets.audiences import audience_exists, rename_audience
from catalog.assets.names import reference_to
from catalog.defining import edit_definition
from catalog.models import Asset, Edge, Kind
from incidents.models import Maintenance, Report, Share, StatusPage
from incidents.status.defining import define_report, remove_report, target_of
from incidents.status.forms import BrowserReportForm, MaintenanceForm, PageForm
from incidents.status.reports import report_statuses, visible_reports
from outbox.models import Channel


@allow(GET=READERS)
def reports(request: Request) -> HttpResponse:
    actor, now = request.actor, timezone.now()
    statuses = report_statuses(visible_reports(actor), now)
    edges = Edge.objects.filter(downstream__in=[each.asset for each in statuses], is_current=True)
    sources = defaultdict(list)
    for edge in (
        edges.select_related("upstream").defer("upstream__description").order_by("upstream__leaf")
    ):
        sources[edge.downstream_id].append(edge.upstream)
    pages = StatusPage.objects.visible_to(actor).order_by("name")
    recent = Maintenance.objects.visible_to(actor).filter(ends_at__gt=now - timedelta(days=7))
    context = {
        "reports": [(status, sources[status.asset.id]) for status in statuses],
        "pages": pages.annotate(
            report_count=Count("reports", distinct=True),
            share_count=Count("shares", distinct=True),
            subscriber_count=Count("subscriber", ~Q(subscriber__confirmed_at=None), distinct=True),
        ),
        "maintenance": recent.prefetch_related("reports__asset").order_by("starts_at"),
    }
    return render(request, "incidents/status/reports.html", context)


@allow(GET=EDITORS, POST=EDITORS)
@transaction.atomic
def edit_report(request: Request, report_id: int | None = None) -> HttpResponse:
    report = _report(request, report_id) if report_id else None
    initial: dict[str, object] = {"datasets": request.GET.get("dataset", "")}
    if report:
        sources = Asset.objects.filter(out__downstream=report.asset, out__is_current=True)
        initial = {
            "name": report.asset.name,
            "datasets": "\n".join(map(reference_to, sources.order_by("leaf").distinct())),
            "due": report.due,
            "owner": report.asset.owner,
            "target": target_of(report),
        }
    is_locked = bool(report and report.is_set_by_yaml)
    data = None if is_locked else request.POST or None
    form = BrowserReportForm(data, initial=initial, actor=request.actor)
    for field in form.fields.values():
        field.disabled = is_locked
    if form.is_valid() and audience_exists(Kind.REPORT, form.cleaned_data["name"], but=report_id):
        form.add_error("name", "A report with this name exists.")
    if not form.is_valid():
        context = {"form": form, "report": report, "is_locked": is_locked}
        return render(request, "incidents/status/report_form.html", context)
    if report:
        rename_audience(report.asset, form.cleaned_data["name"])
    define_report(**form.cleaned_data, actor=request.actor, by_yaml=False)
    messages.success(request, f"{form.cleaned_data['name']} is on the status page.")
    return redirect("reports")


@allow(POST=EDITORS)
def release_report(request: Request, report_id: int) -> HttpResponse:
    report = _report(request, report_id)
    report.is_set_by_yaml = False
    report.save(update_fields=["is_set_by_yaml"])
    audit(request.actor, "report.released", report.asset.name)
    return redirect("report-edit", report_id)


@allow(POST=EDITORS)
def delete_report(request: Request, report_id: int) -> HttpResponse:
    report = _report(request, report_id)
    remove_report(report, request.actor)
    messages.success(request, f"{report.asset.name} is no longer on the status page.")
    return redirect("reports")


@allow(GET=EDITORS, POST=EDITORS)
def edit_page(request: Request, page_id: int | None = None) -> HttpResponse:
    page = get_object_or_404(StatusPage, id=page_id) if page_id else StatusPage()
    return edit_definition(request, PageForm, page, "reports")


@allow(GET=EDITORS, POST=EDITORS)
def edit_maintenance(request: Request, maintenance_id: int | None = None) -> HttpResponse:
    planned = get_object_or_404(Maintenance, id=maintenance_id) if maintenance_id else Maintenance()
    return edit_definition(request, MaintenanceForm, planned, "reports")


@allow(GET=ADMINS, POST=ADMINS)
@transaction.atomic
def shares(request: Request, page_id: int) -> HttpResponse:
    page = get_object_or_404(StatusPage, id=page_id)
    if request.method == "POST":
        if (revoked := request.POST.get("revoke", "")).isdecimal():
            Channel.objects.filter(subscriber__share__in=page.shares.filter(id=revoked)).delete()
            page.shares.filter(id=revoked).delete()
        else:
            secret, by = secrets.token_urlsafe(32), request.actor.name
            Share.objects.create(
                page=page, digest=digest_of(secret), sealed_secret=seal(secret), created_by=by
            )
        audit(request.actor, "share.revoked" if revoked else "share.created", page.name)
        return redirect(request.path)
    links = [(share, _path_of(share)) for share in page.shares.order_by("id")]
    context = {"page": page, "links": links, "reports": page.reports.select_related("asset")}
    return render(request, "incidents/status/shares.html", context)


def _path_of(share: Share) -> str:
    with suppress(WrongKey):
        return reverse("shared", args=[unseal(share.sealed_secret)])
    return ""


def _report(request: Request, report_id: int) -> Report:
    return get_object_or_404(visible_reports(request.actor), asset_id=report_id)
