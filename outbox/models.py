import uuid

from django.db import models
from django.db.models import Q


class Channel(models.Model):
    name = models.CharField(max_length=100, unique=True)
    webhook = models.TextField()
    secret = models.TextField(blank=True)
    is_default = models.BooleanField(default=False)


class Message(models.Model):
    """Written in the same transaction as its cause, and marked sent only after it was."""

    public_id = models.UUIDField(default=uuid.uuid4, help_text="The same on every try.")
    channel = models.ForeignKey(Channel, models.CASCADE)
    payload = models.JSONField()
    due_at = models.DateTimeField(null=True, help_text="Null once delivered or given up.")
    attempts = models.IntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["channel", "id"], condition=Q(due_at__isnull=False), name="message_waiting"
            )
        ]
