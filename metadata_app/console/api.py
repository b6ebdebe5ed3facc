"""The console's reads, for programs."""

from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework_dataclasses.serializers import DataclassSerializer

from catalog.api import HealthField, actor_of, body_of, parameters_of
from catalog.assets.lookup import get_dataset
from catalog.assets.restricting import require, withhold_errors
from catalog.models import Asset, Job, Run, SchemaChange
from catalog.paging import CountingSome
from catalog.releases.comparing import compare_releases
from catalog.runs.api import JobSerializer
from catalog.runs.comparing import compare_runs
from catalog.runs.differences import Comparison
from catalog.runs.manifests import RunManifest, manifest_of
from catalog.runs.verifying import mark
from catalog.runs.versions import DatasetVersion
from incidents.models import Incident
from metadata_app.console import compare, dataset_history
from metadata_app.console.asking import Scope, TeamQuery, text
from metadata_app.console.job import JobHistory, JobQuery, get_job, history_of
from metadata_app.console.jump import Destination, JumpQuery, destinations
from metadata_app.console.overview import attention_in
from metadata_app.console.run import get_run
from metadata_app.console.run_list import RunQuery, find_runs

T = TypeVar("T")


def shape_of(dataclass_: type[T]) -> type[DataclassSerializer[Any]]:
    meta = type("Meta", (), {"dataclass": dataclass_})
    return type(f"{dataclass_.__name__}Serializer", (DataclassSerializer,), {"Meta": meta})


@dataclass(frozen=True)
class RunComparison:
    before: RunManifest
    after: RunManifest
    comparison: Comparison


@dataclass(frozen=True)
class ReleaseComparison:
    before: int
    after: int
    comparison: Comparison


@dataclass(frozen=True)
class VersionPage:
    results: list[DatasetVersion]
    has_next: bool


@dataclass(frozen=True)
class ResultPage:
    results: list[dataset_history.PastResult]
    has_next: bool


@dataclass(frozen=True)
class Destinations:
    results: list[Destination]


MANIFEST, RUN_COMPARISON, RELEASE_COMPARISON, HISTORY, VERSIONS, RESULTS, DESTINATIONS = map(
    shape_of,
    (
        RunManifest,
        RunComparison,
        ReleaseComparison,
        JobHistory,
        VersionPage,
        ResultPage,
        Destinations,
    ),
)


class ListedRunSerializer(serializers.ModelSerializer[Run]):
    job = JobSerializer()
    parent = serializers.UUIDField(source="parent_id", allow_null=True)  # type: ignore[assignment]
    error = serializers.CharField(source="error_summary")

    class Meta:
        model = Run
        fields = [
            *("id", "job", "state", "is_lost", "started_at", "ended_at", "parent", "error"),
            *("environment", "host", "revision", "retry_count"),
        ]


@extend_schema(parameters=[RunQuery])
class RunList(generics.ListAPIView[Run]):
    """Runs, newest first. `count` stops 1,000 past the page."""

    serializer_class = ListedRunSerializer
    pagination_class = CountingSome
    queryset = Run.objects.none()

    def get_queryset(self) -> QuerySet[Run]:
        return find_runs(actor_of(self.request), parameters_of(self.request, RunQuery)).runs

    def paginate_queryset(self, queryset: Any) -> Any:
        page = super().paginate_queryset(queryset)
        withhold_errors(actor_of(self.request), page or [])
        return page


class Manifest(APIView):
    @extend_schema(responses=MANIFEST)
    def get(self, request: Request, run_id: UUID) -> Response:
        """All that is known of what went into a run, and what came out."""
        actor = actor_of(request)
        manifest = manifest_of(get_run(actor, run_id), actor)
        require(not manifest.is_withheld)
        as_file = {"Content-Disposition": f'attachment; filename="run-{run_id}.json"'}
        return Response(MANIFEST(manifest).data, headers=as_file)


class CompareRuns(APIView):
    @extend_schema(parameters=[compare.RunPairQuery], responses=RUN_COMPARISON)
    def get(self, request: Request, run_id: UUID) -> Response:
        """What differs from another run. 404 if there is none to compare with."""
        actor, asked = actor_of(request), parameters_of(request, compare.RunPairQuery)
        run = get_run(actor, run_id)
        if not (base := compare.base_run(run, actor, asked.get("base"))):
            raise Http404("There is no such run, or no earlier verified one.")
        both = manifest_of(base, actor), manifest_of(run, actor)
        return Response(RUN_COMPARISON(RunComparison(*both, compare_runs(*both))).data)


class CompareReleases(APIView):
    @extend_schema(parameters=[compare.ReleasePairQuery], responses=RELEASE_COMPARISON)
    def get(self, request: Request, release_id: int) -> Response:
        """What differs from another release. 404 if there is none to compare with."""
        actor, asked = actor_of(request), parameters_of(request, compare.ReleasePairQuery)
        release = compare.get_release(actor, release_id)
        if not (base := compare.base_release(release, actor, asked.get("base"))):
            raise Http404("There is no earlier verified release.")
        found = ReleaseComparison(base.id, release.id, compare_releases(base, release, actor))
        return Response(RELEASE_COMPARISON(found).data)


