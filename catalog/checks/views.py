from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow, refuse
from accounts.audit import audit
from accounts.roles import ADMINS, EDITORS, READERS
from catalog import charts
from catalog.assets.lookup import get_dataset
from catalog.assets.restricting import may_see_dataset, require
from catalog.checks import defining
from catalog.checks.forms import KINDS, NO_SOURCE, CheckForm, initial_of
from catalog.checks.panels import suggestions_for
from catalog.checks.planning import PlanForm
from catalog.checks.terms import terms_of
from catalog.models import Asset, CheckResult, CheckRule, ScanPlan, SourceTable
from catalog.warehouses.connecting import place_of
from catalog.warehouses.scheduling import request_scan

RESULTS_SHOWN = 100
ROWS_SHOWN = 15
SET_BY_YAML = "YAML defines this check. Change it there."


def _rule(request: Request, rule_id: int) -> CheckRule:
    rules = CheckRule.objects.visible_to(request.actor).filter(retired_at=None)
    rule = get_object_or_404(rules.select_related("name__asset"), id=rule_id)
    require(may_see_dataset(request.actor, rule.name.asset))
    return rule


def _to_tab(dataset: Asset, tab: str) -> HttpResponse:
    return redirect(f"{dataset.get_absolute_url()}?tab={tab}")


def _run_soon(dataset: Asset) -> None:
    if place := place_of(dataset):
        request_scan(place[1], "", timezone.now())


@allow(GET=READERS)
def check_page(request: Request, rule_id: int) -> HttpResponse:
    rule = _rule(request, rule_id)
    stored = CheckResult.objects.filter(check_key=rule.check_key).order_by("-checked_at")
    results = list(stored[:RESULTS_SHOWN])
    counted = [each for each in results[::-1] if each.failure_count is not None]
    failed = [each for each in counted if each.result == "fail"]
    times, counts = [each.checked_at for each in counted], [each.failure_count for each in counted]
    figure = charts.figure(
        charts.line("Failures", times, counts) | {"mode": "lines+markers"},
        charts.flagged("Failed", [r.checked_at for r in failed], [r.failure_count for r in failed]),
        showlegend=False,
    )
    context = {
        "rule": rule,
        "now": timezone.now(),
        "terms": terms_of(rule),
        "other": initial_of(rule).get("other"),
        "dataset": rule.name.asset,
        "latest": results[0] if results and results[0].checked_at >= rule.defined_at else None,
        "results": results[:ROWS_SHOWN],
        "figure": figure if len(counted) > 1 else None,
        "is_editable": rule.kind in KINDS and not rule.is_set_by_yaml,
    }
    return render(request, "catalog/checks/check.html", context)


@allow(GET=EDITORS, POST=EDITORS)
def add_check(request: Request, dataset_id: int) -> HttpResponse:
    dataset = get_dataset(request.actor, dataset_id)
    require(may_see_dataset(request.actor, dataset))
    kind = asked if (asked := request.GET.get("kind", "")) in KINDS else next(iter(KINDS))
    return _check_form(request, dataset, kind, None)


@allow(GET=EDITORS, POST=EDITORS)
def edit_check(request: Request, rule_id: int) -> HttpResponse:
    rule = _rule(request, rule_id)
    if rule.kind not in KINDS:
        raise Http404
    if rule.is_set_by_yaml:
        return refuse(request, 409, SET_BY_YAML)
    return _check_form(request, rule.name.asset, rule.kind, rule)


def _check_form(request: Request, dataset: Asset, kind: str, old: CheckRule | None) -> HttpResponse:
    initial = initial_of(old) if old else {}
    form = CheckForm(request.POST or None, kind, dataset, request.actor, initial=initial)
    form.offer_columns()
    if form.is_valid():
        rule = form.rule()
        same = CheckRule.objects.filter(check_key=rule.check_key, retired_at=None).first()
        if same and same != old:
            form.add_error(None, "The dataset has this check already. Give this one a name.")
        else:
            with transaction.atomic():
                defining.retire_rules([old] if old and not same else [], request.actor)
                defining.save_rule(rule, request.actor)
                _run_soon(dataset)
            later = "in a moment" if rule.is_approved else "once an admin approves it"
            messages.success(request, f"Saved. It will run {later}.")
            return redirect(rule)
    kinds = {each: words for each, (words, _) in KINDS.items()}
    context = {"dataset": dataset, "form": form, "kind": kind, "kinds": kinds, "old": old}
    return render(request, "catalog/checks/form.html", context)


