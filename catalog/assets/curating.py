"""Saves what people write about a dataset."""

from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.assets.names import write_names
from catalog.assets.refreshing import refresh_assets
from catalog.ingest.waking import wake_worker
from catalog.models import Asset, Change, Curation
from catalog.parsing.facts import DatasetDetails
from catalog.parsing.names import ENVIRONMENTS, dataset_name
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


class CurationForm(forms.ModelForm[Curation]):
    warn_after = DurationField(
        required=False, help_text="Yellow after this long without a load, such as 2h or 1d."
    )
    error_after = DurationField(required=False, help_text="Red after this long without a load.")

    class Meta:
        model = Curation
        fields = ["description", "owner", "warn_after", "error_after", "environment"]
        widgets = {"description": forms.Textarea(attrs={"rows": 3})}
        help_texts = {
            "description": "What one row is. Left empty, what tools report is shown.",
            "owner": "A team or a person.",
            "environment": "Only if its host misleads. Incidents open for production alone.",
        }

    def clean_environment(self) -> str:
        environment: str = self.cleaned_data["environment"].lower()
        if environment and environment not in ENVIRONMENTS:
            # A misspelt "production" would silence the dataset's incidents.
            raise forms.ValidationError("Give production, staging or development.")
        return ENVIRONMENTS.get(environment, "")

    def clean(self) -> None:
        super().clean()
        warn_after, error_after = map(self.cleaned_data.get, ("warn_after", "error_after"))
        if warn_after and error_after and warn_after > error_after:
            self.add_error("warn_after", "It must not be longer than error_after.")


def curation_of(dataset: Asset) -> Curation:
    return Curation.objects.filter(asset=dataset).first() or Curation(asset=dataset)


@transaction.atomic
def save_curation(curation: Curation, changed_fields: list[str], actor: Actor) -> None:
    sql.take_lock(sql.Lock.CATALOG)
    curation.save()
    refresh_assets(assets=[curation.asset_id])
    now = timezone.now()
    Change.objects.create(asset_id=curation.asset_id, since=now, received_at=now)
    values = {field: str(getattr(curation, field) or "") for field in changed_fields}
    audit(actor, "dataset.curated", curation.asset.name, id=curation.asset_id, **values)
    transaction.on_commit(wake_worker)


@transaction.atomic
def declare_dataset(namespace: str, name: str) -> Asset:
    """Add a dataset that no pipeline has reported yet."""
    sql.take_lock(sql.Lock.CATALOG)
    stored = dataset_name(namespace, name)
    write_names({stored.key: stored}, {stored.key: DatasetDetails()})
    return Asset.objects.get(id=refresh_assets(names=[stored.key])[stored.key])
