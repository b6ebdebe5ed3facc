"""Sources, and what Headwater itself measures in them."""

from datetime import timedelta
from functools import cached_property

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse

from catalog.models.assets import Asset, DatasetName
from catalog.models.base import VisibleQuerySet
from catalog.warehouses.tables import Table

DRIFT = "drift"


class Source(models.Model):
    name = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=20)
    sealed_url = models.TextField()
    sealed_key = models.TextField(blank=True)
    address = models.TextField(help_text="The URL without its account and options.")
    namespace = models.TextField()
    is_namespace_given = models.BooleanField(default=False)
    prefix = models.TextField(help_text="How the names of its tables begin.")
    include = ArrayField(models.TextField(), default=list, blank=True)
    exclude = ArrayField(models.TextField(), default=list, blank=True)
    every = models.DurationField()
    timeout = models.DurationField()
    daily_limit = models.DurationField()
    parallel_queries = models.SmallIntegerField()
    scan_rows = models.BooleanField()
    is_set_by_yaml = models.BooleanField(default=False)
    differs_from = ArrayField(
        models.TextField(), default=list, help_text="Namespaces that only share its tables' names."
    )

    due_at = models.DateTimeField()
    crawled_at = models.DateTimeField(null=True, help_text="When a crawl last succeeded.")
    error = models.TextField(default="", help_text="Why the latest crawl failed.")
    failing_since = models.DateTimeField(null=True)
    problems = models.JSONField(default=list, help_text="What the latest crawl could not read.")
    can_write = models.BooleanField(null=True)
    usage_asked_at = models.DateTimeField(null=True)
    knows_usage = models.BooleanField(default=False)

    objects = VisibleQuerySet["Source"].as_manager()

    def get_absolute_url(self) -> str:
        return reverse("source", args=[self.id])


class Scan(models.Model):
    """One visit to a source: its crawl, then whatever is due."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="scans", db_index=False)
    requested_by = models.TextField(default="", help_text="If someone asked, every check runs.")
    requested_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    error = models.TextField(default="")
    problems = models.JSONField(default=list)
    table_count = models.IntegerField(default=0)
    load_count = models.IntegerField(default=0)
    tally = models.JSONField(default=dict, help_text="How many checks had each result.")
    faults = models.JSONField(default=list, help_text="The checks that did not pass.")
    query_count = models.IntegerField(default=0)
    query_seconds = models.FloatField(default=0)

    objects = VisibleQuerySet["Scan"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["source", "requested_at"], name="scan_of_source"),
            models.Index(fields=["source"], condition=Q(ended_at=None), name="scan_unfinished"),
        ]

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.started_at if self.started_at and self.ended_at else None


class SourceTable(models.Model):
    """A table as its source's latest crawl found it, kept to compare with the next."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="tables", db_index=False)
    # Its name is stored only once the crawl's event is applied.
    name = models.ForeignKey(DatasetName, models.DO_NOTHING, related_name="+", db_constraint=False)
    facts = models.TextField(help_text="Table, as JSON.")
    is_gone = models.BooleanField(default=False)
    is_unreadable = models.BooleanField(default=False, help_text="The latest crawl missed it.")
    newest_row_at = models.DateTimeField(null=True)
    profiled_at = models.DateTimeField(null=True)
    read_count = models.BigIntegerField(default=0)
    readers = models.JSONField(default=list, help_text="Pairs of name and count, most first.")

    class Meta:
        constraints = [models.UniqueConstraint("source", "name", name="one_table_a_source")]

    @cached_property
    def table(self) -> Table:
        return msgspec.json.decode(self.facts, type=Table)


class ScanPlan(models.Model):
    """What people said about how to scan one dataset."""

    name = models.OneToOneField(DatasetName, models.DO_NOTHING, primary_key=True, related_name="+")
    time_column = models.TextField(blank=True)
    timed_since = models.DateTimeField(null=True, help_text="From here on it overrules runs.")
    profile = models.BooleanField(null=True, help_text="Null: if it is a table, and not large.")
    reference_from = models.DateTimeField(null=True)
    reference_to = models.DateTimeField(null=True)
    set_by_yaml = ArrayField(models.TextField(), default=list)


class CheckRule(models.Model):
    """A check that Headwater runs itself. Watching a column for drift is one too."""

    name = models.ForeignKey(DatasetName, models.DO_NOTHING, related_name="+")
    check_key = models.UUIDField(unique=True, help_text="The key of its results.")
    kind = models.CharField(max_length=20)
    title = models.TextField()
    columns = ArrayField(models.TextField(), default=list)
    terms = models.JSONField(default=dict, help_text="The rest of it: see `checks.terms`.")
    every = models.DurationField(null=True, help_text="Null: after each load.")
    is_approved = models.BooleanField(default=False)
    is_set_by_yaml = models.BooleanField(default=False)
    defined_by = models.TextField()
    defined_at = models.DateTimeField()
    retired_at = models.DateTimeField(null=True)
    ran_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField()
    has_erred = models.BooleanField(default=False)

    objects = VisibleQuerySet["CheckRule"].as_manager()

    def get_absolute_url(self) -> str:
        return reverse("check", args=[self.id])

    @property
    def column(self) -> str:
        return ", ".join(self.columns)


class Profile(models.Model):
    name = models.ForeignKey(DatasetName, models.DO_NOTHING, related_name="+", db_constraint=False)
    profiled_at = models.DateTimeField()
    row_count = models.BigIntegerField(null=True)
    columns = models.JSONField(default=list, help_text="A ColumnProfile for each.")
    error = models.TextField(default="")


class DriftMeasure(models.Model):
    """One column at one scan: a part of later references, and its distance from the last."""

    name = models.ForeignKey(
        DatasetName, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )
    column = models.TextField()
    basis = models.TextField(help_text="Only measures with the same one can be compared.")
    measured_at = models.DateTimeField()
    newest_row_at = models.DateTimeField(null=True)
    distribution = models.JSONField(default=dict, help_text="Empty while new rows are too few.")
    is_growing = models.BooleanField(default=False)
    psi = models.FloatField(null=True)
    ks = models.FloatField(null=True)
    level = models.CharField(max_length=10, blank=True)
    note = models.TextField(blank=True)
    reference = models.TextField(blank=True, help_text="Which rows it was compared with, in words.")
    bins = models.JSONField(default=list, help_text="Label, reference count and current count.")

    class Meta:
        indexes = [models.Index(fields=["name", "column", "measured_at"], name="drift_of_column")]


class MetricScan(models.Model):
    metric = models.OneToOneField(Asset, models.CASCADE, primary_key=True, related_name="+")
    definition = models.UUIDField(help_text="A digest of what was sampled.")
    sampled_at = models.DateTimeField()
    error = models.TextField(default="")
