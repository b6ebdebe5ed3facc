import json
from typing import Any

from django.db import models

from catalog.models.assets import Asset, DatasetName
from catalog.models.base import VisibleQuerySet


class OrderedMappingField(models.TextField[Any, Any]):
    """JSON as text, since jsonb sorts keys."""

    def from_db_value(self, value: str, *_: object) -> Any:
        return json.loads(value)

    def to_python(self, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value)


class Metric(models.Model):
    """A number that a person defined over one dataset. Its name and owner are on its asset."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True)
    dataset = models.ForeignKey(Asset, models.PROTECT, related_name="metrics")
    expression = models.TextField()
    time_column = models.TextField(blank=True)
    filter = models.TextField(blank=True)
    parts = OrderedMappingField(default=dict, help_text="The expression of each part, by name.")
    is_approved = models.BooleanField(default=False, help_text="An admin saved this SQL.")
    is_set_by_yaml = models.BooleanField(default=False)

    objects = VisibleQuerySet["Metric"].as_manager()


class Reader(models.Model):
    """A dashboard, ML model or API that a person defined. What it reads is in its edges."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True)
    written = OrderedMappingField(default=dict, help_text="What it reads, as its form took it.")
    versions = models.JSONField(default=dict, help_text="By the key of a dataset's name.")
    is_set_by_yaml = models.BooleanField(default=False)


class QueryVersion(models.Model):
    """The text of one of a dashboard's or a metric's queries, from one moment on."""

    key = models.UUIDField(primary_key=True)
    name = models.ForeignKey(DatasetName, models.DO_NOTHING, related_name="+", db_constraint=False)
    query_key = models.TextField(help_text="The same through edits and renames.")
    title = models.TextField()
    text = models.TextField()
    edited_at = models.DateTimeField()
    edited_by = models.TextField()


class DashboardTool(models.Model):
    """A Metabase or a Superset whose dashboards are read every hour."""

    class Product(models.TextChoices):
        METABASE = "metabase"
        SUPERSET = "superset"

    name = models.CharField(max_length=100, unique=True)
    product = models.CharField(max_length=10, choices=Product)
    url = models.CharField(max_length=500)
    username = models.CharField(max_length=200, blank=True)
    sealed_secret = models.TextField()
    databases = OrderedMappingField(default=dict, help_text="Each one's place, by its name there.")
    is_set_by_yaml = models.BooleanField(default=False)
    due_at = models.DateTimeField()
    synced_at = models.DateTimeField(null=True)
    dashboard_count = models.IntegerField(default=0)
    error = models.TextField(default="")
    notes = models.JSONField(default=list, help_text="What the last sync could not read.")
    logged = models.TextField(default="", help_text="The day and digest of its last event.")
