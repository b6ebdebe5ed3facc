import uuid
from typing import Self

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import Q

from headwater.home import SERVER_FILE
from outbox.notices import Notice


class Medium(models.TextChoices):
    EMAIL = "email"
    SLACK = "slack"
    TEAMS = "teams", "Microsoft Teams"
    PAGERDUTY = "pagerduty", "PagerDuty"
    WEBHOOK = "webhook"


class ChannelQuerySet(models.QuerySet["Channel"]):
    def shared(self) -> Self:
        return self.filter(is_personal=False).order_by("name")


class Channel(models.Model):
    """Where messages go. A person's own is their email address."""

    name = models.CharField(max_length=150)
    medium = models.CharField(max_length=10, choices=Medium)
    is_personal = models.BooleanField(default=False, help_text="A follower's or a subscriber's.")
    person = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, null=True)
    sealed_address = models.TextField()
    sealed_secret = models.TextField(help_text="Signing secrets, or PagerDuty's routing key.")
    shown_address = models.TextField(help_text="The part that is no secret.")
    is_default = models.BooleanField(default=False)
    takes_pages_only = models.BooleanField(default=False)
    is_set_by_yaml = models.BooleanField(default=False)
    is_gone = models.BooleanField(default=False, help_text="It answered 410, or unsubscribed.")
    paused_until = models.DateTimeField(null=True, help_text="By Retry-After, or a rate limit.")
    failure = models.TextField(help_text="Why the latest try failed, if it did.")

    objects = ChannelQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "name", condition=Q(is_personal=False), name="one_channel_a_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def keeps_state(self) -> bool:
        return self.medium in (Medium.PAGERDUTY, Medium.WEBHOOK)

    @property
    def success_in_words(self) -> str:
        """A Teams workflow answers before it posts, and can still fail unseen."""
        return "accepted" if self.medium == Medium.TEAMS else "delivered"


class Message(models.Model):
    """Written in the same transaction as its cause, and marked sent only after it was."""

    public_id = models.UUIDField(default=uuid.uuid4, help_text="The same on every try.")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="messages", db_index=False)
    thread = models.UUIDField(help_text="The public id of the first message about the same thing.")
    payload = models.JSONField()
    is_page = models.BooleanField()
    created_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True, help_text="Null once delivered or given up.")
    attempts = models.IntegerField(default=0)
    tried_at = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["channel", "created_at"], name="message_of_channel"),
            models.Index(fields=["channel", "tried_at"], name="message_by_try"),
            models.Index(
                fields=["thread", "id"], condition=Q(due_at__isnull=False), name="message_waiting"
            ),
            models.Index(
                fields=["channel"],
                condition=Q(due_at=None, delivered_at=None),
                name="message_given_up",
            ),
        ]

    @property
    def notice(self) -> Notice:
        return msgspec.convert(self.payload, Notice)

    @property
    def is_given_up(self) -> bool:
        return not (self.due_at or self.delivered_at)


class FormerPager(models.Model):
    """Where a thread's alert was open when its channel got another key. It must be ended there."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+")
    thread = models.UUIDField(db_index=True)
    sealed_address = models.TextField()
    sealed_secret = models.TextField()


class MailSecurity(models.TextChoices):
    STARTTLS = "starttls", "STARTTLS (usually port 587)"
    TLS = "tls", "TLS (usually port 465)"
    NONE = "none", "None (a relay on a trusted network)"


class Site(models.Model):
    """One row: what messages need to know of this installation."""

    public_url = models.URLField(blank=True)
    time_zone = models.CharField(max_length=64, blank=True)
    mail_host = models.CharField(max_length=253, blank=True)
    mail_port = models.PositiveIntegerField(default=587)
    mail_security = models.CharField(
        max_length=10, choices=MailSecurity, default=MailSecurity.STARTTLS
    )
    mail_username = models.CharField(max_length=200, blank=True)
    sealed_mail_password = models.TextField()
    mail_sender = models.EmailField(blank=True)

    @classmethod
    def load(cls) -> "Site":
        return cls.objects.first() or cls(id=1)

    @property
    def zone(self) -> str:
        return self.time_zone or "UTC"

    def link(self, path: str) -> str:
        base = settings.PUBLIC_URL or self.public_url.rstrip("/")
        return (base or settings.HOME.read(SERVER_FILE).get("url", "http://127.0.0.1:8000")) + path
