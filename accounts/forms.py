from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest

from accounts.actors import NOBODY
from accounts.audit import audit
from accounts.limiting import (
    GUESSES_AT_A_PERSON,
    GUESSES_AT_A_PERSON_FROM_ONE_PLACE,
    GUESSES_FROM_ONE_PLACE,
    TooManyAttempts,
    address_of,
    count_attempt,
)
from accounts.models import Team, User
from accounts.roles import Role, as_choices


class PersonForm(forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ["username", "email", "role", "teams", "is_active"]
        labels = {"is_active": "May sign in"}
        help_texts = {
            "username": "",
            "is_active": "",
            "role": "Stakeholders see status pages only. Viewers read. Editors also define and "
            "register. Admins also manage access.",
        }
        widgets = {"teams": forms.CheckboxSelectMultiple}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            del self.fields["is_active"]
        if not Team.objects.exists():
            del self.fields["teams"]
        if self.instance.sso_subject:
            self.fields["role"].help_text = "Single sign-on sets this again at each sign-in."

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


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100)
    role = forms.ChoiceField(
        choices=as_choices(Role),
        help_text="Ingest may only send events and wait for them: give it to pipelines.",
    )
    days = forms.IntegerField(
        label="Days until it expires",
        required=False,
        min_value=1,
        max_value=3_650,
        help_text="Leave empty for never.",
    )
    namespaces = forms.CharField(
        label="Only these namespaces",
        required=False,
        max_length=5_000,
        widget=forms.Textarea({"rows": 2}),
        help_text="For ingest tokens: those of its jobs and datasets, one a line. * is any text.",
    )

    def clean_namespaces(self) -> list[str]:
        lines = (line.strip() for line in self.cleaned_data["namespaces"].splitlines())
        namespaces = list(filter(None, lines))
        if namespaces and self.cleaned_data.get("role") != Role.INGEST:
            raise forms.ValidationError("Only an ingest token can be limited to namespaces.")
        return namespaces


class SignInForm(AuthenticationForm):
    request: HttpRequest

    def clean(self) -> dict[str, Any]:
        if not (name := self.cleaned_data.get("username")):
            return self.cleaned_data
        address = address_of(self.request)
        try:
            tries = count_attempt(
                (GUESSES_AT_A_PERSON_FROM_ONE_PLACE, name.casefold(), address),
                (GUESSES_AT_A_PERSON, name.casefold()),
                (GUESSES_FROM_ONE_PLACE, address),
            )
        except TooManyAttempts as error:
            raise forms.ValidationError(str(error), code="too_many") from None
        try:
            cleaned = super().clean()
        except forms.ValidationError:
            # An unknown name may be a password, typed in the wrong box.
            known = name if User.objects.filter(username=name).exists() else "an unknown name"
            audit(NOBODY, "sign-in.failed", known, address=address)
            raise
        if self.get_user():
            tries.delete()
        return cleaned
