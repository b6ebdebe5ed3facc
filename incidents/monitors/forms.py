"""The forms behind the pages, the API and YAML alike."""

import re
from collections.abc import Callable
from copy import copy
from datetime import datetime
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from catalog.assets.curating import curation_of, save_curation
from catalog.fields import DurationField
from catalog.models import Asset, Job, Kind
from incidents.detection.freshness import Freshness
from incidents.models import Lesson, LessonKind, MonitorSettings
from incidents.monitors import overview, timetables
from incidents.monitors.freshness import rules_of
from incidents.monitors.teaching import add_period, save_settings
from incidents.monitors.tuning import Subject, Tuning, tuning_of

AGES = ("warn_after", "error_after")  # These two are stored with the dataset's curation.
TIMES = ("by", "cron", "grace", "timezone", "holidays")
DATASET_LIMITS = ("min_value", "max_value")
JOB_LIMITS = (
    *("min_duration", "max_duration", "min_success_rate"),
    *("max_rejected", "max_lag", "max_lag_records"),
)
LONGEST_PAUSE_DAYS = 366


def subject_of(watched: Asset | Job) -> Subject:
    return str(watched.key) if isinstance(watched, Job) else watched.id


class NumberField(forms.FloatField):
    widget = forms.TextInput

    def to_python(self, value: Any) -> Any:
        if isinstance(value, str):
            value = re.sub(r"[_ ]|,(?=\d{3}\b)", "", value.removesuffix("%")).replace(",", ".")
        return super().to_python(value)

    def prepare_value(self, value: Any) -> Any:
        return f"{value:.15g}" if isinstance(value, float) else value


class ShareField(NumberField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=100, required=False, **options)

    def to_python(self, value: Any) -> Any:
        number = super().to_python(value)
        if isinstance(value, str) and number and number <= 1 and "%" not in value:
            raise forms.ValidationError("Write it as a percentage, such as 1% or 95%.")
        return number

    def prepare_value(self, value: Any) -> Any:
        return f"{value:.15g}%" if isinstance(value, float) else value


def _duration(label: str, help_text: str = "") -> DurationField:
    return DurationField(required=False, label=label, help_text=help_text)


class SettingsForm(forms.ModelForm[MonitorSettings]):
    """`given` holds only what is to change. A field that YAML set is read-only, except to YAML."""

    warn_after = _duration("Delayed after", "Yellow after this long without a load, such as 2h.")
    error_after = _duration("Late after", "Red after this long without a load.")
    grace = _duration("Grace", "How long after the cron's time, or the due time, it turns red.")
    min_value = NumberField(required=False, label="Fewest rows a load")
    max_value = NumberField(required=False, label="Most rows a load")
    min_duration = _duration("Shortest run", "Such as 10m.")
    max_duration = _duration("Longest run", "Also applies while a run is going.")
    min_success_rate = ShareField(label="Lowest success rate", help_text="Of the last 20 runs.")
    max_rejected = ShareField(label="Most rejected rows", help_text="Of a run's rows, such as 1%.")
    max_lag = _duration("Longest lag")

    class Meta:
        model = MonitorSettings
        fields = ["sensitivity", *TIMES, *DATASET_LIMITS, *JOB_LIMITS]
        labels = {"by": "Due by", "timezone": "Time zone", "max_lag_records": "Most records behind"}
        help_texts = {
            "sensitivity": "For all that is learned. A declared rule replaces what was learned.",
            "by": "Such as 07:00 Europe/Paris on business days.",
            "cron": "When its job starts, such as 0 6 * * 1-5. Needs a grace period.",
            "timezone": "Such as Europe/Paris. Also for a learned schedule.",
            "holidays": "No load is due on this country's or region's holidays: FR, US-CA.",
        }

    def __init__(
        self, watched: Asset | Job, given: dict[str, Any] | None = None, by_yaml: bool = False
    ) -> None:
        self.subject, self.stored = subject_of(watched), tuning_of(subject_of(watched))
        self.curation = curation_of(watched) if isinstance(watched, Asset) else None
        ages = {name: getattr(self.curation, name, None) for name in AGES}
        super().__init__(
            {} if given is not None else None, instance=copy(self.stored.settings), initial=ages
        )
        names = (*AGES, *TIMES, *DATASET_LIMITS) if self.curation else JOB_LIMITS
        self.fields = {name: self.fields[name] for name in ("sensitivity", *names)}
        self.fields["sensitivity"].required = False
        if isinstance(watched, Asset) and watched.kind == Kind.METRIC:
            self.fields["min_value"].label = "Lowest value an hour"
            self.fields["max_value"].label = "Highest value an hour"
        owned = [*self.instance.set_by_yaml, *(self.curation.set_by_yaml if self.curation else ())]
        self.locked = [] if by_yaml else [name for name in self.fields if name in owned]
        for name in self.locked:
            self.fields[name].disabled, self.fields[name].help_text = True, "Set by YAML."
        if given is not None:
            self.data = self.texts() | given
            self.data["sensitivity"] = self.data["sensitivity"].lower()

    def texts(self) -> dict[str, str]:
        """The stored values, as people write them."""
        values = {
            name: field.prepare_value(self.initial[name]) for name, field in self.fields.items()
        }
        return {name: "" if value is None else str(value) for name, value in values.items()}

    def _checked(self, name: str, check: Callable[[str], object]) -> str:
        text: str = self.cleaned_data[name]
        try:
            if text:
                check(text)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return text

    def clean_sensitivity(self) -> str:
        return self.cleaned_data["sensitivity"] or "normal"

    def clean_by(self) -> str:
        return self._checked("by", timetables.parse_by)

    def clean_cron(self) -> str:
        return self._checked("cron", timetables.parse_cron)

    def clean_timezone(self) -> str:
        return timetables.zone_named(self._checked("timezone", timetables.zone_named))

    def clean_holidays(self) -> str:
        return self._checked("holidays", timetables.calendar_named).upper()

    def clean(self) -> None:
        value = self.cleaned_data.get
        for low, high in (AGES, DATASET_LIMITS, JOB_LIMITS[:2]):
            if None not in (value(low), value(high)) and self.cleaned_data[low] > value(high):
                self.add_error(low, f"It must not be more than {high}.")
        if self.errors:
            return
        if value("by") and value("cron"):
            self.add_error("cron", "Give a due time or a cron, not both.")
        elif value("cron") and not value("grace"):
            self.add_error("grace", "A cron needs a grace period: how long its job may take.")
        elif value("grace") and not (value("by") or value("cron")):
            self.add_error("grace", "A grace period needs a due time or a cron.")

    def preview(self, now: datetime) -> overview.Preview:
        ages = [self.cleaned_data.get(name) for name in AGES]
        if self.curation and not any(ages):
            ages = [
                self.curation.asset.reported_warn_after,
                self.curation.asset.reported_error_after,
            ]
        rule = Freshness(*ages) if any(ages) else None
        candidate = Tuning(self.instance, self.stored.lessons)
        return overview.preview(self.subject, self.stored, candidate, rule, now)

    @transaction.atomic
    def store(self, actor: Actor, set_by_yaml: list[str] | None = None) -> bool:
        """Returns whether anything changed."""
        changed = [name for name in self.fields if self.cleaned_data[name] != self.initial[name]]
        if self.curation and (ages := [name for name in changed if name in AGES]):
            for name in ages:
                setattr(self.curation, name, self.cleaned_data[name])
            save_curation(self.curation, ages, actor)
        own = [name for name in changed if name not in AGES]
        if set_by_yaml is not None and set_by_yaml != self.instance.set_by_yaml:
            self.instance.set_by_yaml = set_by_yaml
            own.append("set_by_yaml")
        if own:
            save_settings(self.instance, own, actor)
        return bool(changed or own)

    @transaction.atomic
    def release(self, actor: Actor) -> None:
        """Let people edit what YAML set, until it is applied again."""
        if self.curation and set(AGES) & set(self.curation.set_by_yaml):
            self.curation.set_by_yaml = [n for n in self.curation.set_by_yaml if n not in AGES]
            save_curation(self.curation, ["set_by_yaml"], actor)
        self.instance.set_by_yaml = []
        save_settings(self.instance, ["set_by_yaml"], actor)


