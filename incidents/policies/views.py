from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.audit import audit
from accounts.roles import ADMINS, EDITORS, READERS
from catalog.defining import edit_definition
from catalog.models import Asset, Run
from catalog.paging import paginate
from incidents.airflow.connecting import AirflowForm
from incidents.lifecycle import CannotChange
from incidents.models import Action, Airflow, Controls, Mode, Outcome, Policy, Progress
from incidents.models.policies import UNFINISHED
from incidents.policies.actions.reruns import reruns_of
from incidents.policies.approvals import ANSWERS
from incidents.policies.conflicts import conflicts_of
from incidents.policies.figures import figures_of
from incidents.policies.filters import (
    DecisionFilter,
    PolicyFilter,
    listed_decisions,
    listed_policies,
)
from incidents.policies.manual import RequestForm
from incidents.policies.owners import may_approve, owner_of
from incidents.policies.registry import PolicyForm
from incidents.policies.rules import Trigger, Verb
from incidents.policies.signals import SIGNALS
from incidents.policies.simulating import simulate_history
from incidents.policies.situations import Situation, situation_of
from incidents.policies.switching import may_change, set_controls, set_mode
from incidents.policies.templates import TEMPLATES
from incidents.views import get_incident
from outbox.models import Channel

TRIALS_SHOWN, REQUESTS_SHOWN = 50, 20


@allow(GET=READERS)
def policy_list(request: Request) -> HttpResponse:
    actor = request.actor
    page = paginate(request, PolicyFilter(request.GET, listed_policies(actor)).qs)
    figures = figures_of([policy.id for policy in page.rows], timezone.now())
    awaiting = Action.objects.visible_to(actor).filter(
        due_at__isnull=False, state=Progress.AWAITING
    )
    context = {
        "page": page,
        "rows": [(policy, figures[policy.id]) for policy in page.rows],
        "awaiting": awaiting.select_related("decision")[:REQUESTS_SHOWN],
        "decisions": listed_decisions(actor)[:5],
        "controls": Controls.load(),
        "templates": TEMPLATES,
        "airflows": Airflow.objects.order_by("name"),
    }
    return render(request, "incidents/policies/list.html", context)


@allow(GET=READERS, POST=EDITORS)
def policy_page(request: Request, policy_id: int) -> HttpResponse:
    actor = request.actor
    policy = get_object_or_404(listed_policies(actor), id=policy_id)
    if (mode := request.POST.get("mode")) in Mode.values:
        try:
            set_mode(policy.id, mode, _number(request.POST.get("version", "")), actor)
        except CannotChange as refusal:
            messages.error(request, str(refusal))
        return redirect(policy)
    page = paginate(request, listed_decisions(actor).filter(policy=policy), 20)
    context = {
        "policy": policy,
        "figures": figures_of([policy.id], timezone.now())[policy.id],
        "datasets": Asset.objects.visible_to(actor).filter(id__in=policy.rule.scope.datasets),
        "covers_nothing": bool(policy.rule.scope) and not policy.rule.scope.watched().exists(),
        "versions": policy.versions.order_by("-number")[:20],
        "conflicts": conflicts_of([policy.id]),
        "may_change": may_change(actor, policy.team),
        "controls": Controls.load(),
        "page": page,
        "decisions": page.rows,
    }
    return render(request, "incidents/policies/policy.html", context)


@allow(GET=EDITORS, POST=EDITORS)
def edit_policy(request: Request, policy_id: int | None = None) -> HttpResponse:
    policy = get_object_or_404(listed_policies(request.actor), id=policy_id) if policy_id else None
    is_locked = bool(policy and policy.is_set_by_yaml)
    if policy and "release" in request.POST and may_change(request.actor, policy.team):
        Policy.objects.filter(id=policy.id).update(is_set_by_yaml=False)
        audit(request.actor, "policy.released", policy.name)
        return redirect(request.path)
    form = PolicyForm(None if is_locked else request.POST or None, policy, request.actor)
    if not policy and (name := request.GET.get("template", "")) in TEMPLATES:
        form.initial = {**form.initial, "name": name, **TEMPLATES[name]}
    if form.is_valid():
        form.save()
        return redirect(form.policy)
    for field in form.fields.values():
        field.disabled = is_locked
    context = {"form": form, "policy": policy, "is_locked": is_locked, "signals": SIGNALS}
    return render(request, "incidents/policies/form.html", context)


