from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of, parameters_of
from catalog.assets.api import DatasetReferenceSerializer
from catalog.assets.lookup import get_dataset
from catalog.lineage.walking import walk, walk_column
from catalog.models import Asset


class LineageParameters(serializers.Serializer[Any]):
    direction = serializers.ChoiceField(["upstream", "downstream"])
    depth = serializers.IntegerField(required=False, min_value=0, help_text="No limit by default.")
    column = serializers.CharField(required=False, trim_whitespace=False)


class ColumnReferenceSerializer(serializers.Serializer[Any]):
    dataset = serializers.IntegerField()
    name = serializers.CharField()


class LineageSerializer(serializers.Serializer[Any]):
    datasets = DatasetReferenceSerializer(many=True)
    columns = ColumnReferenceSerializer(many=True, required=False)


class DatasetLineage(APIView):
    @extend_schema(parameters=[LineageParameters], responses=LineageSerializer)
    def get(self, request: Request, dataset_id: int) -> Response:
        """What feeds a dataset or is fed by it, nearest first, without itself."""
        actor, asked = actor_of(request), parameters_of(request, LineageParameters)
        dataset = get_dataset(actor, dataset_id)
        direction, depth = asked["direction"], asked.get("depth")
        answer = {}
        if "column" in asked:
            columns = walk_column(dataset.id, asked["column"], direction, depth)
            answer["columns"] = [{"dataset": id_, "name": name} for id_, name in columns]
            ids = list(dict.fromkeys(id_ for id_, _ in columns if id_ != dataset.id))
        else:
            ids = list(walk([dataset.id], direction, depth).hops)
        visible = Asset.objects.visible_to(actor).datasets().filter(id__any=ids)
        found = {row["id"]: row for row in visible.values(*DatasetReferenceSerializer.Meta.fields)}
        return Response({"datasets": [found[id_] for id_ in ids if id_ in found], **answer})
