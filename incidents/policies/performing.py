"""Carries out actions a step at a time. Each step is one transaction, with its action locked."""

import logging
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.utils import timezone

from catalog.isolating import isolate
from catalog.lineage.rebuilding import Interval
from incidents.models import Action, Controls, Mode, Progress
from incidents.models.policies import UNFINISHED
from incidents.policies.actions import VERBS, backfill
from incidents.policies.actions.base import Declined, Step, calls_of
from incidents.policies.actions.reruns import (
    FAILED_AGAIN,
    LONGEST_STAGE,
    Rerun,
    is_all_asked,
    reruns_of,
)
from incidents.policies.actions.telling import tell_owner
from incidents.policies.approvals import is_still_approved
from incidents.policies.deciding import decide_due
from incidents.policies.noting import caught_up_to
from incidents.policies.owners import owner_of
from incidents.policies.recording import ask_for_approval, move
from incidents.policies.rules import Trigger, Verb
from incidents.policies.situations import Situation, situation_of
from incidents.policies.weighing import SWITCHED_OFF, check
from outbox.channels.failures import TIMEOUT_SECONDS, NotDelivered

logger = logging.getLogger(__name__)

# After a crash, a call that was on its way must land before Airflow's state is read again.
LEASE = timedelta(seconds=TIMEOUT_SECONDS)
LOOK_AGAIN, AFTER_NO_ANSWER = timedelta(seconds=3), timedelta(seconds=30)
WHILE_AWAITING = timedelta(minutes=1)
STEPS_BETWEEN_DECISIONS = 10


class Cancelled(Exception):
    """Its text follows "because"."""


def run_policies() -> None:
    """Decide and act until nothing is due."""
    has_more = True
    while has_more:
        has_more = decide_due(timezone.now())
        has_more |= all(take_a_step(timezone.now()) for _ in range(STEPS_BETWEEN_DECISIONS))


def take_a_step(now: datetime) -> bool:
    """Returns whether any action was due."""
    unlocked = Action.objects.select_for_update(skip_locked=True, no_key=True)
    with transaction.atomic():
        if not (due := unlocked.filter(due_at__lte=caught_up_to(now)).order_by("due_at", "id")[:1]):
            return False
        claimed = unlocked.filter(id=due[0].id, due_at=now + LEASE)
        Action.objects.filter(id=due[0].id).update(due_at=now + LEASE)
    with transaction.atomic():
        for _, error in isolate(list(claimed), lambda one: _step(one[0], now)):
            logger.error("Action %s broke.", due[0].id, exc_info=error)
            _fail(claimed.get(), f"Headwater could not do it ({type(error).__name__}).", now)
    return True


def _step(action: Action, now: datetime) -> None:
    was = action.state
    try:
        step = _guard(action, now) or VERBS[action.verb].advance(action, now)
    except (Declined, Cancelled) as reason:
        state = Progress.DECLINED if isinstance(reason, Declined) else Progress.CANCELLED
        return move(action, state, str(reason), now)
    except NotDelivered as failure:
        if failure.is_permanent or (action.began_at and now - action.began_at > 2 * LONGEST_STAGE):
            return _fail(action, failure.reason, now)
        action.due_at, action.result = timezone.now() + AFTER_NO_ANSWER, failure.reason
        return action.save()
    if step.state == Progress.FAILED:
        return _fail(action, step.result, now)
    if step.state == Progress.SUCCEEDED:
        action.began_at = action.began_at or now
    elif step.state != Progress.AWAITING:
        # The longer it has gone on, the less often it is looked at.
        pause = min(LOOK_AGAIN + (now - (action.began_at or now)) / 20, AFTER_NO_ANSWER)
        action.due_at = now if step.goes_on else timezone.now() + pause
    if step.state != was:
        return move(action, step.state, step.result or "Begun.", now)
    if step.state != Progress.AWAITING:
        action.result = ""  # It may hold why the last step got no answer.
    return action.save()


