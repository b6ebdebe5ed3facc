"""What monitors read beyond runs and loads: changes of schema, and what runs measured."""

import msgspec
from django.db import models

from catalog.models.assets import Asset, Content
from catalog.models.base import UNCHECKED, VisibleQuerySet
from catalog.models.runs import Job
from catalog.schemas.diffing import Difference, summary_of


class SchemaChange(models.Model):
    """A new version of a dataset's columns. Derived: see `catalog.schemas.history`."""

    dataset = models.ForeignKey(Asset, models.CASCADE, related_name="schema_changes")
    changed_at = models.DateTimeField(db_index=True)
    activity_id = models.UUIDField(help_text="The run that made it, or the event that told of it.")
    job = models.ForeignKey(Job, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED)
    schema = models.ForeignKey(Content, models.DO_NOTHING, related_name="+", **UNCHECKED)
    diff = models.JSONField(help_text="A list of Difference.")
    is_breaking = models.BooleanField()

    objects = VisibleQuerySet["SchemaChange"].as_manager()

    @property
    def differences(self) -> list[Difference]:
        return msgspec.convert(self.diff, list[Difference])

    @property
    def summary(self) -> str:
        return summary_of(self.differences)


class Measurement(models.Model):
    """A number that a run reported. See `catalog.parsing.facts.Measured`."""

    key = models.UUIDField(primary_key=True)
    job = models.ForeignKey(Job, models.DO_NOTHING, related_name="+", **UNCHECKED)
    run_id = models.UUIDField()
    measured_at = models.DateTimeField()
    kind = models.CharField(max_length=20)
    label = models.TextField()
    name_id = models.UUIDField(null=True)
    value = models.FloatField()
    basis = models.FloatField(null=True)
    unit = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["job", "measured_at"], name="measurement_of_job")]
