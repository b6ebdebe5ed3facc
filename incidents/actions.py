"""Each thing that a person can do to an incident, as a form that a page or the API submits."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from accounts.actors import Actor
from accounts.models import User
from catalog.fields import DurationField, RunbookField
from catalog.models import Health
from catalog.wording import duration_in_words
from incidents import lifecycle
from incidents.models import Finding, Incident, Verdict
from incidents.status.forms import SiteTimeField


class Action(forms.Form):
    def __init__(self, incident: Incident, actor: Actor, data: Any = None) -> None:
        self.incident, self.actor = incident, actor
        super().__init__(data, auto_id=f"{type(self).__name__.lower()}-%s")

    def perform(self) -> Incident | None:
        """Returns the incident to show next, if that is another."""
        raise NotImplementedError

    def submit(self) -> Incident | None:
        """The incident to show next; or None, and the form says why."""
        try:
            return (self.perform() or self.incident) if self.is_valid() else None
        except lifecycle.CannotChange as refusal:
            self.add_error(None, str(refusal))
            return None


class Acknowledge(Action):
    """Stop the escalation, and take the incident unless it has an assignee."""

    def perform(self) -> None:
        lifecycle.acknowledge(self.incident, self.actor)


class Resolve(Action):
    """Resolve it, or record the cause of one that has recovered."""

    cause = forms.ChoiceField(
        choices=[("", "Choose one"), *Verdict.choices],
        help_text="Only a false alarm clears the datasets' health, and it teaches the monitors.",
    )
    note = forms.CharField(required=False, max_length=5_000, widget=forms.Textarea({"rows": 2}))

    def perform(self) -> None:
        given = self.cleaned_data
        lifecycle.resolve(self.incident, self.actor, given["cause"], given["note"])


class Reopen(Action):
    """Undo a person's resolving."""

    def perform(self) -> None:
        lifecycle.reopen(self.incident, self.actor)


class Mute(Action):
    """Hold back its alerts and escalations for a time."""

    duration = DurationField(label="Mute for", initial="2h", help_text="At most 7 days.")

    def clean_duration(self) -> timedelta:
        duration: timedelta = self.cleaned_data["duration"]
        if duration > lifecycle.LONGEST_MUTE:
            raise forms.ValidationError(
                f"Give at most {duration_in_words(lifecycle.LONGEST_MUTE)}."
            )
        return duration

    def perform(self) -> None:
        lifecycle.mute(self.incident, self.actor, self.cleaned_data["duration"])


class Unmute(Action):
    """End a mute early."""

    def perform(self) -> None:
        lifecycle.mute(self.incident, self.actor, None)


class Comment(Action):
    """Add a comment to its timeline."""

    text = forms.CharField(label="Comment", max_length=20_000, widget=forms.Textarea({"rows": 2}))

    def perform(self) -> None:
        lifecycle.comment(self.incident, self.actor, self.cleaned_data["text"])


class Edit(Action):
    """Set its severity, assignee or runbook. One that is not sent stays as it is."""

    severity = forms.ChoiceField(
        required=False,
        choices=[("", "As its findings say"), (Health.RED, "Critical"), (Health.YELLOW, "Warning")],
    )
    assignee = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"),
        to_field_name="username",
        required=False,
        empty_label="Nobody",
    )
    runbook = RunbookField()
    FIELDS = {"severity": "chosen_severity", "assignee": "assignee", "runbook": "runbook"}

    def __init__(self, incident: Incident, actor: Actor, data: Any = None) -> None:
        super().__init__(incident, actor, data)
        self.initial = {name: getattr(incident, field) for name, field in self.FIELDS.items()}

    def perform(self) -> None:
        given = {name: self.cleaned_data[name] for name in self.changed_data if name in self.data}
        words = {Health.RED: "critical", Health.YELLOW: "warning"}
        said = [
            f"Set the {name} to {words.get(value, value)}." if value else f"Cleared the {name}."
            for name, value in given.items()
        ]
        values = {self.FIELDS[name]: value for name, value in given.items()}
        lifecycle.revise(self.incident, self.actor, values, said)


class Announce(Action):
    """Put a note and an expected time on the status page, under each report that it reaches."""

    note = forms.CharField(
        required=False,
        max_length=300,
        widget=forms.Textarea({"rows": 3, "placeholder": "Delayed by a problem with order data."}),
        help_text="For stakeholders: plain words, and no table names.",
    )
    expected_at = SiteTimeField(label="Expected by", required=False)

    def __init__(self, incident: Incident, actor: Actor, data: Any = None) -> None:
        super().__init__(incident, actor, data)
        self.initial = {"note": incident.public_note, "expected_at": incident.expected_at}

    def clean_expected_at(self) -> datetime | None:
        expected_at: datetime | None = self.cleaned_data["expected_at"]
        if expected_at and expected_at <= timezone.now():
            raise forms.ValidationError("That time has passed.")
        return expected_at

    def perform(self) -> None:
        note, expected_at = self.cleaned_data["note"], self.cleaned_data["expected_at"]
        lifecycle.announce(self.incident, self.actor, " ".join(note.split()), expected_at)


class Merge(Action):
    """Take in another incident, as an effect of this one's root."""

    other = forms.ModelChoiceField(
        Incident.objects.all(),
        label="Other incident's number",
        widget=forms.NumberInput,
        error_messages={"invalid_choice": "There is no such incident."},
    )

    def perform(self) -> Incident:
        return lifecycle.merge(self.incident, self.actor, self.cleaned_data["other"])


class Split(Action):
    """Give one of its findings, with all that it explains, an incident of its own."""

    finding = forms.ModelChoiceField(Finding.objects.all(), widget=forms.NumberInput)

    def perform(self) -> Incident:
        return lifecycle.split(self.incident, self.actor, self.cleaned_data["finding"])


ACTIONS: dict[str, type[Action]] = {
    action.__name__.lower(): action for action in Action.__subclasses__()
}
