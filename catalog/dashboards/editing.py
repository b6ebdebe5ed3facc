"""The browser's forms for metrics, dashboards, ML models and APIs."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.forms.models import model_to_dict
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from accounts.access import Request, allow
from accounts.audit import audit
from accounts.roles import EDITORS
from catalog.assets.curating import curation_of, save_curation
from catalog.assets.lookup import get_dataset
from catalog.assets.names import reference_to
from catalog.assets.refreshing import details_of
from catalog.assets.restricting import may_see_sql_of, require
from catalog.dashboards.defining import AssetForm, retire
from catalog.dashboards.metrics import SQL_FIELDS, MetricForm
from catalog.dashboards.readers import ApiForm, DashboardForm, ModelForm
from catalog.models import Asset, Curation, Metric, Reader
from catalog.parsing.facts import value_of

FORMS: dict[str, type[AssetForm]] = {
    form.kind.value: form for form in (MetricForm, DashboardForm, ModelForm, ApiForm)
}


class OverridingForm(forms.ModelForm[Curation]):
    """For what a tool reports: people may say more of it, but not change what it reads."""

    class Meta:
        model = Curation
        fields = ["description", "owner", "is_certified"]
        labels = {"description": "What it means", "is_certified": "Certified"}
        widgets = {
            "description": forms.Textarea(attrs={"rows": 3}),
            "is_certified": forms.Select(
                choices=[(None, "As its tool says"), (True, "Yes"), (False, "No")]
            ),
        }
        help_texts = dict.fromkeys(fields[:2], "Left empty, what its tool reports is shown.")


def definition_of(asset: Asset) -> Metric | Reader | None:
    return getattr(asset, "metric", None) or getattr(asset, "reader", None)


@allow(GET=EDITORS, POST=EDITORS)
def new_asset(request: Request, kind: str) -> HttpResponse:
    form = FORMS[kind](request.POST or None, request.actor, initial=request.GET.dict())
    if form.is_valid() and form.is_taken():
        form.add_error("name", "There is already one of this name.")
    return _edit(request, form, {"noun": form.kind.label if kind in ("api", "ml_model") else kind})


@allow(GET=EDITORS, POST=EDITORS)
def edit_asset(request: Request, asset_id: int) -> HttpResponse:
    asset = get_dataset(request.actor, asset_id)
    if not (defined := definition_of(asset)):
        return _override(request, asset)
    require(may_see_sql_of(request.actor, asset))
    form = FORMS[asset.kind](request.POST or None, request.actor, initial=_initial(asset, defined))
    for name, field in form.fields.items():
        field.disabled = defined.is_set_by_yaml or name == "name"
    if defined.is_set_by_yaml and request.POST:
        return redirect("asset-edit", asset.id)
    return _edit(request, form, {"asset": asset, "defined": defined})


@allow(POST=EDITORS)
def release_asset(request: Request, asset_id: int) -> HttpResponse:
    asset, defined = _defined(request, asset_id)
    defined.is_set_by_yaml = False
    defined.save(update_fields=["is_set_by_yaml"])
    audit(request.actor, f"{asset.kind}.released", asset.name)
    return redirect("asset-edit", asset.id)


@allow(POST=EDITORS)
@transaction.atomic
def retire_asset(request: Request, asset_id: int) -> HttpResponse:
    asset, _ = _defined(request, asset_id)
    retire(asset, request.actor)
    messages.success(request, f"{asset.name} is retired. Its history is kept.")
    return redirect(asset)


def _defined(request: Request, asset_id: int) -> tuple[Asset, Metric | Reader]:
    asset = get_dataset(request.actor, asset_id)
    if not (defined := definition_of(asset)):
        raise Http404
    return asset, defined


def _initial(asset: Asset, defined: Metric | Reader) -> dict[str, Any]:
    initial = {
        "name": asset.name,
        "description": asset.description,
        "owner": asset.owner,
        "certified": asset.is_certified,
    }
    if isinstance(defined, Metric):
        dataset = {"dataset": reference_to(defined.dataset)}
        return initial | model_to_dict(defined, SQL_FIELDS) | dataset
    details = details_of([name.details for name in asset.names.all()])
    return {**initial, **defined.written, "url": value_of(details.url)}


def _edit(request: Request, form: AssetForm, context: dict[str, object]) -> HttpResponse:
    if not form.is_valid():
        return render(request, "catalog/dashboards/form.html", {"form": form, **context})
    form.save()
    messages.success(request, "Saved.")
    return redirect(form.asset)


def _override(request: Request, asset: Asset) -> HttpResponse:
    curation = curation_of(asset)
    form = OverridingForm(request.POST or None, instance=curation)
    for name in form.fields.keys() & curation.set_by_yaml:
        form.fields[name].disabled = True
    if not form.is_valid():
        return render(request, "catalog/dashboards/form.html", {"form": form, "asset": asset})
    save_curation(curation, form.changed_data, request.actor)
    messages.success(request, "Saved.")
    return redirect(asset)
