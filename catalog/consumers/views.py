from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.access import Request, allow, refuse
from accounts.roles import EDITORS, READERS
from catalog.assets.lookup import get_dataset
from catalog.assets.names import NoSuchDataset, find_dataset
from catalog.assets.owning import speaks_for
from catalog.consumers.panels import promise_panel
from catalog.consumers.registering import RegistrationForm, approve, retire
from catalog.models import Asset, Registration
from catalog.paging import paginate


@allow(GET=READERS)
def consumer_list(request: Request) -> HttpResponse:
    context: dict[str, object] = {}
    if reference := request.GET.get("dataset", "").strip():
        try:
            dataset = find_dataset(Asset.objects.visible_to(request.actor).datasets(), reference)
            return redirect("consumer-new", dataset.id)
        except NoSuchDataset as error:
            context["error"] = error
    registrations = Registration.objects.visible_to(request.actor)
    ordered = registrations.select_related("consumer", "dataset").order_by("consumer__leaf", "id")
    context["page"] = paginate(request, ordered)
    return render(request, "catalog/consumers/list.html", context)


@allow(GET=EDITORS, POST=EDITORS)
def register(request: Request, dataset_id: int) -> HttpResponse:
    dataset, initial = get_dataset(request.actor, dataset_id), {"name": request.GET.get("name", "")}
    form = RegistrationForm(request.POST or None, dataset, initial=initial)
    taken = form.dataset.registrations.filter(
        consumer__leaf=form.data.get("name", "").strip().casefold()
    )
    if form.is_valid() and taken.exists():
        form.add_error("name", "It is already registered here. Edit it on the Consumers tab.")
    return _edit(request, form, None)


@allow(GET=EDITORS, POST=EDITORS)
def edit_registration(request: Request, registration_id: int) -> HttpResponse:
    stored = get_object_or_404(Registration.objects.visible_to(request.actor), id=registration_id)
    initial = {
        "name": stored.consumer.name,
        "contact": stored.contact,
        "use_case": stored.use_case,
        "columns": stored.fields,
        "freshness": stored.max_age,
        "min_rows": stored.min_rows,
        "version": stored.expected_version,
    }
    form = RegistrationForm(request.POST or None, stored.dataset, initial=initial)
    form.fields["name"].disabled = True
    return _edit(request, form, stored)


@allow(POST=EDITORS)
def retire_registration(request: Request, registration_id: int) -> HttpResponse:
    stored = get_object_or_404(Registration.objects.visible_to(request.actor), id=registration_id)
    retire(stored, request.actor)
    messages.success(request, f"{stored.consumer.name} no longer reads this dataset.")
    return redirect(f"{stored.dataset.get_absolute_url()}?tab=consumers")


@allow(POST=EDITORS)
def approve_registration(request: Request, registration_id: int) -> HttpResponse:
    stored = get_object_or_404(Registration.objects.visible_to(request.actor), id=registration_id)
    if not speaks_for(request.actor, stored.dataset):
        return refuse(request, 403, "Only its owner or an admin may approve a consumer.")
    approve(stored, request.actor)
    messages.success(request, f"{stored.consumer.name} is registered as a consumer.")
    return redirect(f"{stored.dataset.get_absolute_url()}?tab=consumers")


def _edit(request: Request, form: RegistrationForm, stored: Registration | None) -> HttpResponse:
    if not form.is_valid():
        context = {"form": form, "dataset": form.dataset, "registration": stored}
        return render(request, "catalog/consumers/form.html", context | promise_panel(form.dataset))
    form.save(request.actor)
    name = form.cleaned_data["name"]
    if form.dataset.registrations.filter(consumer__leaf=name.casefold(), approved_at=None).exists():
        messages.success(request, f"Its owner is asked to approve {name} as a consumer.")
    else:
        messages.success(request, f"{name} is registered as a consumer.")
    return redirect(f"{form.dataset.get_absolute_url()}?tab=consumers")
