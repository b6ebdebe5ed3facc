from django.db import models
from django.urls import reverse

from catalog.models import Asset, Health, Job
from catalog.models.base import VisibleQuerySet
from incidents.models.incidents import Incident


class FindingKind(models.TextChoices):
    LATE = "late", "Late"
    RUN_FAILED = "run_failed", "Failed run"
    CHECK_FAILED = "check_failed", "Failed check"
    VOLUME = "volume", "Volume"
    RUN_SLOW = "run_slow", "Slow run"
    RUN_STUCK = "run_stuck", "Still running"
    RUN_FAST = "run_fast", "Suspiciously fast run"
    SUCCESS_RATE = "success_rate", "Success rate"
    REJECTED_ROWS = "rejected_rows", "Rejected rows"
    RECONCILIATION = "reconciliation", "Reconciliation"
    LAG = "lag", "Consumer lag"
    METRIC = "metric", "Metric"
    SCHEMA_CHANGED = "schema_changed", "Breaking schema change"
    CONTRACT_BROKEN = "contract_broken", "Broken contract"
    QUARANTINED = "quarantined", "Quarantine"
    GONE = "gone", "Dropped or emptied"
    SKIPPED_OFFSETS = "skipped_offsets", "Skipped offsets"
    OVERDUE = "overdue", "Missed due time"
    AT_RISK = "at_risk", "Due time at risk"
    PRODUCER_SILENT = "producer_silent", "Silent producer"
    SOURCE_DOWN = "source_down", "Failing source"
    OUTAGE = "outage", "Headwater outage"


TEST_RUN = "test run"  # The signature of a failed run that should have checked a dataset.
# These are facts, which a person can dismiss; the others are a monitor's judgement, to teach.
REPORTED_KINDS = (
    FindingKind.RUN_FAILED,
    FindingKind.CHECK_FAILED,
    FindingKind.RECONCILIATION,
    FindingKind.SKIPPED_OFFSETS,
    FindingKind.OVERDUE,
    FindingKind.AT_RISK,
)
# These say that the numbers may be wrong.
QUALITY_KINDS = (
    FindingKind.CHECK_FAILED,
    FindingKind.VOLUME,
    FindingKind.REJECTED_ROWS,
    FindingKind.RECONCILIATION,
    FindingKind.METRIC,
    FindingKind.SCHEMA_CHANGED,
    FindingKind.CONTRACT_BROKEN,
    FindingKind.QUARANTINED,
    FindingKind.GONE,
    FindingKind.SKIPPED_OFFSETS,
)
WITHOUT_LEVEL = (FindingKind.SCHEMA_CHANGED, FindingKind.SUCCESS_RATE, FindingKind.GONE)
# These end when a person changes the contract or the schema, or releases the data.
PROMISED_KINDS = (FindingKind.CONTRACT_BROKEN, FindingKind.QUARANTINED)


class Finding(models.Model):
    """One thing that was wrong from `started_at` until `ended_at`, or still is.

    A finding about a job is repeated for each of its outputs. A silent producer's, a failing
    source's and an outage's have neither dataset nor job, and their summary is a whole headline.
    """

    kind = models.CharField(max_length=20, choices=FindingKind)
    dataset = models.ForeignKey(Asset, models.PROTECT, null=True, related_name="findings")
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="findings")
    signature = models.TextField(blank=True, help_text="Which check, measure or producer.")
    severity = models.CharField(max_length=12, choices=Health)
    summary = models.TextField(help_text="Follows the name of its job or, without one, dataset.")
    detail = models.TextField()
    is_learned = models.BooleanField(default=False, help_text="No person declared the rule.")
    observed = models.FloatField(null=True, help_text="In rows, seconds or the metric's unit.")
    expected = models.FloatField(null=True)
    run_id = models.UUIDField(null=True)
    began_at = models.DateTimeField()
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    dismissed_at = models.DateTimeField(null=True)
    incident = models.ForeignKey(Incident, models.PROTECT, null=True, related_name="findings")
    cause = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    is_pinned = models.BooleanField(default=False, help_text="A person chose its cause, or none.")
    stalled_source = models.ForeignKey(
        Asset,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="Upstream of this lateness, and not loading, but with no finding of its own.",
    )

    objects = VisibleQuerySet["Finding"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["ended_at"], name="finding_by_end"),
            models.Index(fields=["started_at"], name="finding_by_start"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("finding", args=[self.id])

    @property
    def headline(self) -> str:
        if self.job or not self.dataset:
            return f"{self.job.name} {self.summary}" if self.job else self.summary
        if self.kind == FindingKind.LATE:
            return f"{self.dataset.name} {'was' if self.ended_at else 'is'} {self.summary}"
        return f"{self.dataset.name}{'' if self.is_clause else ':'} {self.summary}"

    @property
    def is_clause(self) -> bool:
        """Whether its summary goes on from its subject's name, as "loaded no rows" does."""
        return bool(self.job_id) or self.kind in (
            FindingKind.VOLUME,
            FindingKind.METRIC,
            FindingKind.GONE,
            FindingKind.OVERDUE,
            FindingKind.AT_RISK,
        )

    @property
    def subject(self) -> int | str | None:
        """Whose monitor found it: a job's key, or else a dataset's id."""
        return str(self.job_id) if self.job_id else self.dataset_id

    @property
    def is_reported(self) -> bool:
        return self.kind in REPORTED_KINDS

    @property
    def can_be_normal(self) -> bool:
        is_teachable = self.subject is not None and not (self.is_reported and self.ended_at)
        return is_teachable and self.dismissed_at is None and self.kind not in PROMISED_KINDS

    @property
    def can_be_new_normal(self) -> bool:
        has_level = self.kind not in WITHOUT_LEVEL
        return self.can_be_normal and self.is_learned and has_level and not self.is_reported

    @property
    def rests_on_history(self) -> bool:
        """An emptying is weighed like a learned finding, but needs no history."""
        return self.is_learned and self.kind != FindingKind.GONE

    @property
    def teaches(self) -> bool:
        """Whether calling it normal lets the like of it pass."""
        return self.can_be_new_normal or self.kind == FindingKind.GONE

    @property
    def concerns_quality(self) -> bool:
        return self.kind in QUALITY_KINDS or self.signature == TEST_RUN

    @property
    def can_be_dismissed(self) -> bool:
        """A removed job or check never recovers. Lateness is a fact, ended by a load or a rule."""
        return self.ended_at is None and self.is_reported
