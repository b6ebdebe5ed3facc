from django import forms
from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.audit import audit
from accounts.roles import EDITORS, READERS
from catalog.assets.lookup import get_dataset
from catalog.contracts.applying import apply_contract, withdraw
from catalog.contracts.checking import check_contract
from catalog.contracts.drafting import draft_of
from catalog.models import Contract
from catalog.paging import paginate
from catalog.parsing.odcs import MAX_BYTES, BadContract, read_contract

VERSIONS_SHOWN, OBJECTS_SHOWN = 50, 10


class ContractForm(forms.Form):
    text = forms.CharField(
        label="Open Data Contract Standard v3, as YAML",
        max_length=MAX_BYTES,
        strip=False,
        widget=forms.Textarea({"rows": 26, "class": "name", "spellcheck": "false"}),
    )


@allow(GET=READERS)
def contract_list(request: Request) -> HttpResponse:
    contracts = Contract.objects.visible_to(request.actor).annotate(
        object_count=Count("promises"), unbound_count=Count("promises", Q(promises__dataset=None))
    )
    page = paginate(request, contracts.order_by("name", "id"))
    return render(request, "catalog/contracts/list.html", {"page": page})


@allow(GET=READERS)
def contract_page(request: Request, contract_id: int) -> HttpResponse:
    contract = _contract(request, contract_id)
    promises = contract.promises.select_related("dataset").order_by("id")
    context = {
        "contract": contract,
        "page": paginate(request, promises, size=OBJECTS_SHOWN),
        "versions": contract.versions.defer("text", "fields").order_by("-id")[:VERSIONS_SHOWN],
    }
    return render(request, "catalog/contracts/contract.html", context)


@allow(GET=READERS)
def download(request: Request, contract_id: int, version_id: int | None = None) -> HttpResponse:
    versions = _contract(request, contract_id).versions.all()
    version = get_object_or_404(versions, id=version_id) if version_id else versions.latest("id")
    headers = {"Content-Disposition": f'attachment; filename="contract-{contract_id}.odcs.yaml"'}
    return HttpResponse(version.text, "application/yaml; charset=utf-8", headers=headers)


@allow(GET=EDITORS, POST=EDITORS)
def edit_contract(request: Request, contract_id: int | None = None) -> HttpResponse:
    """What it would change is shown first, unless that is nothing to anyone."""
    text, dataset_id = "", request.GET.get("dataset", "")
    if contract_id:
        text = _contract(request, contract_id).versions.latest("id").text
    elif dataset_id.isdecimal():
        text = draft_of(get_dataset(request.actor, int(dataset_id[:18])))
    form, report = ContractForm(request.POST or None, initial={"text": text}), None
    if form.is_valid():
        try:
            report, _ = check_contract(read_contract("The contract", form.cleaned_data["text"]))
            is_harmless = all(c.kind == "added" and not c.is_blocking for c in report.changes)
            if "confirmed" in request.POST or (is_harmless and not (contract_id and report.notes)):
                return redirect(
                    apply_contract("The contract", form.cleaned_data["text"], request.actor)[0]
                )
        except BadContract as error:
            form.add_error("text", forms.ValidationError(str(error).splitlines()[:50]))
    return render(request, "catalog/contracts/form.html", {"form": form, "report": report})


@allow(POST=EDITORS)
@transaction.atomic
def delete_contract(request: Request, contract_id: int) -> HttpResponse:
    contract = _contract(request, contract_id)
    for promise in contract.promises.all():
        withdraw(promise, request.actor, timezone.now())
    audit(request.actor, "contract.deleted", contract.name)
    contract.delete()
    return redirect("contracts")


def _contract(request: Request, contract_id: int) -> Contract:
    return get_object_or_404(Contract.objects.visible_to(request.actor), id=contract_id)
