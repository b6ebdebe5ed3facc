"""The same actions, under the same guards, when a person asks for one on a run or an incident."""

from typing import Any
from uuid import uuid4

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from catalog import sql
from catalog.assets.owning import speaks_for
from catalog.fields import MomentField
from catalog.lineage.rebuilding import Interval
from incidents.gate.holding import may_hold
from incidents.models import Decision, Progress
from incidents.policies.deciding import Limits
from incidents.policies.orders import OrderForm
from incidents.policies.recording import record
from incidents.policies.rules import Verb
from incidents.policies.situations import Situation
from incidents.policies.weighing import SWITCHED_OFF, Verdict, is_key_taken, propose
from outbox.models import Channel, Medium

LAST_YEAR = 2199


class RequestForm(OrderForm):
    def __init__(self, verb: str, data: Any = None) -> None:
        super().__init__(verb, data)
        for name in ("at_most", "lookback"):
            self.fields.pop(name, None)
        if verb == Verb.BACKFILL:
            self.fields["start"] = MomentField(
                last_year=LAST_YEAR,
                label="From",
                help_text="In UTC. Empty for the fault's own interval.",
            )
            self.fields["end"] = MomentField(last_year=LAST_YEAR, label="Until, not including")
        # A double click, or a client that sends again, asks once.
        self.fields["key"] = forms.CharField(
            required=False, max_length=100, initial=uuid4, widget=forms.HiddenInput
        )

    def offer(self, channels: list[Channel]) -> "RequestForm":
        """On a page, channels are chosen from a list."""
        for name in self.fields.keys() & {"channel", "webhook"}:
            names = [
                each.name
                for each in channels
                if each.medium == Medium.WEBHOOK or self.verb == Verb.ESCALATE
            ]
            usual = "The owner's next in line" if self.verb == Verb.ESCALATE else "None"
            blank = [] if self.fields[name].required else [("", usual)]
            self.fields[name].widget = forms.Select(choices=[*blank, *((n, n) for n in names)])
        return self

    def clean(self) -> None:
        super().clean()
        start, end = self.cleaned_data.get("start"), self.cleaned_data.get("end")
        if not self.errors and (start or end) and not (start and end and start < end):
            self.add_error("end", "Give both times, the earlier one first.")

    @transaction.atomic
    def submit(self, situation: Situation, actor: Actor) -> Decision:
        sql.take_lock(sql.Lock.POLICIES)
        given, now = self.cleaned_data, timezone.now()
        key = f"{actor.name} {self.verb} {situation.subject} {given['key'] or uuid4()}"
        if earlier := Decision.objects.filter(key=key, policy=None).first():
            return earlier
        limits, verdict = Limits(now), Verdict()
        verdict.objection = limits.objection(None) if limits.controls.is_on else SWITCHED_OFF
        if not verdict.objection:
            more = {"interval": Interval(given["start"], given["end"])} if given.get("end") else {}
            order = self.order(approval=not _may_do(actor, self.verb, situation))
            verdict.actions = [action := propose(situation, order, key, is_key_taken, **more)]
            # Releasing is what the owner would be asked to approve.
            if (
                self.verb == Verb.RELEASE
                and action.state == Progress.AWAITING
                and not order.approval
            ):
                action.state, action.approved_by = Progress.DUE, actor.name
                action.approver_id = actor.person_id
        decision = Decision(key=key, actor=actor.name, arose_at=now, decided_at=now)
        record(decision, situation, verdict, is_live=True)
        return decision


def _may_do(actor: Actor, verb: str, situation: Situation) -> bool:
    """The gate is its owner's, so anyone else's request waits for them."""
    check = {Verb.QUARANTINE.value: may_hold, Verb.RELEASE.value: speaks_for}.get(verb)
    return not check or all(check(actor, dataset) for dataset in situation.datasets)
