"""Reads actions as people write them: `retry`, `mute: 30m` or `webhook: {channel: ops}`."""

from datetime import timedelta
from difflib import get_close_matches
from typing import Any

import msgspec
import yaml
from django import forms

from catalog.fields import DurationField
from catalog.wording import duration_in_words
from incidents.policies.actions import VERBS
from incidents.policies.rules import ROLLBACK, Order, Verb
from outbox.models import Channel, Medium

MOST_ORDERS, MOST_RETRIES = 10, 10
USUAL_MUTE, LONGEST_MUTE, LONGEST_LOOKBACK = timedelta(minutes=30), timedelta(1), timedelta(90)
PURPOSES = (ROLLBACK, "throttle", "ticket")
YES, NO = ("true", "yes", "on"), ("false", "no", "off")


class OrderForm(forms.Form):
    """One action's options, under the names that YAML gives them."""

    at_most = forms.IntegerField(required=False, min_value=1, max_value=MOST_RETRIES)
    lookback = DurationField(required=False)
    duration = DurationField(required=False, label="For", initial="30m", help_text="At most 1 day.")
    webhook = forms.CharField(
        required=False, max_length=150, help_text="For jobs that no connected Airflow runs."
    )
    channel = forms.CharField(required=False, max_length=150)
    purpose = forms.ChoiceField(
        required=False,
        choices=[("", "Other"), *((each, each.capitalize()) for each in PURPOSES)],
        error_messages={"invalid_choice": f"Give one of {', '.join(PURPOSES)}."},
    )
    note = forms.CharField(required=False, max_length=300)

    def __init__(self, verb: str, data: Any = None) -> None:
        super().__init__(data, auto_id=f"{verb}-%s")
        self.verb = verb
        self.fields = {name: self.fields[name] for name in VERBS[verb].options}
        if verb == Verb.WEBHOOK:
            self.fields["channel"].required = True

    def clean_duration(self) -> timedelta:
        return _at_most(self.cleaned_data["duration"] or USUAL_MUTE, LONGEST_MUTE)

    def clean_lookback(self) -> timedelta:
        return _at_most(self.cleaned_data["lookback"] or timedelta(0), LONGEST_LOOKBACK)

    def clean_webhook(self) -> str:
        return _channel_named(self.cleaned_data["webhook"], is_webhook=True)

    def clean_channel(self) -> str:
        return _channel_named(self.cleaned_data["channel"], self.verb == Verb.WEBHOOK)

    def order(self, approval: bool = False) -> Order:
        given = {n: v for n in VERBS[self.verb].options if (v := self.cleaned_data.get(n))}
        given["channel"] = given.pop("webhook", "") or given.get("channel", "")
        return Order(self.verb, approval=approval, **given)


class OrdersField(forms.CharField):
    widget = forms.Textarea({"rows": 4, "class": "name", "spellcheck": "false"})

    def clean(self, value: Any) -> tuple[Order, ...]:
        try:
            written = yaml.load(super().clean(value), yaml.CBaseLoader)
        except (yaml.YAMLError, RecursionError):
            raise forms.ValidationError("Give one action a line, such as: - mute: 30m") from None
        entries = written if isinstance(written, list) else [written]
        if not 0 < len(entries) <= MOST_ORDERS:
            raise forms.ValidationError(f"Give from 1 to {MOST_ORDERS} actions.")
        orders = tuple(map(_order, entries))
        if len(set(orders)) < len(orders):
            raise forms.ValidationError("An action is given twice.")
        return orders


def as_text(orders: tuple[Order, ...]) -> str:
    """As `OrdersField` reads them."""
    entries: list[object] = []
    for order in orders:
        options = VERBS[order.verb].options
        given = {
            "webhook" if name == "channel" and "webhook" in options else name: (
                duration_in_words(value, 4) if isinstance(value, timedelta) else value
            )
            for name in msgspec.to_builtins(order)
            if name != "verb" and (value := getattr(order, name))
        }
        short = given[options[0]] if given.keys() == {options[0]} else given
        entries.append({str(order.verb): short} if given else str(order.verb))
    return yaml.safe_dump(entries, allow_unicode=True, sort_keys=False, width=200).strip()


def _order(entry: object) -> Order:
    if isinstance(entry, str):
        entry = {entry: ""}
    if not (isinstance(entry, dict) and len(entry) == 1):
        raise forms.ValidationError(
            "Give each action a line of its own, with its options inside it: "
            "- webhook: {channel: ops, purpose: ticket}"
        )
    [(verb, given)] = entry.items()
    if (verb := verb.lower()) not in VERBS:
        raise forms.ValidationError(f"There is no action {verb[:50]}. {_advice(verb, Verb.values)}")
    known = [*VERBS[verb].options, "approval"]
    if isinstance(given, str):
        given = {} if given.lower() == "true" else {known[0]: given}
    if not (isinstance(given, dict) and all(isinstance(each, str) for each in given.values())):
        raise forms.ValidationError(f"{verb}: Give one value for each option.")
    for name in given.keys() - known:
        raise forms.ValidationError(f"{verb}: It has no option {name[:50]}. {_advice(name, known)}")
    if (approval := given.get("approval", "false").lower()) not in (*YES, *NO):
        raise forms.ValidationError(f"{verb}: approval: Give true or false.")
    form = OrderForm(verb, given)
    for name, errors in form.errors.items():
        raise forms.ValidationError(f"{verb}: {name}: {errors[0]}")
    return form.order(approval in YES)


def _channel_named(name: str, is_webhook: bool) -> str:
    if not name:
        return ""
    channels = Channel.objects.shared().filter(**({"medium": Medium.WEBHOOK} if is_webhook else {}))
    if channel := channels.filter(name__iexact=name).first():
        return channel.name
    names = list(channels.values_list("name", flat=True))
    hint = _advice(name, names) if names else "An admin can add one."
    raise forms.ValidationError(f"No {'webhook ' * is_webhook}channel is named {name}. {hint}")


def _advice(word: str, known: list[str]) -> str:
    close = get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Expected one of {', '.join(known[:20])}."


def _at_most(duration: timedelta, longest: timedelta) -> timedelta:
    if duration > longest:
        raise forms.ValidationError(f"Give at most {duration_in_words(longest)}.")
    return duration
