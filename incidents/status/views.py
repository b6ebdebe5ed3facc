from collections import Counter

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.audit import audit
from accounts.roles import EDITORS, READERS
from catalog.assets.audiences import audience_exists, rename_audience
from catalog.assets.names import reference_to
from catalog.models import Asset, Health, Kind
from catalog.models.status import worst
from incidents.models import Report
from incidents.status.defining import define_report
from incidents.status.forms import BrowserReportForm
from incidents.status.reports import ReportStatus, report_statuses


@allow(GET=READERS)
def status_page(request: Request) -> HttpResponse:
    now = timezone.now()
    reports = report_statuses(request.actor, now)
    context = {
        "reports": reports,
        "health": worst(report.status for report in reports),
        "headline": _headline(reports),
        "now": now,
    }
    return render(request, "incidents/status/page.html", context)


def _headline(reports: list[ReportStatus]) -> str:
    counts, total = Counter(report.status for report in reports), len(reports)
    of_all = f"of {total} reports" if total > 1 else "report"
    if troubled := counts[Health.RED] + counts[Health.YELLOW]:
        return f"{troubled} {of_all} {'has' if troubled == 1 else 'have'} a problem"
    if unknown := counts[Health.UNKNOWN]:
        return f"We can't confirm {unknown} {of_all} right now"
    return "All reports are fine"


@allow(GET=READERS)
def reports(request: Request) -> HttpResponse:
    statuses = report_statuses(request.actor, timezone.now())
    return render(request, "incidents/status/reports.html", {"reports": statuses})


@allow(GET=EDITORS, POST=EDITORS)
@transaction.atomic
def edit_report(request: Request, report_id: int | None = None) -> HttpResponse:
    report = _report(request, report_id) if report_id else None
    initial: dict[str, object] = {"datasets": request.GET.get("dataset", "")}
    if report:
        sources = Asset.objects.filter(out__downstream=report.asset, out__is_current=True)
        target = report.target_percent
        initial = {
            "name": report.asset.name,
            "datasets": "\n".join(map(reference_to, sources.order_by("leaf").distinct())),
            "target": f"{target.normalize():f}%" if target else "",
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
    name, datasets, target = (form.cleaned_data[key] for key in ("name", "datasets", "target"))
    if report:
        rename_audience(report.asset, name)
    define_report(name, datasets, target, request.actor, by_yaml=False)
    messages.success(request, f"{name} is on the status page.")
    return redirect("reports")


@allow(POST=EDITORS)
def release_report(request: Request, report_id: int) -> HttpResponse:
    report = _report(request, report_id)
    report.is_set_by_yaml = False
    report.save()
    audit(request.actor, "report.released", report.asset.name)
    return redirect("report-edit", report_id)


@allow(POST=EDITORS)
@transaction.atomic
def delete_report(request: Request, report_id: int) -> HttpResponse:
    asset = _report(request, report_id).asset
    audit(request.actor, "report.deleted", asset.name)
    asset.delete()
    messages.success(request, f"{asset.name} is no longer on the status page.")
    return redirect("reports")


def _report(request: Request, report_id: int) -> Report:
    visible = Asset.objects.visible_to(request.actor)
    return get_object_or_404(Report.objects.filter(asset__in=visible), asset_id=report_id)