@allow(POST=EDITORS)
def accept_suggestion(request: Request, dataset_id: int) -> HttpResponse:
    dataset = get_dataset(request.actor, dataset_id)
    require(may_see_dataset(request.actor, dataset))
    existing = CheckRule.objects.filter(name__asset=dataset, retired_at=None)
    for suggestion in suggestions_for(dataset, list(existing)):
        if suggestion.key == request.POST.get("suggestion"):
            form = CheckForm(suggestion.form_data, suggestion.kind, dataset, request.actor)
            if form.is_valid():
                defining.save_rule(form.rule(), request.actor)
                _run_soon(dataset)
                messages.success(request, f"Added: {suggestion.words}.")
    return _to_tab(dataset, "checks")


@allow(POST=ADMINS)
def approve_check(request: Request, rule_id: int) -> HttpResponse:
    rule = _rule(request, rule_id)
    if request.POST.get("version") != rule.defined_at.isoformat():
        return refuse(request, 409, "The check has changed since you read it. Read it again.")
    defining.approve_rule(rule, request.actor)
    _run_soon(rule.name.asset)
    messages.success(request, "Approved. It will run in a moment.")
    return redirect(rule)


@allow(POST=EDITORS)
def remove_check(request: Request, rule_id: int) -> HttpResponse:
    rule = _rule(request, rule_id)
    if rule.is_set_by_yaml:
        return refuse(request, 409, SET_BY_YAML)
    defining.retire_rules([rule], request.actor)
    messages.success(request, "Removed.")
    return _to_tab(rule.name.asset, "checks")


@allow(POST=EDITORS)
def release_check(request: Request, rule_id: int) -> HttpResponse:
    rule = _rule(request, rule_id)
    CheckRule.objects.filter(id=rule.id).update(is_set_by_yaml=False)
    audit(request.actor, "check.released", rule.name.asset.address, check=rule.title)
    return redirect(rule)


@allow(POST=EDITORS)
def run_now(request: Request, dataset_id: int) -> HttpResponse:
    """This dataset's checks, or its profile."""
    dataset, tab = get_dataset(request.actor, dataset_id), request.POST.get("tab")
    if not (place := place_of(dataset)):
        return refuse(request, 409, NO_SOURCE)
    if tab == "profile":
        require(may_see_dataset(request.actor, dataset))
        forbidding = ScanPlan.objects.filter(profile=False, set_by_yaml__contains=["profile"])
        if forbidding.filter(name=place[0]).exists():
            return refuse(request, 409, "YAML says never to profile it. Change that there.")
        ScanPlan.objects.update_or_create(name=place[0], defaults={"profile": True})
        SourceTable.objects.filter(name=place[0]).update(profiled_at=None)
    else:
        CheckRule.objects.filter(name__asset=dataset).update(due_at=timezone.now())
    audit(request.actor, "dataset.scanned", dataset.address)
    _run_soon(dataset)
    messages.success(request, "Asked for. This page will show it in a moment.")
    return _to_tab(dataset, tab if tab in ("profile", "drift") else "checks")


@allow(GET=EDITORS, POST=EDITORS)
def edit_plan(request: Request, dataset_id: int) -> HttpResponse:
    dataset = get_dataset(request.actor, dataset_id)
    if not (place := place_of(dataset)):
        return refuse(request, 409, NO_SOURCE)
    require(may_see_dataset(request.actor, dataset))
    if "release" in request.POST:
        ScanPlan.objects.filter(name=place[0]).update(set_by_yaml=[])
        audit(request.actor, "dataset.scan_planned", dataset.address, set_by_yaml="")
        return redirect("scan-plan", dataset.id)
    form = PlanForm(request.POST or None, place[0])
    form.offer_columns(dataset)
    if not form.is_valid():
        return render(request, "catalog/checks/plan.html", {"dataset": dataset, "form": form})
    form.save(request.actor, form.plan.set_by_yaml)
    _run_soon(dataset)
    messages.success(request, "Saved.")
    return _to_tab(dataset, "drift")
