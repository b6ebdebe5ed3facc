"""An owner's answer to a destructive action."""

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.models import Token, User
from accounts.roles import Role
from incidents.lifecycle import CannotChange
from incidents.models import Action, Progress
from incidents.models.policies import UNFINISHED
from incidents.policies.owners import may_approve, owner_of
from incidents.policies.recording import BEGIN_WITHIN, move


def is_still_approved(action: Action) -> bool:
    if action.approver_id is None:  # Only an admin's token speaks for an owner.
        tokens = Token.objects.filter(role=Role.ADMIN, revoked_at=None)
        named = tokens.filter(name=action.approved_by.removeprefix("token "))
        return any(not token.has_expired for token in named)
    person = User.objects.filter(id=action.approver_id, is_active=True).first()
    return bool(person and may_approve(Actor(person.username, person.role, person.id), action))


@transaction.atomic
def approve(action_id: int, actor: Actor) -> Action:
    action, now = Action.objects.select_for_update(no_key=True).get(id=action_id), timezone.now()
    if not may_approve(actor, action):
        owner = f"{owner_of(action)}, its owner, or " if owner_of(action) else ""
        raise CannotChange(f"Only {owner}an admin may approve this.")
    if action.state != Progress.AWAITING:
        raise CannotChange("It no longer awaits approval.")
    if action.expires_at and action.expires_at <= now:
        raise CannotChange("The request has expired.")
    action.approved_by, action.approver_id = actor.name, actor.person_id
    action.due_at, action.expires_at = now, now + BEGIN_WITHIN
    move(action, Progress.DUE, "Approved.", now, actor)
    return action


@transaction.atomic
def cancel(action_id: int, actor: Actor) -> Action:
    """Any editor may stop an action. What an orchestrator has been asked for still runs."""
    action = Action.objects.select_for_update(no_key=True).get(id=action_id)
    if action.state not in UNFINISHED:
        raise CannotChange("It has already ended.")
    move(action, Progress.CANCELLED, f"{actor.name} cancelled it", timezone.now(), actor)
    return action


ANSWERS = {"approve": approve, "cancel": cancel}
