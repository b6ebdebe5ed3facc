from typing import Any

from django import forms
from django.utils import timezone

from catalog.assets.names import NoSuchDataset, find_dataset, reference_to
from catalog.defining import DefinitionForm
from catalog.models import Asset, Kind
from catalog.wording import parse_duration
from incidents.models import Objective
from incidents.status.forms import PercentField

LONGEST_WINDOW_DAYS = 90


class WindowField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        if (text := str(value or "").strip().lower()) in ("", "month", "monthly", "calendar month"):
            return None
        try:
            window = parse_duration(
                f"{text}d" if text.isdecimal() else text.removeprefix("rolling ")
            )
            if not window.seconds and 1 <= window.days <= LONGEST_WINDOW_DAYS:
                return window.days
        except ValueError:
            pass
        raise forms.ValidationError(f"Give month, or from 1 to {LONGEST_WINDOW_DAYS} days: 30d.")

    def prepare_value(self, value: Any) -> Any:
        return f"{value}d" if isinstance(value, int) else value or "month"

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.to_python(data) != initial)


class ObjectiveForm(DefinitionForm):
    """For a subject that is already on the instance."""

    noun = "SLO"
    name = forms.CharField(max_length=150)
    target_percent = PercentField(label="Target", help_text="Such as 99.5%.")
    window_days = WindowField(
        label="Window", required=False, help_text="month for the calendar's, or the last days: 30d."
    )

    class Meta:
        model = Objective
        fields = ["name", "signal", "target_percent", "window_days"]

    def define(self) -> None:
        self.instance.review_at = timezone.now()
        super().define()


class BrowserObjectiveForm(ObjectiveForm):
    subject = forms.CharField(label="Of", help_text="A report's name, or a dataset's.")
    field_order = ["name", "subject"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            asset = self.instance.asset
            self.initial["subject"] = (
                asset.name if asset.kind == Kind.REPORT else reference_to(asset)
            )

    def clean_subject(self) -> Asset:
        text, assets = self.cleaned_data["subject"], Asset.objects.visible_to(self.actor)
        try:
            report = assets.filter(kind=Kind.REPORT, leaf=text.casefold()).first()
            self.instance.asset = subject = report or find_dataset(assets.datasets(), text)
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None
        return subject
