"""The verbs that hold something back: mute, quarantine and release."""

from datetime import datetime

from django.db.models import QuerySet

from catalog import sql
from catalog.lineage.walking import walk
from catalog.models import Asset
from catalog.wording import counted, duration_in_words
from incidents.alerts.wording import listed
from incidents.gate.holding import ACTIONS as GATE_ACTIONS
from incidents.models import Action, DownstreamMute, Incident, IncidentState, Progress, Quarantine
from incidents.policies.actions.base import Declined, Proposal, Step, datasets_of
from incidents.policies.rules import Order
from incidents.policies.situations import Situation
from outbox.notices import clipped

BY_POLICY = "policy: "  # Begins a policy's name as an actor. No user name has a space.


def propose_mute(situation: Situation, order: Order) -> Proposal:
    datasets = datasets_of(situation)
    ids, names = [each.id for each in datasets], listed([each.name for each in datasets])
    # Or a fault that keeps firing would keep what is downstream muted for ever.
    if DownstreamMute.objects.filter(
        source_ids__contains=ids, ends_at__range=(situation.at, situation.at + order.duration)
    ).exists():
        raise Declined("what is downstream is already muted")
    summary = f"Mute alerts downstream of {names} for {duration_in_words(order.duration)}"
    return Proposal(summary, plan={"datasets": ids})


def mute(action: Action, now: datetime) -> Step:
    sql.take_lock(sql.Lock.JUDGING)
    sources = action.plan["datasets"]
    below = list(walk(sources, "downstream").hops)
    DownstreamMute.objects.create(
        source_ids=sources,
        below_ids=below,
        made_by=action.decision.actor,
        reason=action.decision.headline,
        ends_at=now + action.order.duration,
    )
    open_below = Incident.objects.filter(state=IncidentState.OPEN, root_dataset__id__any=below)
    open_below.filter(changed_at=None).update(review_at=now)
    return Step(Progress.SUCCEEDED, f"Muted {counted(len(below), 'asset')} downstream.")


def propose_quarantine(situation: Situation, order: Order) -> Proposal:
    held = _held(datasets_of(situation)).filter(partition="", made_at__lte=situation.at)
    held_ids = set(held.values_list("dataset", flat=True))
    if not (free := [each for each in situation.datasets if each.id not in held_ids]):
        raise Declined("it is already in quarantine")
    names = listed([each.name for each in free])
    return Proposal(f"Quarantine {names}", plan={"datasets": [each.id for each in free]})


def quarantine(action: Action, now: datetime) -> Step:
    datasets = list(Asset.objects.filter(id__in=action.plan["datasets"]))
    # One that a person made meanwhile stays theirs.
    taken = _held(datasets).filter(partition="").values_list("dataset", flat=True)
    for dataset in (each for each in datasets if each.id not in taken):
        _at_gate(action, dataset)
    return Step(Progress.SUCCEEDED, "Its gate is closed.")


def propose_release(situation: Situation, order: Order, is_last: bool = False) -> Proposal:
    """`is_last`: it comes after other actions, one of which may be the quarantine."""
    datasets = datasets_of(situation)
    if not (is_last or _held(datasets).exists()):
        raise Declined("it is not in quarantine")
    by_people = _held(datasets).exclude(made_by__startswith=BY_POLICY)
    return Proposal(
        f"Release {listed([each.name for each in datasets])}",
        plan={"datasets": [each.id for each in datasets]},
        is_destructive=by_people.exists(),
    )


def release(action: Action, now: datetime) -> Step:
    held = _held(list(Asset.objects.filter(id__in=action.plan["datasets"])))
    if not action.approved_by and held.exclude(made_by__startswith=BY_POLICY).exists():
        raise Declined("a person has put it in quarantine since")
    if not held:
        raise Declined("it is not in quarantine")
    for each in held:
        _at_gate(action, each.dataset, each.partition)
    return Step(Progress.SUCCEEDED, "Its quarantine has ended.")


def _held(datasets: list[Asset]) -> QuerySet[Quarantine]:
    return Quarantine.objects.filter(dataset__in=datasets, released_at=None)


def _at_gate(action: Action, dataset: Asset, partition: str = "") -> None:
    reason = clipped(action.order.note or action.decision.headline, 500)
    given = {"reason": reason, "partition": partition}
    form = GATE_ACTIONS[action.verb](dataset, action.decision.acting, given)
    if not form.submit():
        raise Declined(f"the gate refused it: {form.errors.as_text()}")
