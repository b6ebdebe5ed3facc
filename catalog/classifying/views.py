from collections.abc import Collection
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import EDITORS
from catalog.api import actor_of
from catalog.assets.editing import Refused, edit
from catalog.assets.lookup import get_dataset
from catalog.assets.written import column_key
from catalog.classifying.suggesting import DISMISSED, suggestions_for
from catalog.models import Asset


def answer(
    dataset: Asset, confirm: Collection[str], dismiss: Collection[str], actor: Actor
) -> None:
    values = {}
    for each in suggestions_for(dataset):
        if each.column in confirm or each.column in dismiss:
            field = "sensitivity" if each.column in confirm else DISMISSED
            values[column_key(each.column, field)] = each.sensitivity
    edit(dataset, values, actor, None, "a suggestion")


@allow(POST=EDITORS)
def answer_suggestions(request: Request, dataset_id: int) -> HttpResponse:
    dataset, ticked = get_dataset(request.actor, dataset_id), set(request.POST.getlist("column"))
    confirm = set() if "dismiss" in request.POST else ticked
    try:
        answer(dataset, confirm, ticked - confirm, request.actor)
    except Refused as refusal:
        messages.error(request, str(refusal))
    return redirect(f"{dataset.get_absolute_url()}?tab=sensitivity")


class ClassSuggestionSerializer(serializers.Serializer[Any]):
    column = serializers.CharField()
    sensitivity = serializers.CharField()
    reason = serializers.CharField()


class ClassAnswerSerializer(serializers.Serializer[Any]):
    confirm = serializers.ListField(child=serializers.CharField(), default=[], help_text="Columns.")
    dismiss = serializers.ListField(child=serializers.CharField(), default=[])


class SuggestedClasses(APIView):
    @extend_schema(responses=ClassSuggestionSerializer(many=True))
    def get(self, request: ApiRequest, dataset_id: int) -> Response:
        """Classes that its columns' names and lineage suggest."""
        suggestions = suggestions_for(get_dataset(actor_of(request), dataset_id))
        return Response(ClassSuggestionSerializer(suggestions, many=True).data)

    @extend_schema(request=ClassAnswerSerializer, responses=ClassSuggestionSerializer(many=True))
    def post(self, request: ApiRequest, dataset_id: int) -> Response:
        """Confirm or dismiss some. Gives those that remain."""
        dataset, body = (
            get_dataset(actor_of(request), dataset_id),
            ClassAnswerSerializer(data=request.data),
        )
        body.is_valid(raise_exception=True)
        try:
            answer(dataset, actor=actor_of(request), **body.validated_data)
        except Refused as refusal:
            raise serializers.ValidationError({"detail": str(refusal)}) from None
        return self.get(request, dataset_id)
