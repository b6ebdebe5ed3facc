from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from catalog.models import Asset, Health
from catalog.models.base import VisibleQuerySet


class IncidentState(models.TextChoices):
    OPEN = "open"
    RESOLVED = "resolved"
    MERGED = "merged", "Merged into another"
    WITHDRAWN = "withdrawn", "Withdrawn: later events or rules show no fault"


class Verdict(models.TextChoices):
    """What a person found the cause to be."""

    INSTRUMENTATION = "instrumentation"
    DATA_LOSS = "data_loss", "Data loss"
    TRANSFORMATION_BUG = "transformation_bug", "Transformation bug"
    DOWNSTREAM_LOGIC = "downstream_logic", "Downstream logic"
    FALSE_ALARM = "false_alarm", "False alarm"


class Level(models.TextChoices):
    """How loudly an incident is told. Loudest first."""

    PAGE = "page"
    TICKET = "ticket"
    REVIEW = "review", "To review"


class Incident(models.Model):
    """Findings that share a cause. `incidents.grouping` sums them up into the first fields."""

    state = models.CharField(max_length=10, choices=IncidentState, default=IncidentState.OPEN)
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    title = models.TextField()
    severity = models.CharField(max_length=12, choices=Health)
    root = models.ForeignKey("incidents.Finding", models.SET_NULL, null=True, related_name="+")
    root_dataset = models.ForeignKey(Asset, models.PROTECT, null=True, related_name="+")
    owner = models.TextField(help_text="Of the root.")
    opened_at = models.DateTimeField(help_text="When the fault began, by the events' own times.")
    detected_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True)
    reopenings = models.IntegerField(default=0)

    # What people did.
    acknowledged_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(
        null=True, help_text="Resolved by a person, ahead of its data."
    )
    verdict = models.CharField(max_length=20, choices=Verdict, blank=True)
    chosen_severity = models.CharField(max_length=12, choices=Health, blank=True)
    assignee = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)
    runbook = models.URLField(max_length=1_000, blank=True)
    muted_until = models.DateTimeField(null=True)
    public_note = models.CharField(max_length=300, blank=True)
    expected_at = models.DateTimeField(null=True, blank=True)

    # What `incidents.alerts` decided.
    level = models.CharField(max_length=10, choices=Level, blank=True)
    level_reason = models.TextField()
    changed_at = models.DateTimeField(null=True, help_text="Set until alerts have considered it.")
    review_at = models.DateTimeField(null=True, help_text="When to consider it even if unchanged.")
    paged_at = models.DateTimeField(null=True)
    escalations = models.IntegerField(default=0)

    objects = VisibleQuerySet["Incident"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["state", "opened_at"], name="incident_by_state"),
            models.Index(
                fields=["changed_at"], condition=Q(changed_at__isnull=False), name="incident_untold"
            ),
            models.Index(
                fields=["review_at"], condition=Q(review_at__isnull=False), name="incident_due"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("incident", args=[self.id])

    @property
    def is_open(self) -> bool:
        return self.state == IncidentState.OPEN

    @property
    def stage(self) -> str:
        """Its state, in which an acknowledged incident is told from one that nobody has taken."""
        return "acknowledged" if self.is_open and self.acknowledged_at else self.state

    @property
    def is_lowered(self) -> bool:
        """A person said that it is only a warning."""
        return self.chosen_severity == Health.YELLOW

    @property
    def is_muted(self) -> bool:
        return self.muted_until is not None and self.muted_until > timezone.now()


class Entry(models.Model):
    """One thing on an incident's timeline that its findings do not tell."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="entries")
    happened_at = models.DateTimeField()
    actor = models.TextField(help_text="Empty for Headwater itself.")
    kind = models.CharField(max_length=20)
    text = models.TextField()
