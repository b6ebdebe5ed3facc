from datetime import datetime
from typing import Self

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from catalog.models.base import OWNER_START, UNCHECKED, VisibleQuerySet
from catalog.models.status import health_as_read
from catalog.parsing.facts import Column
from catalog.parsing.names import MAX_LEAF_LENGTH, PRODUCTION, address_of


class Kind(models.TextChoices):
    DATASET = "dataset"
    METRIC = "metric"
    DASHBOARD = "dashboard"
    ML_MODEL = "ml_model", "ML model"
    API = "api", "API"
    REPORT = "report"
    CONSUMER = "consumer"


# People define these two; every other kind has a namespace and is reported by a tool.
AUDIENCES = (Kind.REPORT, Kind.CONSUMER)
# These read data and store none.
CONSUMING = (Kind.METRIC, Kind.DASHBOARD, Kind.ML_MODEL, Kind.API)


class Sensitivity(models.TextChoices):
    """Least sensitive first."""

    PUBLIC = "public"
    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    RESTRICTED = "restricted"


class Tier(models.IntegerChoices):
    CRITICAL = 1, "1, critical"
    IMPORTANT = 2, "2, important"
    MINOR = 3, "3, minor"


class Content(models.Model):
    """A large JSON value that many runs repeat (a schema, SQL, a trace), stored once."""

    digest = models.UUIDField(primary_key=True)
    body = models.TextField()


class AssetQuerySet(VisibleQuerySet["Asset"]):
    def datasets(self) -> Self:
        return self.filter(merged_into=None).exclude(kind__in=AUDIENCES)

    def with_health(self, now: datetime | None = None) -> Self:
        """Adds `timeliness`, `quality` and `health`, the worse of the two; and `quarantined_at`."""
        held = models.F("status__quarantined_at")
        return self.annotate(**health_as_read(now or timezone.now()), quarantined_at=held)


class Asset(models.Model):
    """Anything in the lineage graph. Its fields are derived: see `catalog.assets.refreshing`."""

    kind = models.CharField(max_length=12, choices=Kind, db_default=Kind.DATASET)
    namespace = models.TextField(db_default="")
    name = models.TextField()
    leaf = models.CharField(max_length=MAX_LEAF_LENGTH, db_default="", db_collation="C")
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    platform = models.CharField(max_length=50, db_default="")
    environment = models.CharField(max_length=50, db_default=PRODUCTION)
    is_temporary = models.BooleanField(db_default=False)
    is_view = models.BooleanField(db_default=False)
    is_certified = models.BooleanField(db_default=False)
    is_deprecated = models.BooleanField(db_default=False)
    tier = models.SmallIntegerField(null=True, choices=Tier)
    sensitivity = models.CharField(max_length=12, choices=Sensitivity, db_default="")
    description = models.TextField(db_default="")
    definition_key = models.UUIDField(null=True, help_text="Of a description that says something.")
    owner = models.TextField(db_default="")
    tags = ArrayField(models.TextField(), db_default=[])
    schema = models.ForeignKey(Content, models.DO_NOTHING, null=True, related_name="+", **UNCHECKED)
    created_at = models.DateTimeField(db_default=Now())
    last_loaded_at = models.DateTimeField(null=True)
    dropped_at = models.DateTimeField(null=True)
    emptied_at = models.DateTimeField(null=True)
    is_removed = models.BooleanField(db_default=False, help_text="From its project or its tool.")
    claimed_cadence = models.DurationField(null=True, help_text="Stated, or its freshness rule's.")
    # A tool's freshness rule, or an `AssigningRule`'s.
    reported_warn_after = models.DurationField(null=True)
    reported_error_after = models.DurationField(null=True)
    rule_ids = ArrayField(models.BigIntegerField(), null=True, help_text="Assigning rules met.")

    objects = AssetQuerySet.as_manager()

    # Set by `with_health`.
    timeliness: str
    quarantined_at: datetime | None
    quality: str
    health: str
    # Set by `Search.explain`.
    reasons: list[str]

    class Meta:
        indexes = [
            models.Index(fields=["leaf", "id"], name="asset_by_leaf"),
            models.Index(fields=["leaf", "id"], condition=Q(owner=""), name="asset_unowned"),
            models.Index(fields=["created_at"], name="asset_by_age"),
            models.Index(OWNER_START, name="asset_by_owner"),
            models.Index(
                fields=["leaf", "id"], condition=Q(description=""), name="asset_undescribed"
            ),
            models.Index(
                fields=["definition_key", "leaf"],
                condition=Q(definition_key__isnull=False),
                name="asset_by_definition",
            ),
            models.Index(
                fields=["leaf", "id"],
                condition=Q(sensitivity__in=("confidential", "restricted")),
                name="asset_sensitive",
            ),
            models.Index(fields=["id"], condition=Q(tier=1), name="asset_critical"),
            models.Index(fields=["id"], condition=Q(rule_ids__isnull=False), name="asset_ruled"),
            models.Index(
                fields=["id"], condition=Q(sensitivity="restricted"), name="asset_restricted"
            ),
            models.Index(
                fields=["id"],
                condition=Q(is_temporary=True) | Q(is_removed=True),
                name="asset_passed_over",
            ),
            models.Index(fields=["kind"], condition=Q(kind__in=AUDIENCES), name="asset_audiences"),
            models.Index(
                fields=["kind", "leaf"], condition=Q(kind__in=CONSUMING), name="asset_consuming"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                "kind", "leaf", condition=Q(kind__in=AUDIENCES), name="one_audience_a_name"
            )
        ]

    def get_absolute_url(self) -> str:
        if self.kind == Kind.REPORT:
            return f"{reverse('status')}#report-{self.id}"
        if self.kind == Kind.CONSUMER:
            return f"{reverse('consumers')}#consumer-{self.id}"
        return reverse("dataset", args=[self.id])

    @property
    def address(self) -> str:
        """Words that mean this dataset and no other."""
        return address_of(self.namespace, self.name)

    @property
    def columns(self) -> list[Column]:
        return msgspec.json.decode(self.schema.body, type=list[Column]) if self.schema else []