@allow(GET=READERS)
def simulation_page(request: Request, policy_id: int) -> HttpResponse:
    policy = get_object_or_404(listed_policies(request.actor), id=policy_id)
    simulation = simulate_history([policy], timezone.now())
    firings_first = sorted(simulation.trials, key=lambda t: (t.would_act, t.at), reverse=True)
    context = {"policy": policy, "simulation": simulation, "trials": firings_first[:TRIALS_SHOWN]}
    return render(request, "incidents/policies/simulation.html", context)


@allow(POST=EDITORS)
def change_controls(request: Request) -> HttpResponse:
    is_on = {"on": True, "off": False}.get(request.POST.get("switch", ""))
    limit = _number(request.POST["limit"]) if "limit" in request.POST else None
    try:
        if limit == 0:
            raise CannotChange("Give a limit from 1 to 99,999.")
        set_controls(request.actor, is_on, limit)
    except CannotChange as refusal:
        messages.error(request, str(refusal))
    return redirect("policies")


@allow(GET=READERS)
def decision_list(request: Request) -> HttpResponse:
    page = paginate(request, DecisionFilter(request.GET, listed_decisions(request.actor)).qs)
    context = {"page": page, "decisions": page.rows, "outcomes": Outcome.choices}
    return render(request, "incidents/policies/decisions.html", context)


@allow(GET=READERS)
def decision_page(request: Request, decision_id: int) -> HttpResponse:
    decision = get_object_or_404(listed_decisions(request.actor), id=decision_id)
    actions = list(decision.actions.all())
    context = {
        "decision": decision,
        "actions": [
            (
                each,
                reruns_of(each),
                each.state in UNFINISHED,
                owner_of(each),
                may_approve(request.actor, each),
            )
            for each in actions
        ],
        "is_moving": any(each.state in (Progress.DUE, Progress.UNDER_WAY) for each in actions),
    }
    return render(request, "incidents/policies/decision.html", context)


@allow(POST=EDITORS)
def answer(request: Request, action_id: int, word: str) -> HttpResponse:
    action = get_action(request.actor, action_id, word)
    try:
        ANSWERS[word](action.id, request.actor)
    except CannotChange as refusal:
        messages.error(request, str(refusal))
    return redirect(action.decision)


@allow(GET=EDITORS, POST=EDITORS)
def request_action(request: Request, **subject: int | UUID) -> HttpResponse:
    situation = get_situation(request.actor, **subject)
    verb = request.POST.get("action", "")
    sent = RequestForm(verb, request.POST) if verb in Verb.values else None
    if sent and sent.is_valid():
        return redirect(sent.submit(situation, request.actor))
    channels = list(Channel.objects.shared().filter(is_gone=False))
    forms = [
        (each, (sent if sent and each == verb else RequestForm(each.value)).offer(channels))
        for each in Verb
    ]
    context = {"situation": situation, "forms": forms}
    return render(request, "incidents/policies/request.html", context)


@allow(GET=ADMINS, POST=ADMINS)
def edit_airflow(request: Request, airflow_id: int | None = None) -> HttpResponse:
    airflow = get_object_or_404(Airflow, id=airflow_id) if airflow_id else Airflow()
    return edit_definition(request, AirflowForm, airflow, "policies")


def get_action(actor: Actor, action_id: int, word: str) -> Action:
    if word not in ANSWERS:
        raise Http404
    return get_object_or_404(Action.objects.visible_to(actor), id=action_id)


def get_situation(actor: Actor, **subject: int | UUID) -> Situation:
    """Of a `run_id` or an `incident_id`."""
    if "run_id" in subject:
        run = get_object_or_404(Run.objects.visible_to(actor), id=subject["run_id"])
        situation = situation_of(Trigger.RUN_ENDED, str(run.id), timezone.now())
    else:
        incident = get_incident(actor, int(subject["incident_id"]))
        situation = situation_of(Trigger.INCIDENT_OPENED, str(incident.id), timezone.now())
    if not situation:
        raise Http404
    return situation


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 6 else 0
