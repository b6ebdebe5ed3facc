from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from incidents.models import Action
from incidents.policies.actions import backfill, holding, reruns, retry, telling
from incidents.policies.actions.base import Proposal, Step
from incidents.policies.rules import Verb


class Doing(NamedTuple):
    propose: Callable[..., Proposal]  # From a situation and an order.
    advance: Callable[[Action, datetime], Step]
    options: tuple[str, ...]  # As YAML names them. The first can be given without its name.


VERBS: dict[str, Doing] = {
    Verb.RETRY: Doing(retry.propose, reruns.advance, ("at_most", "webhook")),
    Verb.BACKFILL: Doing(backfill.propose, reruns.advance, ("lookback", "webhook")),
    Verb.ADVISE: Doing(telling.propose_advice, telling.advise, ("note",)),
    Verb.ESCALATE: Doing(telling.propose_escalation, telling.escalate, ("channel", "note")),
    Verb.MUTE: Doing(holding.propose_mute, holding.mute, ("duration",)),
    Verb.QUARANTINE: Doing(holding.propose_quarantine, holding.quarantine, ("note",)),
    Verb.RELEASE: Doing(holding.propose_release, holding.release, ("note",)),
    Verb.WEBHOOK: Doing(telling.propose_call, telling.call, ("channel", "purpose", "note")),
}
