from decimal import Decimal
from typing import Any

from django import forms

from accounts.actors import Actor
from catalog.assets.audiences import MAX_NAME_LENGTH
from catalog.assets.names import NoSuchDataset, find_dataset
from catalog.models import Asset


class PercentField(forms.DecimalField):
    widget = forms.TextInput

    def to_python(self, value: Any) -> Any:
        text = str(value or "").strip()
        number: Any = super().to_python(text.removesuffix("%").replace(",", ".").strip())
        if number is not None and number.is_finite() and number <= 1 and "%" not in text:
            raise forms.ValidationError("Write the target as a percentage, such as 99%.")
        return number


class ReportForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="As stakeholders know it.")
    target = PercentField(
        required=False,
        min_value=Decimal(1),
        max_value=Decimal(100),
        decimal_places=3,
        help_text="Optional: the share of the time it should be on time, such as 99%.",
    )


class BrowserReportForm(ReportForm):
    datasets = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 4}),
        help_text="One a line: a dataset's name, or a unique ending such as fct_revenue.",
    )
    field_order = ["name", "datasets", "target"]

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.actor = actor

    def clean_datasets(self) -> list[Asset]:
        datasets = Asset.objects.visible_to(self.actor).datasets()
        lines = filter(None, map(str.strip, self.cleaned_data["datasets"].splitlines()))
        try:
            return [find_dataset(datasets, line) for line in lines]
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None
