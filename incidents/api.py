from typing import Any

from django.db.models import Prefetch, QuerySet
from django.utils import timezone
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import generics, serializers

from catalog.api import HealthField, actor_of
from catalog.models import Health
from incidents.filters import IncidentFilter, listed_incidents
from incidents.models import Finding, Incident
from incidents.status.reports import ReportStatus, report_statuses


class IncidentSerializer(serializers.ModelSerializer[Incident]):
    datasets = serializers.SerializerMethodField()

    class Meta:
        model = Incident
        fields = [
            *("id", "state", "title", "severity", "root_dataset", "datasets"),
            *("opened_at", "resolved_at"),
        ]

    def get_datasets(self, incident: Incident) -> list[int]:
        return sorted({f.dataset_id for f in incident.findings.all() if f.dataset_id})


class IncidentList(generics.ListAPIView[Incident]):
    """Incidents, open ones first."""

    serializer_class = IncidentSerializer
    filter_backends = [DjangoFilterBackend]
    filterset_class = IncidentFilter
    queryset = Incident.objects.none()

    def get_queryset(self) -> QuerySet[Incident]:
        findings = Prefetch("findings", Finding.objects.only("incident", "dataset"))
        return listed_incidents(actor_of(self.request)).prefetch_related(findings)


class ReportSerializer(serializers.Serializer[ReportStatus]):
    id = serializers.IntegerField(source="asset.id")
    name = serializers.CharField(source="asset.name")
    status = HealthField()
    timeliness = HealthField()
    quality = HealthField()
    not_checked = serializers.SerializerMethodField()
    message = serializers.CharField()
    updated_at = serializers.DateTimeField(allow_null=True)

    def get_not_checked(self, report: ReportStatus) -> list[str]:
        """The signals that read `unknown` because nothing monitors them."""
        signals = {"timeliness": report.timeliness, "quality": report.quality}
        return [name for name, health in signals.items() if health == Health.UNMONITORED]


class ReportList(generics.ListAPIView[Any]):
    """The reports of the status page, worst first."""

    serializer_class = ReportSerializer

    def get_queryset(self) -> Any:
        return report_statuses(actor_of(self.request), timezone.now())
