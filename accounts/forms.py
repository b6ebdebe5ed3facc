from typing import Any

from django import forms

from accounts.models import Team, Token, User
from accounts.roles import Role


class PersonForm(forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ["username", "email", "role", "teams", "is_active"]
        labels = {"is_active": "May sign in"}
        help_texts = {
            "username": "",
            "is_active": "",
            "role": "Viewers read. Editors also define and register. Admins also manage access.",
        }
        widgets = {"teams": forms.CheckboxSelectMultiple}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            del self.fields["is_active"]
        if not Team.objects.exists():
            del self.fields["teams"]

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        stays_admin = given.get("role") == Role.ADMIN and given.get("is_active")
        others = User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk=self.instance.pk)
        if self.instance.role == Role.ADMIN and not (stays_admin or others.exists()):
            raise forms.ValidationError("This is the only admin. Make another one first.")


class TeamForm(forms.ModelForm[Team]):
    class Meta:
        model = Team
        fields = ["name", "contact"]


class TokenForm(forms.ModelForm[Token]):
    class Meta:
        model = Token
        fields = ["name", "role"]
        help_texts = {
            "role": "Ingest may only send events and wait for them: give it to pipelines."
        }
