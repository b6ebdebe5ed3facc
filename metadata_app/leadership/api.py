from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from catalog.api import actor_of, parameters_of
from metadata_app.leadership.figures import table_of
from metadata_app.leadership.tallying import counted_at
from metadata_app.leadership.views import COLUMNS, exported


class TeamQuery(serializers.Serializer[Any]):
    team = serializers.CharField(required=False)


class FigureSerializer(serializers.Serializer[Any]):
    month = serializers.CharField()
    team = serializers.CharField()
    figure = serializers.CharField()
    value = serializers.FloatField(help_text="A count, seconds or a percentage.")
    shown = serializers.CharField()
    of = serializers.CharField()


@extend_schema(parameters=[TeamQuery])
class FigureList(generics.ListAPIView[Any]):
    """The leadership page's figures: each month's, and then each team's in this month."""

    serializer_class = FigureSerializer

    def get_queryset(self) -> Any:
        team, now = parameters_of(self.request, TeamQuery).get("team"), timezone.now()
        counted_at(now)
        rows = exported(table_of(actor_of(self.request), team, now), team)
        return [dict(zip(COLUMNS, row, strict=True)) for row in rows]
