from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of
from catalog.assets.restricting import WITHHELD, may_see_run
from catalog.models import Job, Run
from catalog.runs.details import failure_of


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = ["key", "namespace", "name"]


class RunSerializer(serializers.ModelSerializer[Run]):
    job = JobSerializer()
    parent = serializers.UUIDField(source="parent_id", allow_null=True)  # type: ignore[assignment]
    error = serializers.SerializerMethodField()
    notes = serializers.ListField(source="activity.notes", child=serializers.CharField())

    class Meta:
        model = Run
        fields = [
            "id",
            "job",
            "state",
            "is_lost",
            "started_at",
            "ended_at",
            "parent",
            "error",
            "notes",
        ]

    def get_error(self, run: Run) -> str | None:
        failure = failure_of(run)
        if failure and not may_see_run(self.context["actor"], run.id):
            return WITHHELD
        return failure.message if failure else None


class RunDetail(APIView):
    @extend_schema(responses=RunSerializer)
    def get(self, request: Request, run_id: UUID) -> Response:
        """A run, by the id that its producer gave it."""
        actor = actor_of(request)
        run = get_object_or_404(Run.objects.visible_to(actor).select_related("job"), id=run_id)
        return Response(RunSerializer(run, context={"actor": actor}).data)
