from functools import cached_property

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse

from catalog.models.assets import Asset, Registration
from catalog.models.base import VisibleQuerySet
from catalog.schemas.compatibility import WITHOUT_NOTICE, Field


class Contract(models.Model):
    """Its fields are those of its latest version."""

    key = models.CharField(max_length=200, unique=True, help_text="Its `id`.")
    name = models.TextField()
    version = models.TextField()
    status = models.TextField()
    purpose = models.TextField()
    owner = models.TextField()
    mode = models.CharField(max_length=20)
    is_drafted = models.BooleanField(default=False, help_text="By Headwater, for a consumer.")

    objects = VisibleQuerySet["Contract"].as_manager()

    def get_absolute_url(self) -> str:
        return reverse("contract", args=[self.id])

    @property
    def without_notice(self) -> str:
        return WITHOUT_NOTICE[self.mode.removesuffix("_TRANSITIVE")]


class ContractVersion(models.Model):
    contract = models.ForeignKey(Contract, models.CASCADE, related_name="versions")
    version = models.TextField()
    text = models.TextField(help_text="As it was given.")
    fields = models.JSONField(help_text="By object's name, a list of Field.")
    changes = ArrayField(models.TextField(), default=list)
    applied_at = models.DateTimeField()
    applied_by = models.TextField()

    def fields_of(self, object_name: str) -> list[Field] | None:
        found = self.fields.get(object_name.casefold())
        return None if found is None else msgspec.convert(found, list[Field])


class Promise(models.Model):
    """What a contract's latest version says of one of its objects."""

    contract = models.ForeignKey(Contract, models.CASCADE, related_name="promises")
    name = models.TextField()
    dataset = models.OneToOneField(Asset, models.SET_NULL, null=True, related_name="promise")
    problem = models.TextField(help_text="Why it has no dataset.")
    description = models.TextField()
    schema = models.JSONField(help_text="A list of Field.")
    max_age = models.DurationField(null=True)
    min_rows = models.BigIntegerField(null=True)
    rules = models.JSONField(default=list, help_text="Each in words, and why it cannot run, if so.")
    unchecked = ArrayField(models.TextField(), default=list, help_text="They hold the gate.")
    check_keys = ArrayField(models.UUIDField(), default=list)
    is_settled = models.BooleanField(default=False, help_text="No dataset or source is awaited.")

    @cached_property
    def fields(self) -> list[Field]:
        return msgspec.convert(self.schema, list[Field])


class Advisory(models.Model):
    """A change that a consumer is told of once, whether proposed, applied or seen to land."""

    registration = models.ForeignKey(Registration, models.CASCADE, related_name="advisories")
    key = models.UUIDField()
    text = models.TextField()
    is_proposed = models.BooleanField()
    raised_at = models.DateTimeField()
    outcome = models.TextField(default="", help_text="Where it went. Empty until it has.")

    class Meta:
        constraints = [models.UniqueConstraint("registration", "key", name="one_advisory")]
        indexes = [models.Index(fields=["id"], condition=Q(outcome=""), name="advisory_untold")]
