"""What a rule makes of a situation. It changes nothing, so simulations and drills share it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from catalog.parsing.digests import key_of
from catalog.wording import counted
from incidents.models import Action, Progress
from incidents.policies.actions import VERBS
from incidents.policies.actions.base import AtBound, Declined
from incidents.policies.conditions import BadCondition, compiled
from incidents.policies.rules import Order, Rule, Verb
from incidents.policies.signals import as_recorded, read_signals
from incidents.policies.situations import Situation

DOES_NOT_HOLD = "its condition does not hold"
SWITCHED_OFF = "all actions are switched off"
RERUNNING = (Verb.RETRY, Verb.BACKFILL)

IsTaken = Callable[[str], bool]


@dataclass
class Verdict:
    inputs: dict[str, object] = field(default_factory=dict)
    actions: list[Action] = field(default_factory=list)  # Not saved, and with no decision yet.
    objection: str = ""

    @property
    def doing(self) -> list[Action]:
        return [action for action in self.actions if action.state != Progress.DECLINED]

    @property
    def reason(self) -> str:
        """Why it does nothing, or only escalates."""
        declined = dict.fromkeys(action.result for action in self.actions if action.result)
        return self.objection or ("" if self.doing else ", and ".join(declined))

    def is_uneventful(self, situation: Situation) -> bool:
        return situation.is_routine and self.objection == DOES_NOT_HOLD


def is_key_taken(key: str) -> bool:
    return Action.objects.filter(key=key).exists()


def weigh(
    rule: Rule, situation: Situation, key: str, limit: str = "", is_taken: IsTaken = is_key_taken
) -> Verdict:
    """`key` names this policy's occasion. `limit` is why it may not fire now, if it may not."""
    verdict = check(rule, situation)
    verdict.objection = verdict.objection or limit
    is_last = False
    for position, order in enumerate(() if verdict.objection else rule.orders):
        more = {"is_last": is_last} if order.verb == Verb.RELEASE else {}
        action = propose(situation, order, f"{key} {position}", is_taken, **more)
        verdict.actions.append(action)
        is_last |= order.verb in RERUNNING
    if _has_given_up(rule, situation, verdict):
        note = f"Still failing after {counted(situation.retries.count(), 'attempt')} to retry it"
        if not any(action.verb == Verb.ESCALATE for action in verdict.doing):
            escalation = propose(situation, Order(Verb.ESCALATE, note=note), key, is_taken)
            verdict.actions.append(escalation)
    return verdict


def check(rule: Rule, situation: Situation) -> Verdict:
    """Whether the fault stands and the condition holds."""
    try:
        condition = compiled(rule.condition)
        inputs = read_signals(situation, condition.signals)
    except BadCondition as error:
        return Verdict(objection=f"its condition is no longer valid: {str(error).rstrip('.')}")
    try:
        objection = situation.why_over or ("" if condition.holds(inputs) else DOES_NOT_HOLD)
    except BadCondition as error:
        objection = f"its condition could not be worked out: {str(error).rstrip('.')}"
    return Verdict(as_recorded(inputs), objection=objection)


def propose(
    situation: Situation, order: Order, key: str, is_taken: IsTaken = is_key_taken, **more: object
) -> Action:
    action = Action(verb=order.verb, options=msgspec.to_builtins(order), state=Progress.DECLINED)
    action.summary = str(Verb(order.verb).label)
    try:
        proposal = VERBS[order.verb].propose(situation, order, **more)
    except Declined as reason:
        action.result, action.plan = str(reason), {"is_at_bound": isinstance(reason, AtBound)}
        return action
    action.summary = proposal.summary
    if is_taken(key := key_of(order.verb, *map(str, proposal.identity or [key]))):
        action.result = "that has already been asked for"
        return action
    action.key, action.series, action.plan = key, proposal.series, proposal.plan
    action.state = Progress.AWAITING if proposal.is_destructive or order.approval else Progress.DUE
    return action


def _has_given_up(rule: Rule, situation: Situation, verdict: Verdict) -> bool:
    """Whether work that Headwater retried has failed again, and this rule retries it no more."""
    if not rule.retries:
        return False
    if situation.is_routine or situation.why_over:
        return False
    is_at_bound = any(action.plan.get("is_at_bound") for action in verdict.actions)
    if not ((is_at_bound or verdict.objection) and (last := situation.retries.last())):
        return False
    # Another policy's retries are that policy's to give up.
    policy = last.decision.policy
    return is_at_bound or (policy is not None and policy.rule == rule)
