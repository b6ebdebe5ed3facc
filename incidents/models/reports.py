from typing import Self

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from accounts.actors import Actor
from accounts.roles import STATUS_READERS
from catalog.models import Asset, Health
from catalog.models.base import VisibleQuerySet
from incidents.models.findings import REPORTED_KINDS, Finding
from incidents.models.incidents import Verdict
from outbox.models import Channel


class Signal(models.TextChoices):
    TIMELINESS = "timeliness"
    QUALITY = "quality"
    JOB_SUCCESS = "job_success", "Job success"


class Report(models.Model):
    """A business name over datasets, dashboards or metrics, which are the sources of its edges."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True)
    due = models.CharField(max_length=200, blank=True)
    is_set_by_yaml = models.BooleanField(default=False)

    # Kept up by `incidents.status.tracing`.
    dataset_ids = ArrayField(models.BigIntegerField(), default=list, help_text="That it rests on.")
    traced_at = models.DateTimeField(null=True, help_text="Null until its past has been traced.")
    due_at = models.DateTimeField(null=True, help_text="The first due time that is not yet met.")
    due_since = models.DateTimeField(null=True, help_text="When the due time was set.")
    estimated_at = models.DateTimeField(null=True)

    # Kept up by `incidents.status.mailing`.
    told = models.TextField(default="", help_text="The trouble that subscribers last heard of.")
    untold_since = models.DateTimeField(null=True)


def is_excused(prefix: str = "") -> Q:
    """A false alarm, or what a person called normal. A failure that was dismissed did happen."""
    is_false = Q(
        (f"{prefix}incident__verdict", Verdict.FALSE_ALARM), (f"{prefix}ended_at__isnull", False)
    )
    return is_false | Q(
        (f"{prefix}dismissed_at__isnull", False), ~Q((f"{prefix}kind__in", REPORTED_KINDS))
    )


class ImpairmentQuerySet(models.QuerySet["Impairment"]):
    def counted(self) -> Self:
        return self.exclude(is_excused("finding__"))


class Impairment(models.Model):
    """A finding's hold on a report: from its start until the report is rebuilt from good data.

    A report that later reads what the fault left behind gets another.
    """

    report = models.ForeignKey(Report, models.CASCADE, related_name="impairments")
    finding = models.ForeignKey(Finding, models.CASCADE, related_name="impairments")
    signal = models.CharField(max_length=12, choices=Signal)
    severity = models.CharField(max_length=12, choices=Health)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    objects = ImpairmentQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["ended_at"], name="impairment_by_end")]


class Maintenance(models.Model):
    name = models.CharField(max_length=150, unique=True)
    reports = models.ManyToManyField(Report, related_name="maintenance")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    note = models.CharField(max_length=300, blank=True)
    is_set_by_yaml = models.BooleanField(default=False)

    objects = VisibleQuerySet["Maintenance"].as_manager()


class StatusPageQuerySet(models.QuerySet["StatusPage"]):
    def visible_to(self, actor: Actor) -> Self:
        return self if actor.role in STATUS_READERS else self.none()


class StatusPage(models.Model):
    """Some reports, for one audience."""

    name = models.CharField(max_length=150, unique=True)
    description = models.CharField(max_length=300, blank=True)
    reports = models.ManyToManyField(Report, related_name="pages")
    is_set_by_yaml = models.BooleanField(default=False)

    objects = StatusPageQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return reverse("status-page", args=[self.id])


class Share(models.Model):
    """A link that opens one status page without signing in. Deleting it revokes it."""

    page = models.ForeignKey(StatusPage, models.CASCADE, related_name="shares")
    digest = models.CharField(max_length=64, unique=True)
    sealed_secret = models.TextField()
    created_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class Subscriber(models.Model):
    """It lasts no longer than the person's account, or the link, that it came through."""

    page = models.ForeignKey(
        StatusPage, models.CASCADE, null=True, help_text="Null for all reports."
    )
    share = models.ForeignKey(Share, models.CASCADE, null=True)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True)
    channel = models.OneToOneField(Channel, models.CASCADE)
    asked_at = models.DateTimeField()
    confirmed_at = models.DateTimeField(null=True)


class Objective(models.Model):
    """An SLO. One without a name is a report's own `target`."""

    name = models.CharField(max_length=150, blank=True)
    asset = models.ForeignKey(Asset, models.CASCADE, related_name="objectives")
    signal = models.CharField(max_length=12, choices=Signal, default=Signal.TIMELINESS)
    target_percent = models.DecimalField(max_digits=6, decimal_places=3)
    window_days = models.PositiveSmallIntegerField(null=True, help_text="Null for the month.")
    is_set_by_yaml = models.BooleanField(default=False)

    # Kept up by `incidents.slos.burning`.
    review_at = models.DateTimeField(default=timezone.now, db_index=True)
    is_met = models.BooleanField(null=True)
    burn = models.CharField(max_length=4, blank=True, help_text="`fast` or `slow`, once told.")
    burn_told_at = models.DateTimeField(null=True)

    objects = VisibleQuerySet["Objective"].as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint("name", condition=~Q(name=""), name="one_objective_a_name"),
            models.UniqueConstraint("asset", condition=Q(name=""), name="one_target_a_report"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("slo", args=[self.id])

    @property
    def title(self) -> str:
        return self.name or self.asset.name

    @property
    def target(self) -> str:
        return f"{self.target_percent.normalize():f}%"

    @property
    def period(self) -> str:
        return f"over {self.window_days} days" if self.window_days else "this month"
