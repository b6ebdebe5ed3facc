from django.db import models
from django.db.models import Q
from django.urls import reverse

from catalog.models import Asset, Health, Job
from catalog.models.base import VisibleQuerySet


class IncidentState(models.TextChoices):
    OPEN = "open"
    RESOLVED = "resolved"
    MERGED = "merged", "Merged into another"
    WITHDRAWN = "withdrawn", "Withdrawn: later events or rules show no fault"


class Incident(models.Model):
    """Findings that share a cause. Its fields sum them up: see `incidents.grouping`."""

    state = models.CharField(max_length=10, choices=IncidentState, default=IncidentState.OPEN)
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    title = models.TextField()
    severity = models.CharField(max_length=12, choices=Health)
    root_dataset = models.ForeignKey(Asset, models.PROTECT, null=True, related_name="+")
    opened_at = models.DateTimeField(help_text="When the fault began, by the events' own times.")
    resolved_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(null=True, help_text="Set until alerts have considered it.")
    alerted_at = models.DateTimeField(null=True)

    objects = VisibleQuerySet["Incident"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["state", "opened_at"], name="incident_by_state"),
            models.Index(
                fields=["changed_at"], condition=Q(changed_at__isnull=False), name="incident_untold"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("incident", args=[self.id])


class FindingKind(models.TextChoices):
    LATE = "late"
    RUN_FAILED = "run_failed"
    CHECK_FAILED = "check_failed"


TEST_RUN = "test run"  # The signature of a failed run that should have checked a dataset.


class Finding(models.Model):
    """One thing that was wrong from `started_at` until `ended_at`, or still is."""

    kind = models.CharField(max_length=20, choices=FindingKind)
    dataset = models.ForeignKey(Asset, models.PROTECT, null=True, related_name="findings")
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="findings")
    signature = models.CharField(max_length=36, blank=True, help_text="Which check.")
    severity = models.CharField(max_length=12, choices=Health)
    summary = models.TextField()
    detail = models.TextField()
    run_id = models.UUIDField(null=True)
    began_at = models.DateTimeField()
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    dismissed_at = models.DateTimeField(null=True)
    incident = models.ForeignKey(Incident, models.PROTECT, null=True, related_name="findings")
    cause = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")

    objects = VisibleQuerySet["Finding"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["ended_at"], name="finding_by_end")]

    @property
    def concerns_quality(self) -> bool:
        return self.kind == FindingKind.CHECK_FAILED or self.signature == TEST_RUN

    @property
    def can_be_dismissed(self) -> bool:
        """A removed job or check never recovers. Lateness is a fact, ended by a load or a rule."""
        return self.ended_at is None and self.kind != FindingKind.LATE


class StatusPeriod(models.Model):
    """A dataset's two signals as they were judged, from one change to the next."""

    asset = models.ForeignKey(Asset, models.CASCADE, related_name="+")
    timeliness = models.CharField(max_length=12, choices=Health)
    quality = models.CharField(max_length=12, choices=Health)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)


class Report(models.Model):
    """A business name over datasets, which are the sources of its edges."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True)
    target_percent = models.DecimalField(max_digits=6, decimal_places=3, null=True, blank=True)
    is_set_by_yaml = models.BooleanField(default=False)
