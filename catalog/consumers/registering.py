from datetime import timedelta
from typing import Any

import msgspec
from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog.assets.audiences import MAX_NAME_LENGTH, audience_named
from catalog.assets.owning import speaks_for
from catalog.contracts.applying import apply_contract
from catalog.contracts.checking import fields_of
from catalog.contracts.drafting import draft_of, promised_age
from catalog.fields import DurationField
from catalog.ingest.rejudging import judge_assets_again
from catalog.lineage.writing import define_sources
from catalog.models import Asset, Kind, Promise, Registration
from catalog.models.assets import Sensitivity
from catalog.wording import counted, duration_in_words

NEEDS_APPROVAL = (Sensitivity.CONFIDENTIAL, Sensitivity.RESTRICTED)
CADENCES = {"hourly": "1h", "daily": "1d", "weekly": "7d", "monthly": "31d"}


class CadenceField(DurationField):
    def to_python(self, value: Any) -> Any:
        return super().to_python(CADENCES.get(str(value).strip().lower(), value))


class RegistrationForm(forms.Form):
    name = forms.CharField(
        max_length=MAX_NAME_LENGTH, label="Consumer", help_text="The team or system that reads it."
    )
    contact = forms.CharField(max_length=200, help_text="An email address, or a channel's name.")
    use_case = forms.CharField(
        max_length=2_000,
        required=False,
        label="What it is used for",
        widget=forms.Textarea(attrs={"rows": 2}),
    )
    columns = forms.MultipleChoiceField(
        required=False,
        label="Columns needed",
        help_text="Tick none if it needs them all.",
        widget=forms.CheckboxSelectMultiple,
        error_messages={"invalid_choice": "The dataset has no column %(value)s."},
    )
    freshness = CadenceField(
        required=False, label="Freshness needed", help_text="Such as daily, hourly or 4h."
    )
    min_rows = forms.IntegerField(
        required=False, min_value=1, max_value=10**15, label="Rows needed, at least"
    )
    version = forms.ChoiceField(
        required=False,
        label="Schema version expected",
        error_messages={"invalid_choice": "Its contract has no version %(value)s."},
    )

    def __init__(self, data: Any, dataset: Asset, **arguments: Any) -> None:
        super().__init__(data, **arguments)
        self.dataset, self.promise = dataset, Promise.objects.filter(dataset=dataset).first()
        fields: dict[str, Any] = self.fields
        known = self.promise.fields if self.promise else []
        # One that has left the schema stays ticked, so that editing the rest does not lose it.
        names = [
            *(each.name for each in dataset.columns),
            *(each.name for each in known),
            *self.initial.get("columns", ()),
        ]
        spellings = {name.casefold(): name for name in reversed(names)}
        fields["columns"].choices = [
            (spellings[key],) * 2 for key in dict.fromkeys(map(str.casefold, names))
        ]
        if not names:
            fields["columns"].help_text = "No columns have been reported for this dataset yet."
        versions = (
            self.promise.contract.versions.order_by("-id").values_list("version", flat=True)
            if self.promise
            else []
        )
        fields["version"].choices = [
            ("", "Whichever is the latest"),
            *((v, v) for v in dict.fromkeys(versions)),
        ]

    @transaction.atomic
    def save(self, actor: Actor) -> bool:
        """Register, or update this consumer's registration. Returns whether anything changed."""
        given, dataset, now = self.cleaned_data, self.dataset, timezone.now()
        consumer = audience_named(Kind.CONSUMER, given["name"])
        values = {
            "contact": given["contact"],
            "use_case": given["use_case"],
            "fields": given["columns"],
            "max_age": given["freshness"] or None,
            "min_rows": given["min_rows"],
            "expected_version": given["version"],
        }
        stored = Registration.objects.filter(consumer=consumer, dataset=dataset).first()
        if stored and all(getattr(stored, name) == value for name, value in values.items()):
            return False
        if not self.promise and dataset.columns and dataset.kind == Kind.DATASET:
            apply_contract("draft", draft_of(dataset), actor, is_drafted=True)
        registration = stored or Registration(
            consumer=consumer, dataset=dataset, registered_by=actor.name
        )
        # Asking for more of a sensitive dataset, or sending its news elsewhere, is asking anew.
        is_more = (
            not stored
            or stored.contact != given["contact"]
            or (
                stored.fields and not (given["columns"] and {*given["columns"]} <= {*stored.fields})
            )
        )
        if is_more:
            is_free = dataset.sensitivity not in NEEDS_APPROVAL or speaks_for(actor, dataset)
            registration.approved_at, registration.is_owner_told = now if is_free else None, False
        for name, value in values.items():
            setattr(registration, name, value)
        registration.expected_fields = self._expected(given["version"])
        registration.save()
        _changed(
            registration,
            actor,
            "consumer.registered",
            **{k: str(v or "") for k, v in values.items()},
        )
        return True

    def _expected(self, version: str) -> Any:
        if not (version and self.promise):
            return None
        chosen = self.promise.contract.versions.filter(version=version).latest("id")
        return msgspec.to_builtins(chosen.fields_of(self.promise.name) or fields_of(self.dataset))


def shortfalls(dataset: Asset, max_age: timedelta | None, min_rows: int | None) -> list[str]:
    """Where a need exceeds the promise."""
    age, promise, found = promised_age(dataset), getattr(dataset, "promise", None), []
    rows = promise.min_rows if promise else None
    if max_age and not (age and age <= max_age):
        promised = f"only one every {duration_in_words(age)}" if age else "no freshness"
        found.append(
            f"It needs a load every {duration_in_words(max_age)}, and {promised} is promised."
        )
    if min_rows and not (rows and rows >= min_rows):
        promised = f"only {rows:,} are" if rows else "no volume is"
        found.append(f"It needs {counted(min_rows, 'row')}, and {promised} promised.")
    return found


@transaction.atomic
def approve(registration: Registration, actor: Actor) -> None:
    audience_named(Kind.CONSUMER, registration.consumer.name)
    registration.approved_at = timezone.now()
    registration.save(update_fields=["approved_at"])
    _changed(registration, actor, "consumer.approved")


@transaction.atomic
def retire(registration: Registration, actor: Actor) -> None:
    audience_named(Kind.CONSUMER, registration.consumer.name)
    registration.delete()
    _changed(registration, actor, "consumer.retired")


def _changed(registration: Registration, actor: Actor, action: str, **details: object) -> None:
    consumer, now = registration.consumer, timezone.now()
    approved = consumer.reads.exclude(approved_at=None)
    define_sources(consumer, set(approved.values_list("dataset_id", flat=True)), actor, now)
    judge_assets_again([registration.dataset_id], now)
    audit(actor, action, consumer.name, dataset=registration.dataset.name, **details)
