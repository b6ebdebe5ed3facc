from django.db import models
from django.db.models import Q
from django.urls import reverse

from catalog.models import Asset, Health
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
