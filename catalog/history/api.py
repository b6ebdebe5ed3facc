from datetime import datetime
from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of, errors_of
from catalog.assets.api import ColumnSerializer
from catalog.assets.editing import restore
from catalog.assets.lookup import get_dataset
from catalog.assets.restricting import may_see_dataset
from catalog.history.reading import Snapshot, as_of, changes_between, entries_for, revisions_of
from catalog.history.views import Dates
from catalog.models import Revision

AS_OF = OpenApiParameter("as_of", description="A time, or a date for its end. Now if left out.")
SINCE = OpenApiParameter("since", description="Likewise. The beginning if left out.")


class FactChangeSerializer(serializers.Serializer[Any]):
    what = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class RevisionSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    recorded_at = serializers.DateTimeField()
    actor = serializers.CharField()
    via = serializers.CharField()
    changes = FactChangeSerializer(many=True)


class SnapshotSerializer(serializers.Serializer[Any]):
    revision = serializers.IntegerField(source="revision.id")
    recorded_at = serializers.DateTimeField(source="revision.recorded_at")
    facts = serializers.DictField(child=serializers.CharField())
    columns = ColumnSerializer(many=True)


class RestoredSerializer(serializers.Serializer[Any]):
    kept_by_yaml = serializers.ListField(child=serializers.CharField())


class History(generics.ListAPIView[Revision]):
    """Every change to a dataset, newest first."""

    serializer_class = RevisionSerializer
    queryset = Revision.objects.none()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        dataset = get_dataset(actor := actor_of(request), kwargs["dataset_id"])
        page = self.paginate_queryset(revisions_of(dataset, actor)) or []
        entries = entries_for(page, may_see_dataset(actor, dataset))
        return self.get_paginated_response(RevisionSerializer(entries, many=True).data)


class AsOf(APIView):
    @extend_schema(parameters=[AS_OF], responses=SnapshotSerializer)
    def get(self, request: Request, dataset_id: int) -> Response:
        """A dataset as it stood; 404 before it was known."""
        dataset = get_dataset(actor := actor_of(request), dataset_id)
        if not (revision := as_of(dataset, _dates(request)["as_of"], actor)):
            raise Http404
        return Response(
            SnapshotSerializer(Snapshot(revision, may_see_dataset(actor, dataset))).data
        )


class Diff(APIView):
    @extend_schema(parameters=[SINCE, AS_OF], responses=FactChangeSerializer(many=True))
    def get(self, request: Request, dataset_id: int) -> Response:
        """What differs between two dates."""
        dataset, dates = get_dataset(actor := actor_of(request), dataset_id), _dates(request)
        before = as_of(dataset, dates["since"], actor) if dates["since"] else None
        after = as_of(dataset, dates["as_of"], actor)
        changes = changes_between(before, after, may_see_dataset(actor, dataset))
        return Response(FactChangeSerializer(changes, many=True).data)


class Restore(APIView):
    @extend_schema(request=None, responses=RestoredSerializer)
    def post(self, request: Request, dataset_id: int, revision_id: int) -> Response:
        """Bring back what people had written at a revision, as a new change."""
        dataset = get_dataset(actor := actor_of(request), dataset_id)
        revision = get_object_or_404(revisions_of(dataset, actor), id=revision_id)
        return Response({"kept_by_yaml": restore(dataset, revision, actor)})


def _dates(request: Request) -> dict[str, datetime | None]:
    dates = Dates(request.query_params)
    if not dates.is_valid():
        raise errors_of(dates)
    return dates.cleaned_data
