from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser
from django.contrib.auth.models import UserManager as DjangoUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from accounts.chain.models import Chained
from accounts.roles import PEOPLES_ROLES, Role, as_choices


class UserManager(DjangoUserManager["User"]):
    def create_superuser(self, *args: Any, **fields: Any) -> "User":
        return super().create_superuser(*args, **fields | {"role": Role.ADMIN})


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)
    contact = models.CharField(max_length=200, blank=True, help_text="An email address or channel.")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class User(AbstractUser):
    role = models.CharField(
        max_length=12, choices=as_choices(PEOPLES_ROLES), default=Role.VIEWER.value
    )
    sso_subject = models.TextField(default="", help_text="Issuer, then subject.")
    teams = models.ManyToManyField(Team, related_name="members", blank=True)

    objects: ClassVar[UserManager] = UserManager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "sso_subject", condition=~models.Q(sso_subject=""), name="one_person_a_subject"
            )
        ]


class Token(models.Model):
    """An API token. Only its digest is kept."""

    name = models.CharField(max_length=100)
    role = models.CharField(max_length=12, choices=as_choices(Role), default=Role.INGEST)
    namespaces = ArrayField(models.TextField(), default=list, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Attempt(models.Model):
    """One try that counts against a limit. See `accounts.limiting`."""

    key = models.CharField(max_length=64, db_index=True)
    tried_at = models.DateTimeField(default=timezone.now)


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class AuditEntry(Chained):
    happened_at = models.DateTimeField(default=timezone.now)
    actor = models.TextField()
    action = models.CharField(max_length=50)
    subject = models.TextField()
    details = models.JSONField(default=dict)
