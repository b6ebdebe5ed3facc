"""What people tell the monitors, and when Headwater itself was not watching."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from catalog.models import Asset, Job
from catalog.models.base import VisibleQuerySet
from incidents.models.findings import Finding


class Sensitivity(models.TextChoices):
    LOW = "low", "Low: only large departures"
    NORMAL = "normal", "Normal"
    HIGH = "high", "High: small departures too"


class MonitorSettings(models.Model):
    """Of a dataset or a job. Without a row, all is learned."""

    dataset = models.OneToOneField(Asset, models.CASCADE, null=True, related_name="+")
    job = models.OneToOneField(Job, models.CASCADE, null=True, related_name="+")
    sensitivity = models.CharField(max_length=6, choices=Sensitivity, default=Sensitivity.NORMAL)

    by = models.CharField(max_length=200, blank=True)
    cron = models.CharField(max_length=200, blank=True)
    grace = models.DurationField(null=True, blank=True)
    timezone = models.CharField(max_length=64, blank=True)
    holidays = models.CharField(max_length=10, blank=True)
    min_value = models.FloatField(null=True, blank=True)
    max_value = models.FloatField(null=True, blank=True)

    min_duration = models.DurationField(null=True, blank=True)
    max_duration = models.DurationField(null=True, blank=True)
    min_success_rate = models.FloatField(null=True, blank=True)
    max_rejected = models.FloatField(null=True, blank=True)
    max_lag = models.DurationField(null=True, blank=True)
    max_lag_records = models.PositiveBigIntegerField(null=True, blank=True)

    set_by_yaml = ArrayField(models.TextField(), default=list)


class LessonKind(models.TextChoices):
    NORMAL = "normal", "This was normal"
    NEW_NORMAL = "new_normal", "This is the new normal"
    EXCLUDED = "excluded", "Excluded period"
    PAUSED = "paused", "Paused"
    RETIRED = "retired", "Retired"


class Lesson(models.Model):
    """A period that is not judged. One about a finding concerns only that finding's monitor."""

    dataset = models.ForeignKey(Asset, models.CASCADE, null=True, related_name="+")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=10, choices=LessonKind)
    finding = models.ForeignKey(Finding, models.SET_NULL, null=True, related_name="lessons")
    monitor = models.TextField(blank=True, help_text="A finding's signature, or else its kind.")
    ratio = models.FloatField(null=True, help_text="What was observed, over what was expected.")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(null=True)
    note = models.CharField(max_length=500, blank=True)
    taught_by = models.TextField()
    taught_at = models.DateTimeField()
    is_set_by_yaml = models.BooleanField(default=False)

    objects = VisibleQuerySet["Lesson"].as_manager()


class Liveness(models.Model):
    """One row. Unlike the pulse, it is renewed while the worker is busy."""

    alive_at = models.DateTimeField()
    pinged_at = models.DateTimeField(null=True)
    ping_error = models.TextField(blank=True)


class Outage(models.Model):
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(db_index=True)
    is_noticed = models.BooleanField(default=False)


class Unjudged(models.Model):
    """A monitor broke on this dataset's history, or on that of this job, which writes it."""

    dataset = models.ForeignKey(Asset, models.CASCADE, null=True, related_name="+")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    since = models.DateTimeField(help_text="From when it is still to be judged.")
    is_replay = models.BooleanField()
    retry_at = models.DateTimeField(db_index=True)
    reason = models.TextField()
