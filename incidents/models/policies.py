from functools import cached_property

import msgspec
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse

from accounts.actors import Actor
from accounts.models import Team
from accounts.roles import Role
from catalog.models import Asset
from catalog.models.base import VisibleQuerySet
from incidents.models.incidents import Incident
from incidents.policies.rules import Order, Rule, Trigger, Verb

STOPPED = "The id of the last action there was, when it was last switched off."


class Mode(models.TextChoices):
    DRY_RUN = "dry_run", "Dry run"
    LIVE = "live"
    PAUSED = "paused"


class Policy(models.Model):
    """`version` and `definition` are those of its latest version."""

    name = models.CharField(max_length=100)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    description = models.TextField()
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.DRY_RUN)
    version = models.IntegerField(default=0)
    definition = models.JSONField(help_text="A Rule.")
    trigger = models.CharField(max_length=20, choices=Trigger)
    sees_successes = models.BooleanField(help_text="Its condition can hold for a succeeded run.")
    next_at = models.DateTimeField(null=True, help_text="Of its schedule.")
    stopped_up_to = models.BigIntegerField(default=0, help_text=STOPPED)
    is_set_by_yaml = models.BooleanField(default=False)

    objects = VisibleQuerySet["Policy"].as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(models.functions.Lower("name"), name="one_policy_a_name")
        ]

    def get_absolute_url(self) -> str:
        return reverse("policy", args=[self.id])

    @classmethod
    def follow_merges(cls, survivors: dict[int, int]) -> None:
        """A scope stays with a dataset that becomes another. That is no new version."""
        for policy in cls.objects.filter(definition__scope__has_key="datasets"):
            named = policy.definition["scope"]["datasets"]
            if survivors.keys() & set(named):
                named[:] = sorted({survivors.get(each, each) for each in named})
                policy.save(update_fields=["definition"])

    @cached_property
    def rule(self) -> Rule:
        return msgspec.convert(self.definition, Rule)


class PolicyVersion(models.Model):
    policy = models.ForeignKey(Policy, models.CASCADE, related_name="versions")
    number = models.IntegerField()
    definition = models.JSONField(help_text="A Rule.")
    made_by = models.TextField()
    made_at = models.DateTimeField()
    approved_by = models.TextField()
    approved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint("policy", "number", name="one_policy_version")]

    @cached_property
    def rule(self) -> Rule:
        return msgspec.convert(self.definition, Rule)


class Controls(models.Model):
    """One row: the switch and the limit that hold for every action."""

    is_on = models.BooleanField(default=True)
    limit = models.PositiveIntegerField(default=100, help_text="Firings an hour.")
    stopped_up_to = models.BigIntegerField(default=0, help_text=STOPPED)

    @classmethod
    def load(cls) -> "Controls":
        return cls.objects.first() or cls(id=1)


class Airflow(models.Model):
    name = models.CharField(max_length=100)
    url = models.CharField(max_length=500)
    namespace = models.CharField(max_length=200, unique=True, default="default")
    username = models.CharField(max_length=200, blank=True)
    sealed_secret = models.TextField()
    is_set_by_yaml = models.BooleanField(default=False)
    error = models.TextField(db_default="", help_text="Why it last gave no answer about a skip.")
    error_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Doubt(models.Model):
    """A task's success, until its Airflow has said that it was no skip."""

    run_id = models.UUIDField(primary_key=True)
    due_at = models.DateTimeField(db_index=True)


class Occasion(models.Model):
    """Something happened that policies may act on. Its key makes a repeat the same row."""

    key = models.TextField(primary_key=True)
    trigger = models.CharField(max_length=20, choices=Trigger)
    subject = models.TextField(help_text="See `incidents.policies.situations`.")
    policy = models.ForeignKey(
        Policy, models.CASCADE, null=True, db_index=False, help_text="Null for all of them."
    )
    noted_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True, help_text="Null once it has been decided.")

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="occasion_due")
        ]


class Outcome(models.TextChoices):
    ACTED = "acted"
    WOULD_ACT = "would_act", "Would act"
    DECLINED = "declined", "Did not act"


class Decision(models.Model):
    """What one policy made of one occasion, or what a person asked for by a button."""

    policy = models.ForeignKey(
        Policy, models.PROTECT, null=True, related_name="decisions", db_index=False
    )
    version = models.IntegerField(null=True)
    key = models.TextField()
    trigger = models.CharField(max_length=20, choices=Trigger)
    subject = models.TextField()
    headline = models.TextField()
    dataset = models.ForeignKey(Asset, models.SET_NULL, null=True, related_name="+")
    run_id = models.UUIDField(null=True, db_index=True)
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="decisions")
    actor = models.TextField()
    condition = models.TextField()
    inputs = models.JSONField(default=dict)
    outcome = models.CharField(max_length=10, choices=Outcome)
    reason = models.TextField()
    arose_at = models.DateTimeField(help_text="When it was noticed, or its wait ended.")
    decided_at = models.DateTimeField()

    objects = VisibleQuerySet["Decision"].as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["key", "policy"], nulls_distinct=False, name="one_decision_an_occasion"
            )
        ]
        indexes = [
            models.Index(fields=["policy", "id"], name="decision_of_policy"),
            models.Index(
                fields=["decided_at"], condition=~Q(outcome="declined"), name="decision_fired"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("decision", args=[self.id])

    @property
    def acting(self) -> Actor:
        """Whoever its actions are done as. Their right to do them has been checked by then."""
        return Actor(self.actor, Role.ADMIN)


class Progress(models.TextChoices):
    AWAITING = "awaiting", "Awaits approval"
    DUE = "due"
    UNDER_WAY = "under_way", "Under way"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    DECLINED = "declined", "Not done"
    DRY_RUN = "dry_run", "Dry run"


UNFINISHED = (Progress.AWAITING, Progress.DUE, Progress.UNDER_WAY)


class Action(models.Model):
    """Written in the same transaction as its decision, and carried out afterwards."""

    decision = models.ForeignKey(Decision, models.CASCADE, related_name="actions")
    verb = models.CharField(max_length=12, choices=Verb)
    options = models.JSONField(help_text="An Order.")
    key = models.UUIDField(null=True, unique=True, help_text="Null once it may be asked again.")
    series = models.UUIDField(null=True, db_index=True, help_text="Retries of the same work.")
    follows = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    summary = models.TextField()
    plan = models.JSONField(default=dict, help_text="What its verb needs to remember.")
    state = models.CharField(max_length=10, choices=Progress)
    result = models.TextField()
    due_at = models.DateTimeField(null=True, help_text="When to look at it next.")
    expires_at = models.DateTimeField(null=True, help_text="Unless it has begun by then.")
    approved_by = models.TextField()
    approver = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.DO_NOTHING, null=True, db_constraint=False
    )
    began_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = VisibleQuerySet["Action"].as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="action_due")
        ]

    @cached_property
    def order(self) -> Order:
        return msgspec.convert(self.options, Order)


class DownstreamMute(models.Model):
    source_ids = ArrayField(models.BigIntegerField())
    below_ids = ArrayField(models.BigIntegerField())
    incident_ids = ArrayField(models.BigIntegerField(), default=list, help_text="Muted by it.")
    made_by = models.TextField()
    reason = models.TextField()
    ends_at = models.DateTimeField(db_index=True)
