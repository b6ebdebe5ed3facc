"""Moves a policy between dry run, live and paused, and switches all actions off and on."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from accounts.models import Team
from catalog import sql
from catalog.assets.owning import speaks_for
from catalog.models import Asset
from incidents.lifecycle import CannotChange
from incidents.models import Action, Controls, Mode, Policy
from incidents.policies.deciding import next_time


def may_change(actor: Actor, team: Team | None) -> bool:
    return speaks_for(actor, Asset(owner=team.name)) if team else actor.can_edit


@transaction.atomic
def set_mode(policy_id: int, mode: str, version: int | None, actor: Actor) -> Policy:
    """`version` is the one that they looked at, so that nobody approves what they have not seen."""
    sql.take_lock(sql.Lock.POLICIES)
    policy, now = Policy.objects.get(id=policy_id), timezone.now()
    if mode == Mode.LIVE and not actor.is_admin:
        raise CannotChange("Only an admin may approve a policy to go live.")
    if not may_change(actor, policy.team):
        raise CannotChange(f"Only {policy.team} or an admin may change its policies.")
    if mode == Mode.LIVE and version is None:
        raise CannotChange(f"Give the version that you reviewed. It is at {policy.version} now.")
    if mode == Mode.LIVE and version != policy.version:
        raise CannotChange(f"It is at version {policy.version} now. Review that one first.")
    if mode != policy.mode:
        policy.mode = mode
        policy.stopped_up_to = policy.stopped_up_to if mode == Mode.LIVE else _last_action_id()
        policy.next_at = None if mode == Mode.PAUSED else next_time(policy.rule, now)
        policy.save()
        if mode == Mode.LIVE:
            policy.versions.filter(number=policy.version).update(
                approved_by=actor.name, approved_at=now
            )
        look_again(now)
        audit(actor, f"policy.{mode}", policy.name, version=policy.version)
    return policy


@transaction.atomic
def set_controls(actor: Actor, is_on: bool | None = None, limit: int | None = None) -> Controls:
    """Any editor can pull the switch. The rest is for admins."""
    sql.take_lock(sql.Lock.POLICIES)
    controls = Controls.load()
    if (is_on or limit is not None) and not actor.is_admin:
        raise CannotChange("Only an admin may switch actions on, or change the limit.")
    controls.is_on = controls.is_on if is_on is None else is_on
    controls.stopped_up_to = controls.stopped_up_to if controls.is_on else _last_action_id()
    controls.limit = limit or controls.limit
    controls.save()
    look_again(timezone.now())
    audit(actor, "policy.controls_set", "all policies", is_on=controls.is_on, limit=controls.limit)
    return controls


def _last_action_id() -> int:
    """Those up to it stay stopped, even if no worker looks before the switch is on again."""
    return Action.objects.values_list("id", flat=True).last() or 0


def look_again(now: datetime) -> None:
    """So that what may no longer be done is cancelled at once."""
    waiting = Action.objects.filter(due_at__gt=now)
    free = waiting.select_for_update(skip_locked=True, no_key=True).values_list("id", flat=True)
    Action.objects.filter(id__in=list(free)).update(due_at=now)