def _moment(label: str) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
    return forms.DateTimeField(label=label, widget=widget, help_text="In UTC.")


class PeriodForm(forms.Form):
    """An excluded period has two ends, a pause starts now, and a retirement never ends."""

    KINDS = (LessonKind.EXCLUDED, LessonKind.PAUSED, LessonKind.RETIRED)

    starts_at = _moment("From")
    ends_at = _moment("Until")
    note = forms.CharField(required=False, max_length=500, label="Why")

    def __init__(self, kind: str, data: dict[str, Any] | None = None) -> None:
        super().__init__(data)
        self.kind = kind
        if kind != LessonKind.EXCLUDED:
            del self.fields["starts_at"]
        if kind == LessonKind.RETIRED:
            del self.fields["ends_at"]

    @property
    def period(self) -> tuple[datetime, datetime | None]:
        return self.cleaned_data.get("starts_at") or timezone.now(), self.cleaned_data.get(
            "ends_at"
        )

    def clean(self) -> None:
        starts_at, ends_at = self.period
        if self.errors or ends_at is None:
            return
        if ends_at <= starts_at:
            start = "now" if self.kind == LessonKind.PAUSED else "its start"
            self.add_error("ends_at", forms.ValidationError(f"It must end after {start}.", "past"))
        elif (ends_at - max(starts_at, timezone.now())).days > LONGEST_PAUSE_DAYS:
            self.add_error("ends_at", "It must end within a year. To stop for good, retire it.")
        elif not 1970 < starts_at.year < 3000:
            self.add_error("starts_at", "Give a time from 1971 to 2999.")

    def preview(self, subject: Subject, now: datetime) -> overview.Preview:
        stored, (starts_at, ends_at) = tuning_of(subject), self.period
        lesson = Lesson(kind=self.kind, starts_at=starts_at, ends_at=ends_at)
        candidate = Tuning(stored.settings, [*stored.lessons, lesson])
        rule = rules_of([subject]).get(subject) if isinstance(subject, int) else None
        return overview.preview(subject, stored, candidate, rule, now)

    def store(self, subject: Subject, actor: Actor, by_yaml: bool = False) -> Lesson:
        note = self.cleaned_data["note"]
        return add_period(subject, self.kind, self.period, note, actor, by_yaml)
