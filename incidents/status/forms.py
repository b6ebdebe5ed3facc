from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.utils import timezone

from accounts.actors import Actor
from catalog.assets.audiences import MAX_NAME_LENGTH
from catalog.assets.names import NoSuchDataset, find_dataset
from catalog.defining import DefinitionForm
from catalog.models import Asset
from incidents.models import Maintenance, Report, StatusPage
from incidents.monitors.timetables import parse_by
from outbox.models import Site

LONGEST_MAINTENANCE, JUST_NOW = timedelta(days=14), timedelta(minutes=10)


class PercentField(forms.DecimalField):
    widget = forms.TextInput

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=Decimal(1), max_value=Decimal(100), decimal_places=3, **options)

    def to_python(self, value: Any) -> Any:
        text = str(value or "").strip()
        number: Any = super().to_python(text.removesuffix("%").replace(",", ".").strip())
        if number is not None and number.is_finite() and number <= 1 and "%" not in text:
            raise forms.ValidationError("Write the target as a percentage, such as 99%.")
        return number

    def prepare_value(self, value: Any) -> Any:
        return f"{value.normalize():f}%" if isinstance(value, Decimal) else value


class SiteTimeField(forms.DateTimeField):
    """A time without a zone is in the site's."""

    def __init__(self, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
        super().__init__(widget=widget, **options)

    def to_python(self, value: Any) -> Any:
        with timezone.override(ZoneInfo(Site.load().zone)):
            return super().to_python(value)

    def prepare_value(self, value: Any) -> Any:
        with timezone.override(ZoneInfo(Site.load().zone)):
            return super().prepare_value(value)

    def get_bound_field(self, form: Any, field_name: str) -> Any:
        self.help_text = f"In {Site.load().zone} time."
        return super().get_bound_field(form, field_name)


class ReportsField(forms.ModelMultipleChoiceField[Report]):
    def __init__(self) -> None:
        reports = Report.objects.select_related("asset").order_by("asset__leaf")
        super().__init__(reports, widget=forms.CheckboxSelectMultiple)

    def label_from_instance(self, obj: Report) -> str:
        return obj.asset.name


class ReportForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="As stakeholders know it.")
    due = forms.CharField(
        required=False,
        max_length=200,
        help_text="Optional: when it must be ready, such as 07:00 Europe/Paris on weekdays.",
    )
    target = PercentField(
        required=False,
        help_text="Optional: the share of each month that it should be on time, such as 99%.",
    )

    owner = forms.CharField(
        required=False,
        max_length=200,
        help_text="Optional: the team to tell of its due time and its budget.",
    )

    def clean_due(self) -> str:
        due: str = self.cleaned_data["due"]
        try:
            return due and parse_by(due) and due
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class BrowserReportForm(ReportForm):
    datasets = forms.CharField(
        label="Rests on",
        widget=forms.Textarea(attrs={"rows": 4}),
        help_text="One a line: a dataset, dashboard or metric. A unique ending of a name will do.",
    )
    field_order = ["name", "datasets", "due", "target"]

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


class PageForm(DefinitionForm):
    noun = "status page"
    reports = ReportsField()

    class Meta:
        model = StatusPage
        fields = ["name", "description", "reports"]

    def clean(self) -> None:
        super().clean()
        is_shared = self.instance.pk and self.instance.shares.exists()
        added = set(self.cleaned_data.get("reports", ())) - set(self.initial.get("reports", ()))
        if is_shared and added and not self.actor.is_admin:
            self.add_error("reports", "It is shared by a link, so only an admin may add a report.")


class MaintenanceForm(DefinitionForm):
    noun = "maintenance"
    reports = ReportsField()
    starts_at = SiteTimeField(label="From")
    ends_at = SiteTimeField(label="To")

    class Meta:
        model = Maintenance
        fields = ["name", "reports", "starts_at", "ends_at", "note"]
        help_texts = {"note": "For stakeholders, in plain words."}

    def clean_starts_at(self) -> datetime:
        starts_at: datetime = self.cleaned_data["starts_at"]
        # Or a fault could be taken off the budget afterwards.
        if starts_at != self.initial.get("starts_at") and starts_at < timezone.now() - JUST_NOW:
            raise forms.ValidationError("Maintenance is planned, so it cannot begin in the past.")
        return starts_at

    def clean(self) -> None:
        super().clean()
        starts_at, ends_at = map(self.cleaned_data.get, ("starts_at", "ends_at"))
        if starts_at and ends_at and not timedelta(0) < ends_at - starts_at <= LONGEST_MAINTENANCE:
            self.add_error("ends_at", "It must be after the start, by at most 14 days.")
        was_over = self.instance.pk and self.initial["ends_at"] < timezone.now() - JUST_NOW
        if was_over and (changed := {"reports", "starts_at", "ends_at"} & {*self.changed_data}):
            self.add_error(min(changed), "It is over, so this cannot change. Give it a new name.")
