"""The calls that try policies without acting: simulations and drills."""

from typing import Any

import msgspec
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of, body_of
from catalog.assets.names import find_dataset
from catalog.ingest.receiving import accept
from catalog.models import Asset
from catalog.parsing.errors import BadEvent
from incidents.lifecycle import CannotChange
from incidents.models import Mode
from incidents.policies.api import Refusing, get_policy
from incidents.policies.drills import run_drill
from incidents.policies.faults import Fault
from incidents.policies.filters import listed_policies
from incidents.policies.simulating import MOST_EVENTS, Simulation, simulate_events, simulate_history


class TrialSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    policy = serializers.CharField()
    headline = serializers.CharField()
    would_act = serializers.BooleanField()
    text = serializers.CharField()
    inputs = serializers.DictField()


class SimulationSerializer(serializers.Serializer[Any]):
    firings = serializers.IntegerField()
    is_cut_short = serializers.BooleanField()
    trials = TrialSerializer(many=True)

    def to_representation(self, instance: Simulation) -> dict[str, Any]:
        """Field by field, thousands of trials take too long."""
        return {"firings": instance.firings, **msgspec.to_builtins(instance)}


class SimulationAskedSerializer(serializers.Serializer[Any]):
    policies = serializers.ListField(
        child=serializers.CharField(),
        default=list,
        max_length=1_000,
        help_text="Names. With none, all that are not paused.",
    )
    events = serializers.ListField(
        child=serializers.DictField(),
        default=list,
        max_length=MOST_EVENTS,
        help_text="OpenLineage events. With none, the last 30 days.",
    )


class DrillAskedSerializer(serializers.Serializer[Any]):
    fault = serializers.ChoiceField(Fault.choices)
    dataset = serializers.CharField(max_length=10_000)
    send = serializers.BooleanField(default=True)


class AlertedSerializer(serializers.Serializer[Any]):
    channel = serializers.CharField()
    title = serializers.CharField()
    is_page = serializers.BooleanField()
    result = serializers.CharField()


class DrillSerializer(serializers.Serializer[Any]):
    incident = serializers.CharField(allow_blank=True)
    level = serializers.CharField(allow_blank=True)
    reason = serializers.CharField(allow_blank=True)
    alerted = AlertedSerializer(many=True)
    escalations = serializers.ListField(child=serializers.CharField())
    policies = TrialSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())


class PolicySimulation(APIView):
    @extend_schema(responses=SimulationSerializer)
    def get(self, request: Request, policy_id: int) -> Response:
        """What this policy would have done in the last 30 days."""
        simulation = simulate_history([get_policy(request, policy_id)], timezone.now())
        return Response(SimulationSerializer(simulation).data)


class Simulations(Refusing):
    @extend_schema(request=SimulationAskedSerializer, responses=SimulationSerializer)
    def post(self, request: Request) -> Response:
        """What policies would have done. Nothing is kept, and nothing is done."""
        asked, now = body_of(request, SimulationAskedSerializer), timezone.now()
        known = {each.name.lower(): each for each in listed_policies(actor_of(request))}
        for name in (name for name in asked["policies"] if name.lower() not in known):
            raise CannotChange(f"No policy is named {name[:100]}.")
        policies = [known[name] for name in dict.fromkeys(map(str.lower, asked["policies"]))]
        policies = policies or [each for each in known.values() if each.mode != Mode.PAUSED]
        events = []
        for number, event in enumerate(asked["events"], 1):
            try:
                events.append(accept(msgspec.json.encode(event), now))
            except (BadEvent, UnicodeError, RecursionError) as error:
                raise CannotChange(f"Event {number}: {error}") from None
        try:
            found = simulate_events(policies, events, now) if events else None
        except BadEvent as error:
            raise CannotChange(f"An event cannot be applied: {error}") from None
        return Response(SimulationSerializer(found or simulate_history(policies, now)).data)


class Drills(Refusing):
    @extend_schema(request=DrillAskedSerializer, responses=DrillSerializer)
    def post(self, request: Request) -> Response:
        """Try a made-up fault. Its alerts are marked as a drill, and nothing of it is kept."""
        asked, actor = body_of(request, DrillAskedSerializer), actor_of(request)
        dataset = find_dataset(Asset.objects.visible_to(actor).datasets(), asked["dataset"])
        drill = run_drill(asked["fault"], dataset, asked["send"], actor, timezone.now())
        return Response(DrillSerializer(drill).data)
