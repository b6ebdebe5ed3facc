"""Puts each decision, and each turn of its actions, in the audit log and on the timeline."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from accounts.actors import Actor
from accounts.audit import audit
from incidents.alerts.wording import local_time
from incidents.models import Action, Decision, Entry, Outcome, Progress
from incidents.models.policies import UNFINISHED
from incidents.policies.actions.base import calls_of
from incidents.policies.actions.reruns import reruns_of
from incidents.policies.actions.telling import tell_owner
from incidents.policies.owners import owner_of
from incidents.policies.rules import Verb
from incidents.policies.situations import Situation
from incidents.policies.weighing import RERUNNING, Verdict
from outbox.models import Message, Site
from outbox.notices import clipped

# How long an owner has to answer; and how long an action that may be done has to begin.
ANSWER_WITHIN, BEGIN_WITHIN = timedelta(hours=24), timedelta(hours=2)


def record(decision: Decision, situation: Situation, verdict: Verdict, is_live: bool) -> None:
    """`decision` comes with who decided, and when. Saving its actions is what starts them."""
    now = decision.decided_at
    decision.trigger, decision.subject = situation.trigger, situation.subject
    decision.headline, decision.dataset = clipped(situation.headline, 500), situation.dataset
    decision.run_id = situation.own_run.id if situation.own_run else None
    decision.incident = situation.incident
    decision.inputs, decision.reason = verdict.inputs, verdict.reason
    acting = Outcome.ACTED if is_live else Outcome.WOULD_ACT
    decision.outcome = acting if verdict.doing else Outcome.DECLINED
    decision.save()
    text, rerun = in_words(verdict, is_live), None
    for action in verdict.actions:
        action.decision = decision
        action.follows = rerun if action.verb == Verb.RELEASE else None
        if not is_live and action.state != Progress.DECLINED:
            action.state, action.key = Progress.DRY_RUN, None
        elif action.state == Progress.AWAITING:
            ask_for_approval(action, now)
        elif action.state == Progress.DUE:
            action.due_at, action.expires_at = now, now + BEGIN_WITHIN
        action.save()
        rerun = action if action.verb in RERUNNING else rerun
    actions = [
        {"action": each.summary, "state": each.state, "reason": each.result, "key": each.key}
        for each in verdict.actions
    ]
    details = {"condition": decision.condition, "inputs": decision.inputs, "actions": actions}
    _tell(decision, decision.acting, decision.outcome, text, now, details)


def in_words(verdict: Verdict, is_live: bool) -> str:
    if not verdict.doing:
        return f"Did not act, because {verdict.reason}."
    sentences = [f"Stopped retrying, because {verdict.objection}."] if verdict.objection else []
    for action in verdict.actions:
        verb = f"{action.summary[0].lower()}{action.summary[1:]}"
        if action.state == Progress.DECLINED:
            sentences.append(f"Did not {verb}, because {action.result}.")
        else:
            wait = ", once its owner approves" if action.state == Progress.AWAITING else ""
            sentences.append(f"{'Decided to' if is_live else 'Would'} {verb}{wait}.")
    return " ".join(sentences)


def ask_for_approval(action: Action, now: datetime) -> None:
    action.state, action.approved_by, action.approver = Progress.AWAITING, "", None
    action.due_at, action.expires_at = now, now + ANSWER_WITHIN
    facts = [
        ("Because", action.decision.headline),
        ("Asked by", action.decision.actor),
        ("Expires", local_time(now + ANSWER_WITHIN, Site.load())),
    ]
    title = f"Approve? {action.summary}"
    tell_owner(action, owner_of(action), "approval_requested", title, facts, now)


def move(
    action: Action, state: Progress, result: str, now: datetime, actor: Actor | None = None
) -> None:
    """Saves the action in its new state."""
    action.state, action.result = state, result
    key = str(action.key)
    if state not in UNFINISHED:
        action.due_at, action.ended_at = None, now
        if state != Progress.SUCCEEDED:
            _withdraw(action)
    action.save()
    said = (
        f"Not done, because {result}." if state in (Progress.DECLINED, Progress.CANCELLED) else ""
    )
    said = f"Stopped, because {result}." if said and action.began_at else said
    said = said or (f"Failed. {result}" if state == Progress.FAILED else result)
    details = {"summary": action.summary, "key": key, "result": result}
    decision = action.decision
    text = f"{action.summary}: {said[:1].lower()}{said[1:]}"
    _tell(decision, actor or decision.acting, f"action_{state}", text, now, details)


def _withdraw(action: Action) -> None:
    """Takes back the calls that have not arrived, and lets what was not done be asked for again."""
    calls = calls_of(action)
    Message.objects.filter(id__any=[each.id for each in calls], delivered_at=None).delete()
    is_cleared = any(rerun.task and rerun.asked_at for rerun in reruns_of(action))
    if action.verb == Verb.BACKFILL or not (is_cleared or any(c.delivered_at for c in calls)):
        action.key = None


def _tell(
    decision: Decision,
    actor: Actor,
    what: str,
    text: str,
    now: datetime,
    details: Mapping[str, object],
) -> None:
    policy = decision.policy.name if decision.policy else None
    if incident := decision.incident:
        version = f" (version {decision.version})" if policy else ""
        Entry.objects.create(
            incident_id=incident.merged_into_id or incident.id,
            happened_at=now,
            actor=actor.name + (version if actor.name == decision.actor else ""),
            kind="policy",
            text=text,
        )
    about = {"decision": decision.id, "policy": policy, "version": decision.version, "text": text}
    audit(actor, f"policy.{what}", decision.headline, **about, **details)
