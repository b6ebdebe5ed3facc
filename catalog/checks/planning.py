"""How one dataset is scanned: its time column, its profile, and the columns watched for drift."""

from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog.checks.defining import new_rule, retire_rules, save_rule
from catalog.checks.terms import Terms
from catalog.fields import LinesField
from catalog.models import Asset, CheckRule, DatasetName, ScanPlan, Source, SourceTable
from catalog.models.warehouses import DRIFT
from catalog.parsing.times import parse_time
from catalog.warehouses.tables import TableColumn

PLAN_FIELDS = ("time_column", "profile", "reference_from", "reference_to")
PROFILING = (
    ("", "If it is a table of up to 2 million rows"),
    ("true", "Daily"),
    ("false", "Never"),
)


class PlanForm(forms.Form):
    time_column = forms.CharField(
        required=False,
        max_length=300,
        help_text="Its newest value is the last load, whatever runs say. Drift compares new rows.",
    )
    drift = LinesField(required=False, label="Watch for drift")
    reference_from = forms.CharField(required=False, label="Pin the reference from")
    reference_to = forms.CharField(
        required=False,
        label="To",
        help_text="Dates, such as 2026-01-20. Left empty, the reference follows the last 28 days.",
    )
    profile = forms.ChoiceField(required=False, choices=PROFILING)

    def __init__(self, data: Any, name: DatasetName) -> None:
        self.name = name
        self.plan = ScanPlan.objects.filter(name=name).first() or ScanPlan(name=name)
        self.watched = CheckRule.objects.filter(name=name, kind=DRIFT, retired_at=None)
        initial = {
            "time_column": self.plan.time_column,
            "drift": [rule.column for rule in self.watched.order_by("id")],
            "profile": "" if self.plan.profile is None else str(self.plan.profile).lower(),
            "reference_from": _in_words(self.plan.reference_from),
            "reference_to": _in_words(self.plan.reference_to),
        }
        super().__init__(data, initial=initial)

    def offer_columns(self, dataset: Asset) -> None:
        columns = [TableColumn(each.name, each.type) for each in dataset.columns if not each.depth]
        times = ["", *(c.name for c in columns if c.family == "time"), self.initial["time_column"]]
        self.fields["time_column"].widget = forms.Select(
            choices=[(name, name or "None") for name in dict.fromkeys(times)]
        )
        watchable = [*(c.name for c in columns if c.family != "other"), *self.initial["drift"]]
        self.fields["drift"] = forms.MultipleChoiceField(
            choices=[(name, name) for name in dict.fromkeys(watchable)],
            widget=forms.CheckboxSelectMultiple,
            required=False,
            label="Watch for drift",
        )
        for name in self.plan.set_by_yaml:
            self.fields[name].disabled, self.fields[name].help_text = True, "Set by YAML."

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        given["profile"] = {"true": True, "false": False}.get(given.get("profile", ""))
        for name in ("reference_from", "reference_to"):
            text = given.get(name, "")
            try:
                given[name] = parse_time(text) if text else None
            except ValueError:
                self.add_error(name, "Give a date such as 2026-01-20, with a time if you wish.")
                return
            if name == "reference_to" and len(text) == len("2026-01-20"):
                given[name] = datetime.combine(given[name], time.max, UTC)
        start, end = given["reference_from"], given["reference_to"]
        if bool(start) != bool(end) or (start and start >= end):
            self.add_error("reference_to", "Give both ends of the period, the earlier first.")

    @transaction.atomic
    def save(self, actor: Actor, set_by_yaml: list[str]) -> bool:
        """Returns whether anything changed."""
        plan, given, now = self.plan, self.cleaned_data, timezone.now()
        wanted = {name: given[name] for name in PLAN_FIELDS} | {"set_by_yaml": sorted(set_by_yaml)}
        changed = {name: value for name, value in wanted.items() if getattr(plan, name) != value}
        tables = SourceTable.objects.filter(name=self.name)
        if "time_column" in changed:
            plan.timed_since = now if given["time_column"] else None
            tables.update(newest_row_at=None)
        if changed:
            for name, value in changed.items():
                setattr(plan, name, value)
            plan.save()
            self.watched.update(due_at=now)
            Source.objects.filter(id__in=tables.values("source")).update(due_at=now)
            details = {name: str(value) for name, value in changed.items()}
            audit(actor, "dataset.scan_planned", self.name.asset.address, **details)
        watched = {rule.column: rule for rule in self.watched}
        added = [
            save_rule(new_rule(self.name, DRIFT, [name], f"{name} does not drift", Terms()), actor)
            for name in dict.fromkeys(given["drift"])
            if name not in watched
        ]
        dropped = [rule for name, rule in watched.items() if name not in given["drift"]]
        return retire_rules(dropped, actor) or any(added) or bool(changed)


def _in_words(moment: datetime | None) -> str:
    if not moment:
        return ""
    return f"{moment:%Y-%m-%d}" if moment.time() in (time.min, time.max) else moment.isoformat()
