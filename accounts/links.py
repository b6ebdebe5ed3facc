"""One-time sign-in links: how the first admin, and each new person, gets in."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.actors import OPERATOR, Actor
from accounts.audit import audit
from accounts.models import SignInLink, User
from accounts.roles import Role
from accounts.tokens import digest_of

ADMIN_LINK_LIFETIME = timedelta(minutes=15)
RESET_LIFETIME = timedelta(hours=1)
INVITATION_LIFETIME = timedelta(days=3)


@transaction.atomic
def create_link(user: User, lifetime: timedelta, actor: Actor) -> str:
    """Return the link's path."""
    secret = secrets.token_urlsafe(32)
    expires_at = timezone.now() + lifetime
    SignInLink.objects.create(user=user, digest=digest_of(secret), expires_at=expires_at)
    audit(actor, "sign-in-link.created", user.username)
    return reverse("sign-in-link", args=[secret])


@transaction.atomic
def create_admin_link() -> str:
    admin = _admins().order_by("id").first()
    if admin is None:
        admin = User.objects.filter(username="admin").first() or User.objects.create_user("admin")
        admin.role, admin.is_active = Role.ADMIN, True
        admin.save()
    return create_link(admin, ADMIN_LINK_LIFETIME, OPERATOR)


def an_admin_has_signed_in() -> bool:
    return _admins().exclude(last_login=None).exists()


def find_link(secret: str) -> SignInLink | None:
    usable = SignInLink.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)
    return usable.filter(digest=digest_of(secret)).select_related("user").first()


def use_link(link: SignInLink) -> bool:
    """Of two requests with one link, only the one that deletes it wins."""
    deleted, _ = SignInLink.objects.filter(id=link.id).delete()
    SignInLink.objects.filter(user=link.user).delete()  # Any other may still lie in an inbox.
    return bool(deleted)


def _admins() -> QuerySet[User]:
    return User.objects.filter(role=Role.ADMIN, is_active=True)
