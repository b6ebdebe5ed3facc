from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.access import Request, allow
from accounts.roles import EDITORS
from catalog.assets.curating import CurationForm, curation_of, save_curation
from catalog.assets.lookup import get_dataset


@allow(GET=EDITORS, POST=EDITORS)
def edit_dataset(request: Request, dataset_id: int) -> HttpResponse:
    dataset = get_dataset(request.actor, dataset_id)
    curation = curation_of(dataset)
    form = CurationForm(request.POST or None, instance=curation)
    for name in curation.set_by_yaml:
        form.fields[name].disabled = True
        form.fields[name].help_text = "Set by YAML."
    if not form.is_valid():
        return render(request, "catalog/assets/edit.html", {"dataset": dataset, "form": form})
    save_curation(curation, form.changed_data, request.actor)
    messages.success(request, "Saved.")
    return redirect(dataset)


@allow(POST=EDITORS)
def release_dataset(request: Request, dataset_id: int) -> HttpResponse:
    curation = curation_of(get_dataset(request.actor, dataset_id))
    curation.set_by_yaml = []
    save_curation(curation, ["set_by_yaml"], request.actor)
    return redirect("dataset-edit", curation.asset_id)
