"""The page that adds, edits, releases or deletes anything that YAML can also define."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.access import Request
from accounts.actors import Actor
from accounts.audit import audit


class DefinitionForm(forms.ModelForm[Any]):
    """Of a model with a `name` and `is_set_by_yaml`."""

    noun: str

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.actor = actor

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        others = type(self.instance).objects.exclude(pk=self.instance.pk)
        if others.filter(name__iexact=name).exists():
            raise forms.ValidationError(f"Another {self.noun} has this name.")
        return name

    def define(self) -> None:
        self.save()
        self.record("defined")

    def remove(self) -> None:
        self.record("deleted")
        self.instance.delete()

    def record(self, verb: str) -> None:
        audit(self.actor, f"{self.noun.lower().replace(' ', '_')}.{verb}", self.instance.name)


@transaction.atomic
def edit_definition(
    request: Request, form_class: type[DefinitionForm], instance: Any, back: str, **initial: object
) -> HttpResponse:
    is_locked, is_stored = instance.is_set_by_yaml, instance.pk is not None
    data = None if is_locked else request.POST or None
    form = form_class(data, instance=instance, actor=request.actor, initial=initial)
    if is_stored and "delete" in request.POST:
        form.remove()
        return redirect(back)
    if is_locked and "release" in request.POST:
        type(instance).objects.filter(pk=instance.pk).update(is_set_by_yaml=False)
        form.record("released")
        return redirect(request.path)
    if form.is_valid():
        form.define()
        return redirect(back)
    for field in form.fields.values():
        field.disabled = is_locked
    context = {"form": form, "is_locked": is_locked, "is_stored": is_stored, "back": back}
    return render(request, "catalog/definition.html", context)
