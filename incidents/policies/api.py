from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of, body_of, errors_of, texts_of
from catalog.assets.names import NoSuchDataset
from incidents.lifecycle import CannotChange
from incidents.models import Action, Controls, Decision, Mode, Policy, PolicyVersion
from incidents.policies.actions import VERBS
from incidents.policies.approvals import ANSWERS
from incidents.policies.conflicts import conflicts_of
from incidents.policies.figures import Figures, figures_of
from incidents.policies.filters import (
    DecisionFilter,
    PolicyFilter,
    listed_decisions,
    listed_policies,
)
from incidents.policies.manual import RequestForm
from incidents.policies.switching import set_controls, set_mode
from incidents.policies.views import get_action, get_situation


class FiguresSerializer(serializers.Serializer[Any]):
    firings = serializers.IntegerField()
    dry_firings = serializers.IntegerField()
    success_rate = serializers.FloatField(allow_null=True)
    latency_seconds = serializers.FloatField(allow_null=True)
    fired_at = serializers.DateTimeField(allow_null=True)


class PolicySerializer(serializers.ModelSerializer[Policy]):
    owner = serializers.CharField(source="team.name", default=None, allow_null=True)
    rule = serializers.JSONField(source="definition")
    figures = serializers.SerializerMethodField(help_text="Of the last 30 days.")

    class Meta:
        model = Policy
        fields = ["id", "name", "description", "owner", "mode", "version", "rule", "figures"]

    @extend_schema_field(FiguresSerializer)
    def get_figures(self, policy: Policy) -> Any:
        return FiguresSerializer(self._figures[policy.id]).data

    @cached_property
    def _figures(self) -> dict[int, Figures]:
        """One query for a whole list."""
        listed: Any = self.parent.instance if self.parent else [self.instance]
        return figures_of([each.id for each in listed], timezone.now())


class PolicyVersionSerializer(serializers.ModelSerializer[PolicyVersion]):
    rule = serializers.JSONField(source="definition")

    class Meta:
        model = PolicyVersion
        fields = ["number", "rule", "made_by", "made_at", "approved_by", "approved_at"]


class PolicyDetailSerializer(PolicySerializer):
    versions = PolicyVersionSerializer(many=True)
    conflicts = serializers.SerializerMethodField()

    class Meta(PolicySerializer.Meta):
        fields = [*PolicySerializer.Meta.fields, "versions", "conflicts"]

    def get_conflicts(self, policy: Policy) -> list[str]:
        return conflicts_of([policy.id])


class PolicyActionSerializer(serializers.ModelSerializer[Action]):
    action = serializers.CharField(source="verb")
    state = serializers.CharField()
    runs = serializers.JSONField(source="plan.reruns", default=list)
    evidence = serializers.JSONField(source="plan.evidence", default=list)

    class Meta:
        model = Action
        fields = [
            *("id", "action", "summary", "state", "result", "key", "runs", "evidence"),
            *("approved_by", "expires_at", "began_at", "ended_at"),
        ]


class PolicyDecisionSerializer(serializers.ModelSerializer[Decision]):
    policy_name = serializers.CharField(source="policy.name", default=None, allow_null=True)
    trigger = serializers.CharField()
    outcome = serializers.CharField()
    actions = PolicyActionSerializer(many=True)

    class Meta:
        model = Decision
        fields = [
            *("id", "policy", "policy_name", "version", "actor", "trigger", "headline", "dataset"),
            *("run_id", "incident", "condition", "inputs", "outcome", "reason", "decided_at"),
            "actions",
        ]


class ModeSerializer(serializers.Serializer[Any]):
    mode = serializers.ChoiceField(Mode.choices)
    version = serializers.IntegerField(
        required=False, help_text="For `live`: the version that you reviewed."
    )


class ControlsSerializer(serializers.Serializer[Any]):
    is_on = serializers.BooleanField(required=False)
    limit = serializers.IntegerField(required=False, min_value=1, max_value=99_999)


