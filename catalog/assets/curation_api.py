from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.actors import Actor
from catalog.api import actor_of, body_of, errors_of
from catalog.assets.curating import curation_of
from catalog.assets.editing import (
    MOST_AT_ONCE,
    Refused,
    edit,
    edit_many,
    latest_revision,
    values_at,
)
from catalog.assets.forms import ColumnForm, CurationForm, ValuesForm
from catalog.assets.lookup import get_dataset
from catalog.assets.restricting import may_see_dataset
from catalog.assets.written import Values, split_key
from catalog.models import Asset
from catalog.models.assets import Sensitivity, Tier

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}
TEXT: dict[str, Any] = {**OPTIONAL, "allow_blank": True}
ID: dict[str, Any] = {"min_value": 0, "max_value": 2**62}


class Strict(serializers.Serializer[Any]):
    """A misspelt field is an error, not a change that silently fails to happen."""

    def to_internal_value(self, data: Any) -> Any:
        values = super().to_internal_value(data)
        if unknown := [name for name in data if name not in self.fields]:
            raise serializers.ValidationError(dict.fromkeys(unknown, "Unknown field."))
        return values


class DescribedSerializer(Strict):
    description = serializers.CharField(**TEXT)
    owner = serializers.CharField(**TEXT)
    sensitivity = serializers.ChoiceField(Sensitivity.values, **TEXT)


class ColumnCurationSerializer(DescribedSerializer):
    tags = serializers.ListField(child=serializers.CharField(), **OPTIONAL)


class SharedSerializer(DescribedSerializer):
    units = serializers.CharField(**TEXT)
    allowed_use = serializers.CharField(**TEXT)
    tier = serializers.ChoiceField(Tier.values, **OPTIONAL)
    is_certified = serializers.BooleanField(**OPTIONAL)
    is_deprecated = serializers.BooleanField(**OPTIONAL)
    cadence = serializers.CharField(**TEXT, help_text="A duration, such as 1h.")
    retention = serializers.CharField(**TEXT)
    runbook = serializers.CharField(**TEXT)
    environment = serializers.CharField(**TEXT)


class CurationSerializer(SharedSerializer, ColumnCurationSerializer):
    successor = serializers.CharField(**TEXT, source="successor_id", help_text="A dataset's name.")
    key = serializers.ListField(child=serializers.CharField(), **OPTIONAL)
    warn_after = serializers.CharField(**TEXT)
    error_after = serializers.CharField(**TEXT)
    sample_queries = serializers.CharField(**TEXT)
    columns = serializers.DictField(child=ColumnCurationSerializer(), required=False)
    set_by_yaml = serializers.ListField(child=serializers.CharField(), read_only=True)
    revision = serializers.IntegerField(
        required=False, help_text="The one that you read, to be told of a clash.", **ID
    )


class BulkSerializer(SharedSerializer):
    datasets = serializers.ListField(child=serializers.IntegerField(**ID), max_length=MOST_AT_ONCE)
    add_tags = serializers.ListField(child=serializers.CharField(max_length=200), default=[])
    remove_tags = serializers.ListField(child=serializers.CharField(), default=[])


class EditedSerializer(serializers.Serializer[Any]):
    changed = serializers.IntegerField()
    left = serializers.ListField(child=serializers.CharField(), help_text="Each with its reason.")


class ClashSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()
    keys = serializers.ListField(child=serializers.CharField())


class DatasetCuration(APIView):
    @extend_schema(responses=CurationSerializer)
    def get(self, request: Request, dataset_id: int) -> Response:
        """What people wrote, apart from what tools report."""
        return _written(get_dataset(actor_of(request), dataset_id), actor_of(request))

    @extend_schema(
        request=CurationSerializer, responses={200: CurationSerializer, 409: ClashSerializer}
    )
    def post(self, request: Request, dataset_id: int) -> Response:
        """Change the given fields. Null clears one."""
        actor = actor_of(request)
        dataset, given = get_dataset(actor, dataset_id), body_of(request, CurationSerializer)
        values = _checked(CurationForm(given, dataset, actor, only=given))
        known = {each.name for each in dataset.columns} | curation_of(dataset).columns.keys()
        for column, fields in given.get("columns", {}).items():
            if column not in known:
                raise serializers.ValidationError({"columns": f"There is no column {column!a}."})
            values |= _checked(ColumnForm(fields, column, only=fields))
        try:
            edit(dataset, values, actor, given.get("revision"))
        except Refused as refusal:
            return Response({"detail": str(refusal), "keys": refusal.keys}, status=409)
        return _written(get_dataset(actor, dataset_id), actor)


class BulkCuration(APIView):
    @extend_schema(request=BulkSerializer, responses=EditedSerializer)
    def post(self, request: Request) -> Response:
        """Change the given fields of many datasets."""
        actor, given = actor_of(request), body_of(request, BulkSerializer)
        values = _checked(CurationForm(given, Asset(), actor, only=given))
        edited = edit_many(
            given["datasets"], values, given["add_tags"], given["remove_tags"], actor
        )
        return Response(EditedSerializer(edited).data)


def _checked(form: ValuesForm) -> Values:
    if not form.is_valid():
        raise errors_of(form)
    return form.values()


def _written(dataset: Asset, actor: Actor) -> Response:
    revision, form = latest_revision(dataset), CurationForm(None, dataset, actor)
    form.show(values := values_at(dataset, revision))
    shown = {name: form[name].value() for name in form.fields}
    shown |= {name: values.get(name) for name in ("tags", "key")}
    if not may_see_dataset(actor, dataset):
        shown["sample_queries"] = None
    columns: dict[str, Values] = {}
    for key, value in values.items():
        column, field = split_key(key)
        if column is not None:
            columns.setdefault(column, {})[field] = value
    more = {"columns": columns, "set_by_yaml": curation_of(dataset).set_by_yaml}
    return Response(CurationSerializer(shown | more | {"revision": revision}).data)
