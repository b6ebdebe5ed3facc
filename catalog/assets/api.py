from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import HealthField, actor_of
from catalog.assets.columns import DescribedColumn, described_columns
from catalog.assets.curating import curation_of
from catalog.assets.lookup import get_dataset
from catalog.assets.refreshing import details_of
from catalog.checks.panels import results_for
from catalog.checks.results import Outcome
from catalog.models import Asset, DatasetName, Result


class DatasetReferenceSerializer(serializers.ModelSerializer[Asset]):
    class Meta:
        model = Asset
        fields = ["id", "namespace", "name", "kind"]


class DatasetSummarySerializer(serializers.ModelSerializer[Asset]):
    timeliness = HealthField()
    quality = HealthField()

    class Meta:
        model = Asset
        fields = [
            *DatasetReferenceSerializer.Meta.fields,
            *("description", "owner", "tags", "sensitivity", "environment"),
            *("tier", "is_certified", "is_deprecated"),
            *("last_loaded_at", "dropped_at", "is_removed", "timeliness", "quality"),
        ]


class ColumnSerializer(serializers.Serializer[DescribedColumn]):
    name = serializers.CharField()
    type = serializers.CharField()
    description = serializers.CharField()
    tags = serializers.ListField(child=serializers.CharField())
    owner = serializers.CharField()
    sensitivity = serializers.CharField()
    depth = serializers.IntegerField(help_text="0 for a top-level column.")


class NameSerializer(serializers.ModelSerializer[DatasetName]):
    class Meta:
        model = DatasetName
        fields = ["namespace", "name"]


class DatasetSerializer(DatasetSummarySerializer):
    columns = serializers.SerializerMethodField()
    names = NameSerializer(many=True)

    class Meta:
        model = Asset
        fields = [*DatasetSummarySerializer.Meta.fields, "columns", "names"]

    @extend_schema_field(ColumnSerializer(many=True))
    def get_columns(self, dataset: Asset) -> list[dict[str, Any]]:
        # A serializer a column takes ten times as long, and tables have thousands.
        details = details_of([name.details for name in dataset.names.all()])
        columns = described_columns(dataset.columns, details, curation_of(dataset))
        return list(msgspec.to_builtins(columns))


class CheckSerializer(serializers.Serializer[Outcome]):
    kind = serializers.CharField()
    column = serializers.SerializerMethodField()
    title = serializers.CharField()
    result = serializers.ChoiceField(Result.choices)
    failure_count = serializers.IntegerField(allow_null=True)
    checked_at = serializers.DateTimeField()
    run_id = serializers.UUIDField(allow_null=True)
    message = serializers.CharField(source="evidence.message")
    query = serializers.CharField(source="evidence.query", help_text="It shows the failing rows.")
    fingerprints = serializers.ListField(
        source="evidence.fingerprints", child=serializers.CharField()
    )

    def get_column(self, outcome: Outcome) -> str | None:
        return outcome.column or None


class DatasetDetail(APIView):
    @extend_schema(responses=DatasetSerializer)
    def get(self, request: Request, dataset_id: int) -> Response:
        """A dataset, with its columns and health. A merged id gives the dataset it became."""
        return Response(DatasetSerializer(get_dataset(actor_of(request), dataset_id)).data)


class DatasetChecks(APIView):
    @extend_schema(responses=CheckSerializer(many=True))
    def get(self, request: Request, dataset_id: int) -> Response:
        """Each check's latest result, worst first."""
        dataset = get_dataset(actor_of(request), dataset_id)
        outcomes: Any = results_for(actor_of(request), dataset)
        return Response(CheckSerializer(outcomes, many=True).data)
