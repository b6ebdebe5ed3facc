"""Admins connect Airflow."""

from contextlib import suppress
from typing import Any

from django import forms

from accounts.encryption import WrongKey, seal, unseal
from catalog.dashboards.tools.connecting import plain_address
from catalog.defining import DefinitionForm
from catalog.fields import SecretField
from incidents.models import Airflow


class AirflowForm(DefinitionForm):
    noun = "Airflow"
    password = SecretField(max_length=5_000, label="Password or token")

    class Meta:
        model = Airflow
        fields = ["name", "url", "namespace", "username"]
        labels = {"url": "Address"}
        help_texts = {
            "url": "Of its API server, such as https://airflow.example.com",
            "namespace": "Its AIRFLOW__OPENLINEAGE__NAMESPACE. Only jobs in it are sent there.",
            "username": "Leave it empty to use a token.",
        }

    def clean_url(self) -> str:
        return plain_address(self.cleaned_data["url"].rstrip("/").removesuffix("/api/v2"))

    def clean_password(self) -> str:
        password: str = self.cleaned_data["password"]
        # A saved secret is never sent to another address.
        if not password and self.cleaned_data.get("url") != self.instance.url:
            raise forms.ValidationError("Give the password or the token for this address.")
        return password

    def has_changed(self) -> bool:
        with suppress(WrongKey):
            if self.cleaned_data["password"] in ("", unseal(self.instance.sealed_secret)):
                return bool(set(self.changed_data) - {"password"})
        return True

    def save(self, commit: bool = True) -> Any:
        if password := self.cleaned_data["password"]:
            self.instance.sealed_secret = seal(password)
        self.instance.error, self.instance.error_at = "", None
        return super().save(commit)
