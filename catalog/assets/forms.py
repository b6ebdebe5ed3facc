"""What people may write about a dataset, checked alike for the browser, the API and YAML."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib.postgres.forms import SimpleArrayField

from accounts.actors import Actor
from catalog.assets.curating import curation_of, environment_from
from catalog.assets.names import NoSuchDataset, find_dataset, reference_to
from catalog.assets.placeholders import is_placeholder
from catalog.assets.written import Values, column_key, stated
from catalog.fields import DurationField, RunbookField
from catalog.models import Asset
from catalog.models.assets import Sensitivity, Tier
from headwater.redaction import redact_text

MAX_TAGS = 100


class ProseField(forms.CharField):
    def __init__(self, max_length: int = 20_000, rows: int = 3, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows})
        super().__init__(required=False, max_length=max_length, widget=widget, **options)

    def to_python(self, value: Any) -> str:
        return redact_text(str(super().to_python(value)).replace("\r\n", "\n"))


class OwnerField(forms.CharField):
    def __init__(self, help_text: str = "A team or a person.") -> None:
        widget = forms.TextInput({"list": "owners", "autocomplete": "off"})
        super().__init__(required=False, max_length=200, widget=widget, help_text=help_text)

    def validate(self, value: str) -> None:
        if value and is_placeholder(value):
            raise forms.ValidationError(f"'{value}' is a placeholder. Name a team or a person.")


class WordsField(SimpleArrayField):
    def __init__(self, **options: Any) -> None:
        word = forms.CharField(max_length=200, required=False)
        super().__init__(word, required=False, max_length=MAX_TAGS, **options)

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(filter(None, super().clean(value))))


class ClassField(forms.ChoiceField):
    def __init__(self, blank: str = "Not classified", **options: Any) -> None:
        super().__init__(required=False, choices=[("", blank), *Sensitivity.choices], **options)

    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).lower()


class TierField(forms.TypedChoiceField):
    def __init__(self, blank: str = "None", **options: Any) -> None:
        choices = [("", blank), *Tier.choices]
        super().__init__(required=False, choices=choices, coerce=int, empty_value=None, **options)


def yes_or_no(label: str, blank: str) -> forms.NullBooleanField:
    choices = [("", blank), (True, "Yes"), (False, "No")]
    return forms.NullBooleanField(required=False, label=label, widget=forms.Select(choices=choices))


class ValuesForm(forms.Form):
    """Each field is one key of `written.values_of`."""

    def key_of(self, name: str) -> str:
        return name

    def show(self, values: Values) -> None:
        self.initial = {name: values.get(self.key_of(name)) for name in self.fields}

    def values(self) -> Values:
        editable = [name for name, field in self.fields.items() if not field.disabled]
        return {self.key_of(name): stated(name, self.cleaned_data[name]) for name in editable}


class CurationForm(ValuesForm):
    description = ProseField(
        label="Definition",
        help_text="What one row is, in Markdown. Left empty, what tools report is shown.",
    )
    units = ProseField(2_000, 1, help_text="As in: amounts are in cents, and times in UTC.")
    allowed_use = ProseField(2_000, 1, help_text="What it may and may not be used for.")
    owner = OwnerField()
    tags = WordsField(help_text="Separated by commas. They replace the reported ones.")
    sensitivity = ClassField(help_text="A more sensitive column raises it.")
    tier = TierField(help_text="A fault that reaches a critical dataset pages its owner.")
    is_certified = yes_or_no("Certified", "As its tool says")
    is_deprecated = forms.BooleanField(required=False, label="Deprecated")
    successor_id = forms.CharField(
        required=False, max_length=2_000, label="Successor", help_text="The dataset to use instead."
    )
    key = WordsField(help_text="The columns that identify a row, separated by commas.")
    cadence = DurationField(required=False, help_text="How often it should load, such as 1h.")
    retention = DurationField(required=False, help_text="How long rows may be kept, such as 365d.")
    warn_after = DurationField(
        required=False, help_text="Yellow after this long without a load, such as 2h or 1d."
    )
    error_after = DurationField(required=False, help_text="Red after this long without a load.")
    sample_queries = ProseField(
        rows=6, help_text="Begin each with a line of `-- Its title`, after an empty line."
    )
    runbook = RunbookField(help_text="Linked from its incidents and their alerts.")
    environment = forms.CharField(
        required=False, help_text="Only if its host misleads. Incidents open for production alone."
    )

    def __init__(
        self, data: Any, dataset: Asset, actor: Actor, only: Collection[str] | None = None
    ) -> None:
        super().__init__(data)
        self.dataset, self.actor = dataset, actor
        self.fields = {name: f for name, f in self.fields.items() if only is None or name in only}

    def show(self, values: Values) -> None:
        super().show(values)
        if successor := Asset.objects.filter(id=values.get("successor_id") or 0).first():
            self.initial["successor_id"] = reference_to(successor)

    def clean_environment(self) -> str:
        return environment_from(self.cleaned_data["environment"])

    def clean_successor_id(self) -> int | None:
        if not (reference := self.cleaned_data["successor_id"]):
            return None
        try:
            successor = find_dataset(Asset.objects.visible_to(self.actor).datasets(), reference)
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None
        if successor == self.dataset:
            raise forms.ValidationError("A dataset cannot succeed itself.")
        return successor.id

    def clean(self) -> None:
        stored, given = curation_of(self.dataset), self.cleaned_data
        warn_after, error_after, is_deprecated = (
            given.get(name, getattr(stored, name))
            for name in ("warn_after", "error_after", "is_deprecated")
        )
        if warn_after and error_after and warn_after > error_after:
            field = "warn_after" if "warn_after" in given else None
            self.add_error(field, "It must not be longer than error_after.")
        if given.get("successor_id") and not is_deprecated:
            self.add_error("successor_id", "Only a deprecated dataset has a successor.")


class ColumnForm(ValuesForm):
    description = ProseField(rows=2, help_text="Left empty, what tools report is shown.")
    sensitivity = ClassField()
    tags = WordsField(help_text="Separated by commas.")
    owner = OwnerField("Only if it differs from the dataset's.")

    def __init__(self, data: Any, column: str, only: Collection[str] | None = None) -> None:
        super().__init__(data)
        self.column = column
        self.fields = {name: f for name, f in self.fields.items() if only is None or name in only}

    def key_of(self, name: str) -> str:
        return column_key(self.column, name)