def _guard(action: Action, now: datetime) -> Step | None:
    """Looks again at all that allowed it. Returns a step if it has to wait."""
    decision, policy = action.decision, action.decision.policy
    if is_all_asked(action):  # There is nothing left to stop.
        return None
    if not (controls := Controls.load()).is_on or action.id <= controls.stopped_up_to:
        raise Cancelled(SWITCHED_OFF)
    if policy and (
        (policy.mode, policy.version) != (Mode.LIVE, decision.version)
        or action.id <= policy.stopped_up_to
    ):
        raise Cancelled("its policy has been changed or stopped")
    if action.state == Progress.AWAITING:
        if not action.expires_at or now >= action.expires_at:
            raise Cancelled("nobody approved it in time")
        _standing(action, now)
        action.due_at = min(action.expires_at, now + WHILE_AWAITING)
        return Step(Progress.AWAITING)
    if action.follows:
        if action.follows.state in UNFINISHED:
            return Step(Progress.DUE)
        if action.follows.state != Progress.SUCCEEDED:
            raise Cancelled(f"the {action.follows.verb} before it did not succeed")
    if _has_taken_effect(action):
        return None
    if action.approved_by and not is_still_approved(action):
        raise Cancelled(f"{action.approved_by} may no longer approve it")
    if action.follows:  # The fault is meant to be over by now.
        return None
    if action.expires_at and now >= action.expires_at:
        if action.approved_by:
            raise Cancelled("its approval expired before it could begin")
        return Step(Progress.FAILED, f"It could not begin in time. {action.result}".strip())
    situation = _standing(action, now)
    if policy and action.approved_by and (objection := check(policy.rule, situation).objection):
        raise Cancelled(objection.replace("does not hold", "no longer holds"))
    if action.verb == Verb.BACKFILL and not action.began_at:
        return _plan_again(action, situation, now)
    return None


def _standing(action: Action, now: datetime) -> Situation:
    """A person may also act on what is over."""
    decision, policy = action.decision, action.decision.policy
    situation = situation_of(decision.trigger, decision.subject, now)
    merged_id = decision.incident.merged_into_id if decision.incident else None
    if merged_id and decision.trigger == Trigger.INCIDENT_OPENED:
        situation = situation_of(decision.trigger, str(merged_id), now)
    if policy and situation:
        situation = situation.within(policy.rule.scope)
    if not situation:
        raise Cancelled("later events show no such fault")
    if policy and situation.why_over:
        raise Cancelled(situation.why_over)
    return situation


def _has_taken_effect(action: Action) -> bool:
    """Or may have: a call can land without its answer coming back."""
    is_cleared = any(rerun.last_try is not None for rerun in reruns_of(action))
    return is_cleared or any(call.delivered_at for call in calls_of(action))


def _plan_again(action: Action, situation: Situation, now: datetime) -> Step | None:
    """An approval covers the runs that were listed, and no others."""
    interval = Interval(*msgspec.convert(action.plan["interval"], tuple[datetime, datetime]))
    proposal = backfill.propose(situation, action.order, interval)
    listed = {rerun.work for rerun in reruns_of(action)}
    wanted = {rerun.work for rerun in msgspec.convert(proposal.plan["reruns"], list[Rerun])}
    action.plan, action.summary = proposal.plan, proposal.summary
    if proposal.is_destructive and not (action.approved_by and wanted <= listed):
        ask_for_approval(action, now)
        return Step(Progress.AWAITING, "Its plan has grown, and needs approving again.")
    return None


def _fail(action: Action, reason: str, now: datetime) -> None:
    # A retry's failed run is an occasion of its own, and is retried or escalated as one.
    if not (action.verb == Verb.RETRY and reason.endswith(FAILED_AGAIN)):
        facts = [("Because", action.decision.headline), ("What happened", reason)]
        tell_owner(
            action, owner_of(action), "action_failed", f"Failed: {action.summary}", facts, now
        )
    move(action, Progress.FAILED, reason, now)
