from typing import Any

import msgspec
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import HealthField, actor_of, parameters_of
from catalog.assets.columns import DescribedColumn, described_columns
from catalog.assets.curating import curation_of
from catalog.assets.lookup import get_dataset
from catalog.assets.names import named_exactly
from catalog.assets.refreshing import details_of
from catalog.checks.results import Outcome, latest_results
from catalog.models import Asset, DatasetName, Result
from catalog.parsing.names import dataset_name, leaf_of
from catalog.search.searching import Search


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


class DatasetParameters(serializers.Serializer[Any]):
    q = serializers.CharField(required=False, help_text="Words to search for.")
    namespace = serializers.CharField(required=False, trim_whitespace=False)
    name = serializers.CharField(required=False, trim_whitespace=False, help_text="Exact.")


@extend_schema(parameters=[DatasetParameters])
class DatasetList(generics.ListAPIView[Asset]):
    """Search, with the catalog page's filters, or look up by any exact name."""

    serializer_class = DatasetSummarySerializer
    queryset = Asset.objects.none()

    def get_queryset(self) -> QuerySet[Asset]:
        actor, asked = actor_of(self.request), parameters_of(self.request, DatasetParameters)
        datasets = Asset.objects.visible_to(actor).datasets().with_health().order_by("leaf", "id")
        namespace, name = asked.get("namespace"), asked.get("name")
        if namespace and name:
            return named_exactly(datasets, namespace, name)
        if name:
            return datasets.filter(names__leaf=leaf_of(name), names__name=name).distinct()
        if namespace:
            stored = DatasetName.objects.filter(namespace=dataset_name(namespace, "").namespace)
            return datasets.filter(id__in=stored.values("asset"))
        return Search(actor, self.request.query_params).results()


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
        outcomes: Any = latest_results([dataset.id])[dataset.id]
        return Response(CheckSerializer(outcomes, many=True).data)
