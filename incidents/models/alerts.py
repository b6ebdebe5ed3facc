from django.conf import settings
from django.db import models
from django.db.models import Q

from accounts.models import Team
from catalog.models import Asset
from incidents.models.incidents import Incident
from outbox.models import Channel


class Route(models.Model):
    """How a team is told of the incidents rooted in what it owns."""

    team = models.OneToOneField(Team, models.CASCADE, primary_key=True)
    channels = models.ManyToManyField(Channel, related_name="+", blank=True)
    pages_on_learned = models.BooleanField(default=False)
    runbook = models.URLField(max_length=1_000, blank=True)
    is_set_by_yaml = models.BooleanField(default=False)


class Escalation(models.Model):
    route = models.ForeignKey(Route, models.CASCADE, related_name="escalations")
    after = models.DurationField(help_text="From the first page.")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+")

    class Meta:
        ordering = ["after", "id"]


class Alert(models.Model):
    """That a channel has been told of an incident, and not yet of its end."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="alerts")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+")
    is_page = models.BooleanField()
    thread = models.UUIDField(null=True, db_index=True, help_text="Null until a storm's summary.")
    is_summarised = models.BooleanField(default=False)
    is_acknowledged = models.BooleanField(default=False)
    is_muted = models.BooleanField(default=False, help_text="The channel was told to hold it.")

    class Meta:
        indexes = [models.Index(fields=["channel"], condition=Q(thread=None), name="alert_held")]


class Routing(models.Model):
    """One row: a digest of what decided levels and routes when alerts last looked."""

    digest = models.UUIDField()


class Follow(models.Model):
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="follows")
    dataset = models.ForeignKey(Asset, models.CASCADE, related_name="follows")

    class Meta:
        constraints = [models.UniqueConstraint("person", "dataset", name="one_follow")]


class Digest(models.Model):
    """A person's choice of one message a day, in place of one an incident."""

    person = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    due_at = models.DateTimeField(db_index=True)