class MarkSerializer(serializers.Serializer[Any]):
    is_good = serializers.BooleanField(allow_null=True, help_text="Null leaves it to the checks.")


class Marks(APIView):
    @extend_schema(request=MarkSerializer, responses=MarkSerializer)
    def post(self, request: Request, run_id: UUID | None = None, release_id: int = 0) -> Response:
        """Say that it is good to compare with, or that it is not."""
        actor, said = actor_of(request), body_of(request, MarkSerializer)
        if run_id:
            subject, name = get_run(actor, run_id).id, f"run {run_id}"
        else:
            subject, name = compare.get_release(actor, release_id).key, f"release {release_id}"
        mark(subject, name, said["is_good"], actor, timezone.now())
        return Response(said)


class JobNameQuery(serializers.Serializer[Any]):
    q = text("A part of its name.")


@extend_schema(parameters=[JobNameQuery])
class JobList(generics.ListAPIView[Job]):
    """Jobs, by name."""

    serializer_class = JobSerializer
    queryset = Job.objects.none()

    def get_queryset(self) -> QuerySet[Job]:
        words = parameters_of(self.request, JobNameQuery).get("q", "")
        return Job.objects.visible_to(actor_of(self.request)).by_name(words)


class JobDetail(APIView):
    @extend_schema(parameters=[JobQuery], responses=HISTORY)
    def get(self, request: Request, job_key: UUID) -> Response:
        """A job's latest runs, its durations, its success rate and its revisions."""
        actor, last = actor_of(request), parameters_of(request, JobQuery)["last"]
        return Response(HISTORY(history_of(get_job(actor, job_key), actor, last)).data)


class Versions(APIView):
    @extend_schema(parameters=[dataset_history.PageQuery], responses=VERSIONS)
    def get(self, request: Request, dataset_id: int) -> Response:
        """A dataset's versions and loads, newest first, each with the run that made it."""
        asked = parameters_of(request, dataset_history.PageQuery)
        page = dataset_history.versions_page_of(get_dataset(actor_of(request), dataset_id), asked)
        return Response(VERSIONS(VersionPage(page.rows, page.has_next)).data)


class Results(APIView):
    @extend_schema(parameters=[dataset_history.ResultQuery], responses=RESULTS)
    def get(self, request: Request, dataset_id: int) -> Response:
        """The results of a dataset's checks in a period, worst first."""
        asked = parameters_of(request, dataset_history.ResultQuery)
        page = dataset_history.results_page_of(get_dataset(actor_of(request), dataset_id), asked)
        return Response(RESULTS(ResultPage(page.rows, page.has_next)).data)


class Jump(APIView):
    @extend_schema(parameters=[JumpQuery], responses=DESTINATIONS)
    def get(self, request: Request) -> Response:
        """The datasets, jobs, runs and incidents that some words name."""
        found = destinations(actor_of(request), parameters_of(request, JumpQuery).get("q", ""))
        return Response(DESTINATIONS(Destinations(found)).data)


class OpenIncidentSerializer(serializers.ModelSerializer[Incident]):
    report_count = serializers.IntegerField()

    class Meta:
        model = Incident
        fields = ["id", "title", "severity", "owner", "opened_at", "report_count"]


class TroubledDatasetSerializer(serializers.ModelSerializer[Asset]):
    timeliness = HealthField()
    quality = HealthField()

    class Meta:
        model = Asset
        fields = ["id", "namespace", "name", "owner", "timeliness", "quality", "last_loaded_at"]


class RecentChangeSerializer(serializers.ModelSerializer[SchemaChange]):
    summary = serializers.CharField()

    class Meta:
        model = SchemaChange
        fields = ["dataset", "changed_at", "is_breaking", "summary"]


def _worst(name: str, each: type[serializers.BaseSerializer[Any]]) -> Any:
    fields = {"count": serializers.IntegerField(), "results": each(many=True)}
    return inline_serializer(f"Worst{name}", fields)


class AttentionSerializer(serializers.Serializer[Any]):
    incidents = _worst("Incidents", OpenIncidentSerializer)
    failed = _worst("Failed", ListedRunSerializer)
    lost = _worst("Lost", ListedRunSerializer)
    running = _worst("Running", ListedRunSerializer)
    late = _worst("Late", TroubledDatasetSerializer)
    failing = _worst("Failing", TroubledDatasetSerializer)
    schema_changes = _worst("SchemaChanges", RecentChangeSerializer)
    backlog = serializers.IntegerField(source="backlog.pending")


class Overview(APIView):
    @extend_schema(parameters=[TeamQuery], responses=AttentionSerializer)
    def get(self, request: Request) -> Response:
        """What needs attention now: how many of each, and the worst eight."""
        scope = Scope.of(actor_of(request), parameters_of(request, TeamQuery))
        return Response(AttentionSerializer(attention_in(scope, timezone.now())).data)
