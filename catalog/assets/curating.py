"""Saves what people write about a dataset."""

from typing import Any

from django import forms
from django.core.validators import URLValidator
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit_each
from catalog import sql
from catalog.assets.names import write_names
from catalog.assets.refreshing import refresh_assets
from catalog.history.recording import Author
from catalog.ingest.waking import wake_worker
from catalog.models import Asset, Change, Curation
from catalog.parsing.facts import DatasetDetails
from catalog.parsing.names import ENVIRONMENTS, dataset_name
from catalog.warehouses.privacy import purge_values
from catalog.wording import duration_in_words, parse_duration


class DurationField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value  # A disabled field's stored value.
        try:
            return parse_duration(value) if value.strip() else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def prepare_value(self, value: Any) -> Any:
        return duration_in_words(value, units=4) if value and not isinstance(value, str) else value


class RunbookField(forms.URLField):
    def __init__(self, **options: Any) -> None:
        web_only = [URLValidator(["http", "https"])]
        super().__init__(
            required=False, max_length=1_000, assume_scheme="https", validators=web_only, **options
        )


def environment_from(text: str) -> str:
    if text and text.lower() not in ENVIRONMENTS:
        # A misspelt "production" would silence the dataset's incidents.
        raise forms.ValidationError("Give production, staging or development.")
    return ENVIRONMENTS.get(text.lower(), "")


class CurationForm(forms.ModelForm[Curation]):
    warn_after = DurationField(
        required=False, help_text="Yellow after this long without a load, such as 2h or 1d."
    )
    error_after = DurationField(required=False, help_text="Red after this long without a load.")
    runbook = RunbookField(help_text="Linked from its incidents and their alerts.")

    class Meta:
        model = Curation
        fields = [
            "description",
            "owner",
            "tags",
            "sensitivity",
            "tier",
            "runbook",
            "warn_after",
            "error_after",
            "environment",
        ]
        widgets = {"description": forms.Textarea(attrs={"rows": 3})}
        help_texts = {
            "description": "What one row is. Left empty, what tools report is shown.",
            "owner": "A team or a person.",
            "tier": "A fault that reaches a critical dataset pages its owner.",
            "tags": "Separated by commas. They replace the reported ones.",
            "environment": "Only if its host misleads. Incidents open for production alone.",
        }

    def clean_environment(self) -> str:
        return environment_from(self.cleaned_data["environment"])

    def clean(self) -> None:
        super().clean()
        warn_after, error_after = map(self.cleaned_data.get, ("warn_after", "error_after"))
        if warn_after and error_after and warn_after > error_after:
            self.add_error("warn_after", "It must not be longer than error_after.")


def curation_of(dataset: Asset) -> Curation:
    return getattr(dataset, "curation", None) or Curation(asset=dataset)


def save_curation(curation: Curation, changed_fields: list[str], actor: Actor) -> None:
    save_curations([(curation, changed_fields)], actor)


@transaction.atomic
def save_curations(changed: list[tuple[Curation, list[str]]], actor: Actor) -> None:
    """Each with the names of its changed fields, for the audit log."""
    sql.take_lock(sql.Lock.CATALOG)
    curations = [curation for curation, _ in changed]
    fields = [field.name for field in Curation._meta.concrete_fields if not field.primary_key]
    Curation.objects.bulk_create(
        curations, update_conflicts=True, unique_fields=["asset"], update_fields=fields
    )
    ids, now = {curation.asset_id for curation in curations}, timezone.now()
    refresh_assets(assets=ids, reindex=ids, cause=Author.of(actor))
    purge_values(ids)
    Change.objects.bulk_create(Change(asset_id=id_, since=now, received_at=now) for id_ in ids)
    audit_each(
        actor,
        "dataset.curated",
        [
            (each.asset.address, {name: str(getattr(each, name) or "") for name in names})
            for each, names in changed
        ],
    )
    transaction.on_commit(wake_worker)


@transaction.atomic
def declare_dataset(namespace: str, name: str) -> Asset:
    """Add a dataset that no pipeline has reported yet."""
    sql.take_lock(sql.Lock.CATALOG)
    stored = dataset_name(namespace, name)
    write_names({stored.key: stored}, {stored.key: DatasetDetails()})
    return Asset.objects.get(id=refresh_assets(names=[stored.key])[stored.key])
