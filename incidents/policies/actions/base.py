"""What every verb gives: a proposal, which changes nothing, and then steps that carry it out."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from catalog.models import Asset
from incidents.models import Action, Progress
from incidents.policies.situations import Situation
from outbox.delivery import add_to_outbox
from outbox.models import Channel, Medium, Message, Site
from outbox.notices import Notice, clipped


class Declined(Exception):
    """Its text follows "because"."""


class AtBound(Declined):
    pass


@dataclass
class Proposal:
    summary: str
    identity: tuple[object, ...] = ()  # What makes two the same; with none, each decision's is new.
    plan: dict[str, Any] = field(default_factory=dict)
    is_destructive: bool = False
    series: str | None = None


class Step(NamedTuple):
    state: Progress
    result: str = ""
    goes_on: bool = False  # Look again at once, after what it noted has been committed.


def datasets_of(situation: Situation) -> list[Asset]:
    if not situation.datasets:
        raise Declined("it concerns no known dataset")
    return situation.datasets


def webhook_named(name: str) -> Channel:
    hooks = Channel.objects.shared().filter(name__iexact=name, medium=Medium.WEBHOOK)
    if not (channel := hooks.filter(is_gone=False).first()):
        raise Declined(f"the webhook {name} is gone")
    return channel


def data_of(action: Action) -> dict[str, Any]:
    decision = action.decision
    return {
        "key": str(action.key),
        "policy": decision.policy.name if decision.policy else None,
        "version": decision.version,
        "actor": decision.actor,
        "approved_by": action.approved_by or None,
        "trigger": decision.trigger,
        "dataset": decision.dataset.name if decision.dataset else None,
        "run_id": decision.run_id and str(decision.run_id),
        "incident": decision.incident_id,
        "inputs": decision.inputs,
        "note": action.order.note,
        "url": Site.load().link(decision.get_absolute_url()),
    }


def call_webhook(action: Action, kind: str, now: datetime, **data: object) -> int:
    """Returns the message's id. It is sent once this step has been committed."""
    title = clipped(f"{action.summary}: {action.decision.headline}", 300)
    notice = Notice(f"policy.{kind}", title, data=data_of(action) | data)
    message = add_to_outbox(webhook_named(action.order.channel), notice, now)
    action.plan.setdefault("messages", []).append(message.id)
    action.began_at = action.began_at or now
    return message.id


def calls_of(action: Action) -> list[Message]:
    return list(Message.objects.filter(id__any=action.plan.get("messages", [])).defer("payload"))


def why_undelivered(action: Action) -> str:
    calls = calls_of(action)
    if len(calls) < len(action.plan.get("messages", [])):
        return f"The webhook {action.order.channel} was deleted."
    return next((f"The webhook failed. {call.error}" for call in calls if call.is_given_up), "")
