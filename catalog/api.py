"""What the API's views share."""

from collections.abc import Collection
from typing import Any, cast

from django import forms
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


def texts_of(request: Request, known: Collection[str]) -> dict[str, str]:
    """The body, as a form takes it. Null clears a field."""
    if not isinstance(request.data, dict):
        raise serializers.ValidationError({"detail": "Send a JSON object."})
    if unknown := [name for name in request.data if name not in known]:
        raise serializers.ValidationError(dict.fromkeys(unknown, "Unknown field."))
    return {name: "" if value is None else str(value) for name, value in request.data.items()}


def errors_of(form: forms.BaseForm) -> serializers.ValidationError:
    errors = {name.replace("__all__", "detail"): str(e[0]) for name, e in form.errors.items()}
    return serializers.ValidationError(errors)


class HealthField(serializers.ChoiceField):
    def __init__(self) -> None:
        super().__init__(sorted(set(map(public_health, Health.values))), read_only=True)

    def to_representation(self, value: str) -> str:
        return str(public_health(value))
