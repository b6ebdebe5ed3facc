from django.db import models
from django.db.models import Q

from catalog.models.base import UNCHECKED, VisibleQuerySet


class Event(models.Model):
    """The log: each input as received, without its secrets. Rows are only ever added."""

    digest = models.UUIDField(unique=True)
    format = models.CharField(max_length=20)
    received_at = models.DateTimeField()
    sender = models.TextField()
    reporter = models.TextField()
    run_id = models.UUIDField(null=True)
    happened_at = models.DateTimeField()
    body = models.BinaryField()

    objects = VisibleQuerySet["Event"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["run_id", "happened_at"], name="event_of_run")]


class QueuedEvent(models.Model):
    """An event not yet applied. With a reason, it has been set aside."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False)
    received_at = models.DateTimeField()
    size_bytes = models.IntegerField()
    reason = models.TextField(db_default="")

    class Meta:
        indexes = [models.Index(fields=["event"], condition=~Q(reason=""), name="event_set_aside")]


class Producer(models.Model):
    reporter = models.TextField()
    sender = models.TextField()
    last_event = models.ForeignKey(Event, models.DO_NOTHING, related_name="+", **UNCHECKED)
    last_received_at = models.DateTimeField()
    pk = models.CompositePrimaryKey("reporter", "sender")


class Change(models.Model):
    """Something about an asset or a job differs from `since` on, and has not been judged."""

    asset_id = models.BigIntegerField(null=True)
    job_id = models.UUIDField(null=True)
    since = models.DateTimeField()
    received_at = models.DateTimeField()
    is_replay = models.BooleanField(default=False)
