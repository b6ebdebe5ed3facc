from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog.assets.audiences import MAX_NAME_LENGTH, audience_named
from catalog.lineage.writing import define_sources
from catalog.models import Asset, Kind, Registration


class RegistrationForm(forms.Form):
    name = forms.CharField(
        max_length=MAX_NAME_LENGTH, label="Consumer", help_text="The team or system that reads it."
    )
    contact = forms.CharField(max_length=200, help_text="An email address or channel to tell.")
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

    def __init__(self, data: Any, dataset: Asset, **arguments: Any) -> None:
        super().__init__(data, **arguments)
        self.dataset = dataset
        columns: Any = self.fields["columns"]
        # One that has left the schema stays ticked, so that editing the rest does not lose it.
        names = [*(column.name for column in dataset.columns), *self.initial.get("columns", ())]
        columns.choices = [(name, name) for name in dict.fromkeys(names)]
        if not columns.choices:
            columns.help_text = "No columns have been reported for this dataset yet."

    @transaction.atomic
    def save(self, actor: Actor) -> bool:
        """Register, or update this consumer's registration. Returns whether anything changed."""
        given = self.cleaned_data
        consumer = audience_named(Kind.CONSUMER, given["name"])
        values = {
            "contact": given["contact"],
            "use_case": given["use_case"],
            "fields": given["columns"],
        }
        stored = Registration.objects.filter(consumer=consumer, dataset=self.dataset)
        if stored.filter(**values).exists():
            return False
        if not stored.update(**values):
            stored.create(
                consumer=consumer, dataset=self.dataset, registered_by=actor.name, **values
            )
        _rewire(consumer, actor)
        audit(actor, "consumer.registered", consumer.name, dataset=self.dataset.name, **values)
        return True


@transaction.atomic
def retire(registration: Registration, actor: Actor) -> None:
    consumer = audience_named(Kind.CONSUMER, registration.consumer.name)
    audit(actor, "consumer.retired", consumer.name, dataset=registration.dataset.name)
    registration.delete()
    _rewire(consumer, actor)


def _rewire(consumer: Asset, actor: Actor) -> None:
    dataset_ids = set(consumer.reads.values_list("dataset_id", flat=True))
    define_sources(consumer, dataset_ids, actor, timezone.now())
