"""Checks what someone states of a policy, and saves it as a new version."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import msgspec
from cronsim import CronSim, CronSimError
from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from accounts.models import Team
from catalog import sql
from catalog.assets.names import NoSuchDataset, find_dataset
from catalog.fields import DurationField, NamesField
from catalog.models import Asset, State
from incidents.models import Mode, Policy
from incidents.policies.conditions import MAX_LENGTH, BadCondition, check_values, compiled
from incidents.policies.deciding import next_time
from incidents.policies.orders import OrdersField, as_text
from incidents.policies.rules import USUAL_LIMIT, Rule, Scope, Trigger, Verb
from incidents.policies.switching import look_again, may_change

MOST_POLICIES, MOST_IN_SCOPE = 1_000, 200
LONGEST_WAIT = timedelta(days=1)


class PolicyForm(forms.Form):
    name = forms.CharField(max_length=100)
    description = forms.CharField(required=False, max_length=500)
    owner = forms.CharField(
        required=False,
        max_length=100,
        help_text="A team. Only it and admins can change the policy.",
    )
    trigger = forms.ChoiceField(
        choices=Trigger.choices,
        error_messages={"invalid_choice": f"Give one of {', '.join(Trigger.values)}."},
    )
    cron = forms.CharField(
        required=False, max_length=100, help_text="For a schedule, such as 0 6 * * *."
    )
    after = DurationField(required=False, label="Wait", help_text="Before deciding, such as 30m.")
    teams = NamesField(
        MOST_IN_SCOPE,
        rows=1,
        label="Only datasets of these teams",
        help_text="One a line, here and below. With none of the three, it covers everything.",
    )
    tags = NamesField(MOST_IN_SCOPE, rows=1, label="Only with one of these tags")
    datasets = NamesField(MOST_IN_SCOPE, rows=1, label="Only these datasets")
    condition = forms.CharField(
        required=False,
        max_length=MAX_LENGTH,
        widget=forms.Textarea({"rows": 2, "class": "name", "spellcheck": "false"}),
        help_text="In CEL, over the signals listed here. Empty always holds.",
    )
    actions = OrdersField(max_length=5_000, help_text=f"One a line: {', '.join(Verb.values)}.")
    limit = forms.IntegerField(
        required=False, min_value=1, max_value=10_000, label="Most firings an hour"
    )

    def __init__(
        self, data: Any, policy: Policy | None, actor: Actor, bound: list[Asset] | None = None
    ) -> None:
        """`bound` holds the scope's datasets, where the caller has found them already."""
        super().__init__(data, initial=_as_written(policy) if policy else {"limit": USUAL_LIMIT})
        self.policy, self.actor, self.bound = policy or Policy(), actor, bound or []

    def clean_name(self) -> str:
        name: str = " ".join(self.cleaned_data["name"].split())
        others = Policy.objects.exclude(id=self.policy.id)
        if others.filter(name__iexact=name).exists():
            raise forms.ValidationError("Another policy has this name.")
        if others.count() >= MOST_POLICIES:
            raise forms.ValidationError(f"There can be at most {MOST_POLICIES:,} policies.")
        return name

    def clean_owner(self) -> Team | None:
        name = self.cleaned_data["owner"]
        if name and not (team := Team.objects.filter(name__iexact=name).first()):
            raise forms.ValidationError(f"No team is named {name}. An admin can add it.")
        return team if name else None

    def clean_cron(self) -> str:
        cron: str = " ".join(self.cleaned_data["cron"].split())
        if (self.cleaned_data.get("trigger") == Trigger.SCHEDULE) != bool(cron):
            raise forms.ValidationError("A schedule needs this, and no other trigger takes it.")
        try:
            if not cron or (len(cron.split()) == 5 and _has_times(cron)):
                return cron
        except CronSimError:
            pass
        raise forms.ValidationError("Give five fields, such as 0 6 * * * for six each morning.")

    def clean_after(self) -> timedelta:
        after: timedelta = self.cleaned_data["after"] or timedelta(0)
        if after and self.cleaned_data.get("trigger") == Trigger.SCHEDULE:
            raise forms.ValidationError("A schedule does not wait.")
        if after > LONGEST_WAIT:
            raise forms.ValidationError("Give at most 1 day.")
        return after

    def clean_datasets(self) -> list[Asset]:
        datasets = Asset.objects.visible_to(self.actor).datasets()
        try:
            return self.bound or [find_dataset(datasets, n) for n in self.cleaned_data["datasets"]]
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None

    def clean_condition(self) -> str:
        text: str = self.cleaned_data["condition"].replace("\r\n", "\n")
        try:
            check_values(text)
        except BadCondition as error:
            raise forms.ValidationError(str(error)) from None
        return text

    def clean(self) -> None:
        super().clean()
        if self.errors or not self.is_changed:
            return
        for team in filter(None, (self.policy.team, self.cleaned_data["owner"])):
            if not may_change(self.actor, team):
                raise forms.ValidationError(f"Only {team} or an admin may change its policies.")

    @property
    def rule(self) -> Rule:
        given = self.cleaned_data
        datasets = sorted({each.id for each in given["datasets"]})
        return Rule(
            given["trigger"],
            given["actions"],
            Scope(tuple(given["teams"]), tuple(given["tags"]), tuple(datasets)),
            given["condition"],
            given["after"],
            given["cron"],
            given["limit"] or USUAL_LIMIT,
        )

    @property
    def is_changed(self) -> bool:
        policy, given = self.policy, self.cleaned_data
        stored = policy.id and (policy.name, policy.description, policy.team, policy.rule)
        return stored != (given["name"], given["description"], given["owner"], self.rule)

    @transaction.atomic
    def save(self, by_yaml: bool = False) -> bool:
        """Returns whether anything changed. A changed rule is a new version, in dry run."""
        sql.take_lock(sql.Lock.POLICIES)
        if self.policy.id:
            self.policy = Policy.objects.get(id=self.policy.id)
        policy, given, rule, now = self.policy, self.cleaned_data, self.rule, timezone.now()
        if not self.is_changed and policy.is_set_by_yaml == by_yaml:
            return False
        is_new_version = not policy.id or policy.rule != rule
        policy.name, policy.description = given["name"], given["description"]
        policy.team, policy.is_set_by_yaml = given["owner"], by_yaml
        if is_new_version:
            policy.version, policy.mode = policy.version + 1, Mode.DRY_RUN
            policy.rule, policy.definition = rule, msgspec.to_builtins(rule)
            policy.trigger, policy.next_at = rule.trigger, next_time(rule, now)
            policy.sees_successes = sees_successes(rule)
        policy.save()
        if is_new_version:
            made = {"made_by": self.actor.name, "made_at": now}
            policy.versions.create(number=policy.version, definition=policy.definition, **made)
            look_again(now)
        details = {"version": policy.version, "rule": policy.definition}
        audit(self.actor, "policy.defined", policy.name, owner=str(policy.team or ""), **details)
        return True


def sees_successes(rule: Rule) -> bool:
    is_other = rule.trigger != Trigger.RUN_ENDED
    return is_other or compiled(rule.condition).may_hold({"run.state": State.SUCCEEDED.value})


def _has_times(cron: str) -> bool:
    return bool(list(islice(CronSim(cron, datetime.now(UTC)), 1)))


def _as_written(policy: Policy) -> dict[str, object]:
    rule = policy.rule
    return {
        "name": policy.name,
        "description": policy.description,
        "owner": policy.team.name if policy.team else "",
        "trigger": rule.trigger,
        "cron": rule.cron,
        "after": rule.after or "",
        "teams": "\n".join(rule.scope.teams),
        "tags": "\n".join(rule.scope.tags),
        "datasets": "\n".join(a.address for a in Asset.objects.filter(id__in=rule.scope.datasets)),
        "condition": rule.condition,
        "actions": as_text(rule.orders),
        "limit": rule.limit,
    }
