from typing import Any
from uuid import UUID

import msgspec
from django import forms
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of, errors_of, parameters_of, texts_of
from catalog.assets.lookup import get_dataset
from catalog.models import Asset, Job
from catalog.schemas.history import Version, versions_of
from incidents.models import Finding, FindingKind, Lesson
from incidents.monitors import teaching
from incidents.monitors.forms import PeriodForm, SettingsForm, subject_of
from incidents.monitors.overview import listed_findings, look_at, panels_of
from incidents.monitors.views import get_watched
from incidents.withholding import withhold_details

OBJECT = OpenApiTypes.OBJECT


class FindingSerializer(serializers.ModelSerializer[Finding]):
    class Meta:
        model = Finding
        fields = [
            *("id", "kind", "severity", "dataset", "job", "run_id", "incident", "summary"),
            *("detail", "is_learned", "observed", "expected", "started_at", "ended_at"),
            "dismissed_at",
        ]


class FindingQuery(serializers.Serializer[Any]):
    dataset = serializers.IntegerField(required=False, max_value=2**63 - 1, min_value=0)
    job = serializers.UUIDField(required=False)
    kind = serializers.ChoiceField(FindingKind.values, required=False)
    state = serializers.ChoiceField(["open", "ended"], required=False)


@extend_schema(parameters=[FindingQuery])
class FindingList(generics.ListAPIView[Finding]):
    """What monitors, runs and checks found, newest first."""

    serializer_class = FindingSerializer
    queryset = Finding.objects.none()

    def get_queryset(self) -> QuerySet[Finding]:
        asked = parameters_of(self.request, FindingQuery)
        if state := asked.pop("state", None):
            asked["ended_at__isnull"] = state == "open"
        return listed_findings(actor_of(self.request)).filter(**asked)

    def paginate_queryset(self, queryset: Any) -> Any:
        page = super().paginate_queryset(queryset)
        withhold_details(actor_of(self.request), page or ())
        return page


class Teach(APIView):
    is_new = False

    @extend_schema(request=None, responses=FindingSerializer)
    def post(self, request: Request, finding_id: int) -> Response:
        """Mark a finding as normal, or as the new normal."""
        actor = actor_of(request)
        finding = get_object_or_404(Finding.objects.visible_to(actor), id=finding_id)
        if not (finding.can_be_new_normal if self.is_new else finding.can_be_normal):
            raise serializers.ValidationError("This finding has nothing more to teach a monitor.")
        (teaching.mark_new_normal if self.is_new else teaching.mark_normal)(finding, actor)
        withhold_details(actor, [finding])
        return Response(FindingSerializer(finding).data)


class LessonSerializer(serializers.ModelSerializer[Lesson]):
    class Meta:
        model = Lesson
        fields = ["id", "kind", "finding", "starts_at", "ends_at", "note", "taught_by", "taught_at"]


def _validate(form: forms.BaseForm) -> None:
    if not form.is_valid():
        raise errors_of(form)


class OfWatched(APIView):
    def watched(self) -> Asset | Job:
        ids: dict[str, Any] = self.kwargs
        return get_watched(actor_of(self.request), ids.get("dataset_id"), ids.get("job_key"))

    def settings_form(self) -> SettingsForm:
        watched = self.watched()
        form = SettingsForm(watched, texts_of(self.request, SettingsForm(watched).fields))
        if locked := [name for name in form.locked if name in self.request.data]:
            raise serializers.ValidationError(dict.fromkeys(locked, "It is set by YAML."))
        _validate(form)
        return form


class Monitors(OfWatched):
    @extend_schema(responses=OBJECT)
    def get(self, request: Request, **_: int | UUID) -> Response:
        """What each monitor sees, its settings, and what it has been taught."""
        form = SettingsForm(self.watched())
        panels = panels_of(look_at(form.subject, form.stored, timezone.now()), with_figures=False)
        monitors = [
            {"name": p.title, "state": p.state, "is_declared": p.is_declared, "says": p.sentence}
            for p in panels
        ]
        return Response(
            {
                "monitors": monitors,
                "settings": {name: text or None for name, text in form.texts().items()},
                "set_by_yaml": form.locked,
                "lessons": LessonSerializer(form.stored.lessons, many=True).data,
            }
        )

    @extend_schema(request=OBJECT, responses=OBJECT)
    def post(self, request: Request, **_: int | UUID) -> Response:
        """Change the settings that the body names."""
        self.settings_form().store(actor_of(request))
        return self.get(request)


class PreviewSettings(OfWatched):
    @extend_schema(request=OBJECT, responses=OBJECT)
    def post(self, request: Request, **_: int | UUID) -> Response:
        """What these settings would have found in the last 30 days. Nothing is saved."""
        preview = self.settings_form().preview(timezone.now())
        findings = [
            {
                "kind": each.kind,
                "summary": each.words,
                "started_at": each.span.started_at,
                "ended_at": each.span.ended_at,
                "change": each.change,
            }
            for each in preview.fired
        ]
        counts = {"count": preview.count, "count_before": preview.count_before}
        return Response(counts | {"findings": findings})


class Periods(OfWatched):
    @extend_schema(request=OBJECT, responses={201: LessonSerializer})
    def post(self, request: Request, **_: int | UUID) -> Response:
        """Exclude a period, pause or retire: `kind` is excluded, paused or retired."""
        watched, given = self.watched(), texts_of(request, ("kind", *PeriodForm.base_fields))
        if given.get("kind") not in PeriodForm.KINDS:
            raise serializers.ValidationError({"kind": "Give excluded, paused or retired."})
        form = PeriodForm(given.pop("kind"), given)
        texts_of(request, ("kind", *form.fields))
        _validate(form)
        lesson = form.store(subject_of(watched), actor_of(request))
        return Response(LessonSerializer(lesson).data, status=201)


class RemoveLesson(APIView):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, lesson_id: int) -> Response:
        """Undo what was taught, or end a pause or a retirement."""
        actor = actor_of(request)
        teaching.forget(get_object_or_404(Lesson.objects.visible_to(actor), id=lesson_id), actor)
        return Response(status=204)


class VersionSerializer(serializers.Serializer[Version]):
    number = serializers.IntegerField()
    at = serializers.DateTimeField()
    run_id = serializers.UUIDField(allow_null=True)
    author = serializers.CharField()
    column_count = serializers.IntegerField()
    is_breaking = serializers.BooleanField()
    differences = serializers.SerializerMethodField()

    def get_differences(self, version: Version) -> list[dict[str, Any]]:
        return [msgspec.structs.asdict(difference) for difference in version.differences]


class SchemaVersions(generics.ListAPIView[Any]):
    """A dataset's latest 100 schema versions, newest first, each with what changed."""

    serializer_class = VersionSerializer

    def get_queryset(self) -> Any:
        actor = actor_of(self.request)
        return versions_of(get_dataset(actor, self.kwargs["dataset_id"]), actor)
