"""What the API's views share."""

from typing import Any, cast

from rest_framework import serializers
from rest_framework.request import Request

from accounts import access
from accounts.actors import Actor
from catalog.models import Health
from catalog.models.status import public_health


def actor_of(request: Request) -> Actor:
    return cast(access.Request, request).actor


def parameters_of(request: Request, shape: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    """The query's parameters, or a 400 that names the bad one."""
    parameters = shape(data=request.query_params)
    parameters.is_valid(raise_exception=True)
    return dict(parameters.validated_data)


class HealthField(serializers.ChoiceField):
    def __init__(self) -> None:
        super().__init__(sorted(set(map(public_health, Health.values))), read_only=True)

    def to_representation(self, value: str) -> str:
        return str(public_health(value))
