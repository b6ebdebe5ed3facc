from django.db import models

from catalog.models import Asset, Health, Job
from catalog.models.base import VisibleQuerySet
from incidents.models.incidents import Incident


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
