"""What an owner can do at the gate, as forms that a page or the API submits."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog.assets.owning import speaks_for
from catalog.fields import DurationField
from catalog.ingest.rejudging import judge_assets_again
from catalog.models import Asset
from incidents.models import Override, Quarantine

LONGEST_OVERRIDE = timedelta(days=7)


class GateAction(forms.Form):
    reason = forms.CharField(max_length=500)

    def __init__(self, dataset: Asset, actor: Actor, data: Any = None) -> None:
        self.dataset, self.actor, self.name = (
            dataset,
            actor,
            type(self).__name__.lower().removesuffix("form"),
        )
        super().__init__(data, auto_id=f"{self.name}-%s")

    def clean(self) -> None:
        super().clean()
        if not may_hold(self.actor, self.dataset):
            raise forms.ValidationError(
                f"Only {self.dataset.owner}, its owner, or an admin may do this."
            )

    def perform(self) -> None:
        raise NotImplementedError

    @transaction.atomic
    def submit(self) -> bool:
        if not self.is_valid():
            return False
        self.perform()
        now, given = timezone.now(), {name: str(value) for name, value in self.cleaned_data.items()}
        audit(self.actor, f"gate.{self.name}", self.dataset.address, **given)
        judge_assets_again([self.dataset.id], now)
        return True


def may_hold(actor: Actor, dataset: Asset) -> bool:
    return speaks_for(actor, dataset) or (actor.can_edit and not dataset.owner)


class QuarantineForm(GateAction):
    """Close the gate on it, or on one partition, and on all that is downstream."""

    partition = forms.CharField(
        required=False, max_length=500, help_text="Optional, such as dt=2026-01-20."
    )

    def perform(self) -> None:
        given = self.cleaned_data
        Quarantine.objects.update_or_create(
            dataset=self.dataset,
            partition=given["partition"],
            released_at=None,
            defaults={"reason": given["reason"], "made_by": self.actor.name},
            create_defaults={
                "reason": given["reason"],
                "made_by": self.actor.name,
                "made_at": timezone.now(),
            },
        )


class ReleaseForm(GateAction):
    """End its quarantine, or that of one partition."""

    partition = forms.CharField(required=False, max_length=500, widget=forms.HiddenInput)

    def clean_partition(self) -> str:
        partition: str = self.cleaned_data["partition"]
        self.held = self.dataset.quarantines.filter(released_at=None, partition=partition)
        if not self.held.exists():
            raise forms.ValidationError(f"{partition or 'The whole dataset'} is not in quarantine.")
        return partition

    def perform(self) -> None:
        self.held.update(released_at=timezone.now())


class OverrideForm(GateAction):
    """Open the gate for a time, whatever its faults."""

    duration = DurationField(label="For", initial="4h", help_text="At most 7 days.")

    def clean_duration(self) -> timedelta:
        duration: timedelta = self.cleaned_data["duration"]
        if duration > LONGEST_OVERRIDE:
            raise forms.ValidationError("Give at most 7 days.")
        return duration

    def perform(self) -> None:
        given = self.cleaned_data
        values = {
            "reason": given["reason"],
            "made_by": self.actor.name,
            "expires_at": timezone.now() + given["duration"],
        }
        Override.objects.update_or_create(dataset=self.dataset, defaults=values)


class EnforceForm(GateAction):
    """End an override early."""

    reason = forms.CharField(max_length=500, required=False)

    def perform(self) -> None:
        Override.objects.filter(dataset=self.dataset).delete()


ACTIONS: dict[str, type[GateAction]] = {
    "quarantine": QuarantineForm,
    "release": ReleaseForm,
    "override": OverrideForm,
    "enforce": EnforceForm,
}
