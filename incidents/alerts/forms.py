from datetime import timedelta
from typing import Any

from django import forms

from accounts.actors import Actor
from accounts.audit import audit
from catalog.fields import DurationField, RunbookField
from incidents.models import Escalation, Route
from outbox.models import Channel

STEPS = (1, 2, 3)


class RouteForm(forms.ModelForm[Route]):
    channels = forms.ModelMultipleChoiceField(
        Channel.objects.shared(),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none, its incidents go to the default channels.",
    )
    runbook = RunbookField(help_text="For its datasets that have none of their own.")

    class Meta:
        model = Route
        fields = ["channels", "pages_on_learned", "runbook"]
        labels = {"pages_on_learned": "Page for a learned finding, even with no second signal"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        saved = Escalation.objects.filter(route=self.instance.team_id)
        for number, step in zip(STEPS, saved, strict=False):
            self.initial.update({f"after_{number}": step.after, f"to_{number}": step.channel_id})
        for number in STEPS:
            self.fields[f"after_{number}"] = DurationField(
                label=f"Escalation {number}: if nobody has acknowledged a page after",
                required=False,
            )
            self.fields[f"to_{number}"] = forms.ModelChoiceField(
                Channel.objects.shared(), label="Then page", required=False, empty_label="Nobody"
            )

    def clean(self) -> None:
        super().clean()
        for number in STEPS:
            names = (f"after_{number}", f"to_{number}")
            missing = [name for name in names if not self.cleaned_data.get(name)]
            if len(missing) == 1 and self.errors.keys().isdisjoint(names):
                self.add_error(missing[0], "Give both a time and a channel, or neither.")

    def save_as(self, actor: Actor) -> None:
        route = self.save()
        steps: list[tuple[timedelta | None, Channel]] = [
            (self.cleaned_data[f"after_{number}"], self.cleaned_data[f"to_{number}"])
            for number in STEPS
        ]
        route.escalations.all().delete()
        Escalation.objects.bulk_create(
            Escalation(route=route, after=after, channel=channel)
            for after, channel in steps
            if after
        )
        audit(actor, "route.defined", route.team.name)