class Refusing(APIView):
    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, CannotChange | NoSuchDataset):
            exc = serializers.ValidationError({"detail": str(exc)})
        return super().handle_exception(exc)


class PolicyList(generics.ListAPIView[Policy]):
    """Policies, by name."""

    serializer_class = PolicySerializer
    filter_backends = [DjangoFilterBackend]
    filterset_class = PolicyFilter
    queryset = Policy.objects.none()

    def get_queryset(self) -> QuerySet[Policy]:
        return listed_policies(actor_of(self.request))


class PolicyDetail(Refusing):
    @extend_schema(responses=PolicyDetailSerializer)
    def get(self, request: Request, policy_id: int) -> Response:
        """A policy, with its versions and its conflicts."""
        return Response(PolicyDetailSerializer(get_policy(request, policy_id)).data)

    @extend_schema(request=ModeSerializer, responses=PolicySerializer)
    def post(self, request: Request, policy_id: int) -> Response:
        """Set its mode. Only an admin makes it live."""
        policy, asked = get_policy(request, policy_id), body_of(request, ModeSerializer)
        policy = set_mode(policy.id, asked["mode"], asked.get("version"), actor_of(request))
        return Response(PolicySerializer(policy).data)


class PolicyControls(Refusing):
    @extend_schema(responses=ControlsSerializer)
    def get(self, request: Request) -> Response:
        """The switch for all actions, and the overall limit an hour."""
        return Response(ControlsSerializer(Controls.load()).data)

    @extend_schema(request=ControlsSerializer, responses=ControlsSerializer)
    def post(self, request: Request) -> Response:
        """An editor can switch all actions off. The rest needs an admin."""
        controls = set_controls(actor_of(request), **body_of(request, ControlsSerializer))
        return Response(ControlsSerializer(controls).data)


class DecisionList(generics.ListAPIView[Decision]):
    """What policies and people decided, newest first."""

    serializer_class = PolicyDecisionSerializer
    filter_backends = [DjangoFilterBackend]
    filterset_class = DecisionFilter
    queryset = Decision.objects.none()

    def get_queryset(self) -> QuerySet[Decision]:
        return listed_decisions(actor_of(self.request))


class DecisionDetail(generics.RetrieveAPIView[Decision]):
    """A decision, with its inputs and its actions."""

    serializer_class = PolicyDecisionSerializer

    def get_object(self) -> Decision:
        decisions = listed_decisions(actor_of(self.request))
        return get_object_or_404(decisions, id=self.kwargs["decision_id"])


class Answer(Refusing):
    @extend_schema(
        parameters=[OpenApiParameter("word", str, "path", enum=list(ANSWERS))],
        request=None,
        responses=PolicyActionSerializer,
    )
    def post(self, request: Request, action_id: int, word: str) -> Response:
        """Approve an action that awaits it, as its owner; or cancel one that has not ended."""
        action = get_action(actor := actor_of(request), action_id, word)
        return Response(PolicyActionSerializer(ANSWERS[word](action.id, actor)).data)


class RequestedAction(APIView):
    @extend_schema(
        description="Start an `action`. Sent again with the same `key`, it is asked for once.\n\n"
        + "\n".join(f"- `{verb}`: {', '.join(RequestForm(verb).fields)}" for verb in VERBS),
        request=dict,
        responses=PolicyDecisionSerializer,
    )
    def post(self, request: Request, **subject: Any) -> Response:
        situation = get_situation(actor := actor_of(request), **subject)
        verb = str(request.data.get("action")) if isinstance(request.data, dict) else ""
        if verb not in VERBS:
            raise serializers.ValidationError({"action": f"Give one of {', '.join(VERBS)}."})
        form = RequestForm(verb, texts_of(request, ["action", *RequestForm(verb).fields]))
        if not form.is_valid():
            raise errors_of(form)
        return Response(PolicyDecisionSerializer(form.submit(situation, actor)).data)


def get_policy(request: Request, policy_id: int) -> Policy:
    return get_object_or_404(listed_policies(actor_of(request)), id=policy_id)