class DatasetName(models.Model):
    """One name of a dataset. Facts point here, so a merge moves the name and rewrites none."""

    key = models.UUIDField(primary_key=True)
    asset = models.ForeignKey(Asset, models.DO_NOTHING, related_name="names", db_constraint=False)
    namespace = models.TextField()
    name = models.TextField()
    leaf = models.CharField(max_length=MAX_LEAF_LENGTH, db_collation="C")
    details = models.TextField(help_text="DatasetDetails, as JSON.")

    class Meta:
        indexes = [models.Index(fields=["leaf"], name="dataset_name_by_leaf")]


class Namesake(models.Model):
    """An asset whose leaf, when it was named, was also that of one in another namespace."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True, db_constraint=False)


class Curation(models.Model):
    """What people wrote about a dataset. It wins over what tools report."""

    asset = models.OneToOneField(Asset, models.CASCADE, primary_key=True)
    description = models.TextField(blank=True, max_length=20_000)
    owner = models.CharField(blank=True, max_length=200)
    units = models.TextField(blank=True, max_length=2_000, db_default="", default="")
    allowed_use = models.TextField(blank=True, max_length=2_000, db_default="", default="")
    sample_queries = models.TextField(blank=True, max_length=20_000, db_default="", default="")
    key = ArrayField(models.TextField(), default=list, blank=True, db_default=[])
    cadence = models.DurationField(null=True, blank=True)
    retention = models.DurationField(null=True, blank=True)
    is_deprecated = models.BooleanField(default=False, db_default=False)
    successor = models.ForeignKey(Asset, models.SET_NULL, null=True, blank=True, related_name="+")
    environment = models.CharField(blank=True, max_length=50)
    tags = ArrayField(models.TextField(), default=list, blank=True)
    sensitivity = models.CharField(blank=True, max_length=12, choices=Sensitivity)
    is_certified = models.BooleanField(null=True, blank=True)
    tier = models.SmallIntegerField(null=True, blank=True, choices=Tier)
    runbook = models.URLField(max_length=1_000, blank=True)
    columns = models.JSONField(default=dict, help_text="By name: see `assets.columns`.")
    warn_after = models.DurationField(null=True, blank=True)
    error_after = models.DurationField(null=True, blank=True)
    set_by_yaml = ArrayField(models.TextField(), default=list)


class Registration(models.Model):
    """A consumer's statement that it reads a dataset."""

    consumer = models.ForeignKey(Asset, models.CASCADE, related_name="reads")
    dataset = models.ForeignKey(Asset, models.PROTECT, related_name="registrations")
    contact = models.CharField(max_length=200)
    use_case = models.TextField(blank=True, max_length=2_000)
    fields = ArrayField(models.TextField(), default=list, blank=True)
    max_age = models.DurationField(null=True, help_text="The freshness that it needs.")
    min_rows = models.BigIntegerField(null=True)
    expected_version = models.TextField(default="", help_text="Of the contract. Empty for any.")
    expected_fields = models.JSONField(null=True, help_text="That version's, as a list of Field.")
    registered_by = models.TextField()
    registered_at = models.DateTimeField(default=timezone.now)
    approved_at = models.DateTimeField(null=True, default=timezone.now)
    is_owner_told = models.BooleanField(default=False)

    objects = VisibleQuerySet["Registration"].as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["id"], condition=models.Q(is_owner_told=False), name="registration_untold"
            )
        ]
