from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of, parameters_of
from catalog.assets.api import DatasetSummarySerializer
from catalog.assets.names import named_exactly
from catalog.models import Asset, DatasetName
from catalog.parsing.names import dataset_name, leaf_of
from catalog.search.facets import HEADINGS, LABELS, Choice, Facet
from catalog.search.searching import Search


class SearchParameters(serializers.Serializer[Any]):
    q = serializers.CharField(required=False, allow_blank=True, help_text="Words to search for.")

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name in HEADINGS:
            is_fixed = name in LABELS
            text = serializers.CharField(allow_blank=True)
            value = serializers.ChoiceField(list(LABELS[name])) if is_fixed else text
            fields[name] = serializers.ListField(child=value, required=False)
        return fields


class DatasetParameters(SearchParameters):
    namespace = serializers.CharField(required=False, trim_whitespace=False)
    name = serializers.CharField(required=False, trim_whitespace=False, help_text="Exact.")


class HitSerializer(DatasetSummarySerializer):
    matched = serializers.ListField(source="reasons", child=serializers.CharField(), default=[])

    class Meta:
        model = Asset
        fields = [*DatasetSummarySerializer.Meta.fields, "matched"]


class FacetValueSerializer(serializers.Serializer[Choice]):
    value = serializers.CharField()
    count = serializers.IntegerField()


class FacetSerializer(serializers.Serializer[Facet]):
    name = serializers.CharField()
    values = FacetValueSerializer(source="choices", many=True)


@extend_schema(parameters=[DatasetParameters])
class DatasetList(generics.ListAPIView[Asset]):
    """Search, with the catalog page's filters, or look up by any exact name."""

    serializer_class = HitSerializer
    queryset = Asset.objects.none()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        asked = parameters_of(request, DatasetParameters)
        if "name" in asked or "namespace" in asked:
            page = self.paginate_queryset(self._named(asked.get("namespace"), asked.get("name")))
        else:
            search = Search(actor_of(request), request.query_params)
            page = self.paginate_queryset(search.results())
            search.explain(page or [])
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    def _named(self, namespace: str | None, name: str | None) -> QuerySet[Asset]:
        datasets = Asset.objects.visible_to(actor_of(self.request)).datasets()
        datasets = datasets.with_health().order_by("leaf", "id")
        if namespace and name:
            return named_exactly(datasets, namespace, name)
        if name:
            return datasets.filter(names__leaf=leaf_of(name), names__name=name).distinct()
        stored = DatasetName.objects.filter(namespace=dataset_name(namespace or "", "").namespace)
        return datasets.filter(id__in=stored.values("asset"))


class FacetList(APIView):
    @extend_schema(parameters=[SearchParameters], responses=FacetSerializer(many=True))
    def get(self, request: Request) -> Response:
        """For a search, each facet's commonest values, counted under the other facets' filters."""
        parameters_of(request, SearchParameters)
        facets: Any = Search(actor_of(request), request.query_params).facets()
        return Response(FacetSerializer(facets, many=True).data)
