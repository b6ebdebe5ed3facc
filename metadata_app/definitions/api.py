from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog.api import actor_of, body_of
from metadata_app.definitions.applying import apply_definitions

PROBLEMS_SHOWN = 50


class FileSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(help_text="Used in messages.")
    text = serializers.CharField(allow_blank=True, trim_whitespace=False)


class DefinitionsSerializer(serializers.Serializer[Any]):
    files = FileSerializer(many=True, allow_empty=False)
    variables = serializers.DictField(child=serializers.CharField(allow_blank=True), default=dict)
    dry_run = serializers.BooleanField(default=False)


class AppliedSerializer(serializers.Serializer[Any]):
    results = serializers.ListField(child=serializers.CharField())
    conflicts = serializers.ListField(child=serializers.CharField(), help_text="Between policies.")


class Definitions(APIView):
    @extend_schema(request=DefinitionsSerializer, responses=AppliedSerializer)
    def post(self, request: Request) -> Response:
        """Apply YAML definitions: all of them or, with a 400 that lists the errors, none."""
        asked = body_of(request, DefinitionsSerializer)
        files = {file["path"]: file["text"] for file in asked["files"]}
        applied = apply_definitions(files, asked["variables"], actor_of(request), asked["dry_run"])
        if applied.problems:
            lines = ["Nothing was applied.", *applied.problems[:PROBLEMS_SHOWN]]
            return Response({"detail": "\n".join(lines)}, status=400)
        return Response({"results": applied.results, "conflicts": applied.conflicts})
