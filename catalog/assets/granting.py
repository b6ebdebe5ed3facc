"""The page on which a restricted dataset's owner says who else may see its details."""

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.access import Request, allow, refuse
from accounts.audit import audit
from accounts.models import Team, User
from accounts.roles import EDITORS, READERS
from catalog.assets.lookup import get_dataset
from catalog.assets.owning import speaks_for


class GrantForm(forms.Form):
    person = forms.ModelChoiceField(
        User.objects.filter(is_active=True, role__in=READERS).order_by("username"),
        required=False,
        empty_label="Choose a person",
    )
    team = forms.ModelChoiceField(
        Team.objects.all(), required=False, label="Or team", empty_label="Choose a team"
    )

    def clean(self) -> None:
        super().clean()
        if not self.errors and len(list(filter(None, self.cleaned_data.values()))) != 1:
            raise forms.ValidationError("Choose one person or one team.")


@allow(GET=READERS, POST=EDITORS)
@transaction.atomic
def access_page(request: Request, dataset_id: int) -> HttpResponse:
    actor, dataset = request.actor, get_dataset(request.actor, dataset_id)
    may_grant, form = speaks_for(actor, dataset), GrantForm(request.POST or None)
    if request.method == "POST" and not may_grant:
        return refuse(request, 403, "Only its owner or an admin can change who has access.")
    if (revoked := request.POST.get("revoke", "")).isdecimal():
        grant = get_object_or_404(dataset.grants, id=revoked[:18])
        audit(actor, "access.revoked", dataset.address, holder=grant.holder)
        grant.delete()
    elif form.is_valid():
        grant, _ = dataset.grants.get_or_create(
            defaults={"made_by": actor.name}, **form.cleaned_data
        )
        audit(actor, "access.granted", dataset.address, holder=grant.holder)
    else:
        grants = dataset.grants.select_related("person", "team").order_by("id")
        context = {"dataset": dataset, "grants": grants, "form": form, "may_grant": may_grant}
        return render(request, "catalog/assets/access.html", context)
    return redirect(request.path)
