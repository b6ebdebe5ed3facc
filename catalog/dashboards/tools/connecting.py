"""Admins connect Metabase and Superset."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.audit import audit
from accounts.encryption import WrongKey, seal, unseal
from accounts.roles import ADMINS
from catalog.dashboards.defining import MappingField
from catalog.fields import SecretField
from catalog.models import DashboardTool

STORED = ("name", "product", "url", "username", "databases")


def plain_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and not set(url) & set("@?# \t\n")
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https"):
        raise forms.ValidationError("Give an http or https address, without a password.")
    return url


class ToolForm(forms.Form):
    name = forms.CharField(max_length=100)
    product = forms.ChoiceField(choices=DashboardTool.Product.choices)
    url = forms.CharField(
        max_length=500, label="Address", help_text="Such as https://bi.example.com"
    )
    username = forms.CharField(
        max_length=200, required=False, help_text="Leave it empty for a Metabase API key."
    )
    secret = SecretField(max_length=1_000, label="API key or password")
    databases = MappingField(
        required=False,
        help_text="Each database's name there, a colon, and its namespace and database here: "
        "Warehouse: postgres://db.example.com:5432/shop. Superset needs this.",
    )

    def __init__(self, data: Any, tool: DashboardTool | None) -> None:
        super().__init__(data, initial={key: getattr(tool, key) for key in STORED} if tool else {})
        self.tool = tool or DashboardTool()

    def clean_name(self) -> Any:
        if (
            DashboardTool.objects.filter(name=self.cleaned_data["name"])
            .exclude(id=self.tool.id)
            .exists()
        ):
            raise forms.ValidationError("There is already one of this name.")
        return self.cleaned_data["name"]

    def clean_url(self) -> Any:
        return plain_address(self.cleaned_data["url"].rstrip("/"))

    def clean_databases(self) -> Any:
        if any("@" in place for place in self.cleaned_data["databases"].values()):
            raise forms.ValidationError("Give each address without a user or a password.")
        return self.cleaned_data["databases"]

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        # A saved secret is never sent to another address.
        if not given.get("secret") and given.get("url", self.tool.url) != self.tool.url:
            self.add_error("secret", "Give the API key or the password for this address.")
        if given.get("product") == DashboardTool.Product.SUPERSET and not given.get("username"):
            self.add_error("username", "Superset needs a user name.")

    def save(self, actor: Actor, by_yaml: bool = False) -> bool:
        """Returns whether anything changed."""
        tool, secret = self.tool, self.cleaned_data["secret"]
        values = {key: self.cleaned_data[key] for key in STORED} | {"is_set_by_yaml": by_yaml}
        if secret and secret != _secret_of(tool):
            values["sealed_secret"] = seal(secret)
        if all(getattr(tool, key) == value for key, value in values.items()):
            return False
        vars(tool).update(values, due_at=timezone.now())
        tool.save()
        audit(actor, "dashboard_tool.defined", tool.name, url=tool.url)
        return True


def _secret_of(tool: DashboardTool) -> str:
    try:
        return unseal(tool.sealed_secret)
    except WrongKey:
        return ""


@allow(GET=ADMINS)
def tool_list(request: Request) -> HttpResponse:
    tools = DashboardTool.objects.order_by("name")
    return render(request, "catalog/dashboards/tools.html", {"tools": tools})


@allow(GET=ADMINS, POST=ADMINS)
def edit_tool(request: Request, tool_id: int | None = None) -> HttpResponse:
    tool = get_object_or_404(DashboardTool, id=tool_id, is_set_by_yaml=False) if tool_id else None
    form = ToolForm(request.POST or None, tool)
    if not form.is_valid():
        title = f"Edit {tool.name}" if tool else "Connect Metabase or Superset"
        return render(
            request, "form.html", {"form": form, "title": title, "back": "dashboard-tools"}
        )
    form.save(request.actor)
    messages.success(request, "Saved. Its dashboards are being read.")
    return redirect("dashboard-tools")


@allow(POST=ADMINS)
def act_on_tool(request: Request, tool_id: int, action: str) -> HttpResponse:
    tool = get_object_or_404(DashboardTool, id=tool_id)
    stored = DashboardTool.objects.filter(id=tool.id)
    if action == "removed":
        stored.delete()
    elif action == "released":
        stored.update(is_set_by_yaml=False)
    else:
        stored.update(due_at=timezone.now())
        messages.success(request, f"{tool.name} is being read.")
    audit(request.actor, f"dashboard_tool.{action}", tool.name)
    return redirect("dashboard-tools")
