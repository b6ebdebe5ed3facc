from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.access import Request, allow
from accounts.roles import ADMINS
from catalog.identity.changing import AliasForm, MergeForm, RuleForm, change_rules
from catalog.identity.suggesting import likely_pairs
from catalog.models import NamespaceAlias, NamingRule


@allow(GET=ADMINS)
def naming_page(request: Request) -> HttpResponse:
    context = {
        "pairs": likely_pairs(request.actor),
        "aliases": NamespaceAlias.objects.order_by("alias"),
        "rules": NamingRule.objects.order_by("name"),
    }
    return render(request, "catalog/identity/naming.html", context)


@allow(GET=ADMINS, POST=ADMINS)
def add_rule(request: Request) -> HttpResponse:
    form = RuleForm(request.POST or None)
    if not form.is_valid():
        return render(request, "form.html", {"title": "Add a rule", "form": form, "back": "naming"})
    change_rules(form.save, "rule.defined", form.instance.name, request.actor)
    return redirect("naming")


@allow(GET=ADMINS, POST=ADMINS)
def add_alias(request: Request) -> HttpResponse:
    form = AliasForm(request.POST or None, initial=request.GET.dict())
    if not form.is_valid():
        context = {"title": "Add a namespace alias", "submit": "Merge their datasets for good"}
        return render(request, "form.html", context | {"form": form, "back": "naming"})
    change_rules(form.save, "alias.defined", form.instance.alias, request.actor)
    return redirect("naming")


@allow(GET=ADMINS, POST=ADMINS)
def merge(request: Request) -> HttpResponse:
    form = MergeForm(request.POST or None, initial=request.GET.dict(), actor=request.actor)
    if not form.is_valid():
        context = {"title": "Merge two datasets", "submit": "Merge them for good"}
        return render(request, "form.html", context | {"form": form, "back": "naming"})
    form.save()
    messages.success(request, "They are now one dataset, with both histories.")
    return redirect(form.datasets[0])


@allow(POST=ADMINS)
def remove_rule(request: Request, rule_id: int) -> HttpResponse:
    rule = get_object_or_404(NamingRule, id=rule_id)
    change_rules(rule.delete, "rule.removed", rule.name, request.actor)
    return redirect("naming")


@allow(POST=ADMINS)
def remove_alias(request: Request, alias_id: int) -> HttpResponse:
    alias = get_object_or_404(NamespaceAlias, id=alias_id)
    change_rules(alias.delete, "alias.removed", alias.alias, request.actor)
    return redirect("naming")
