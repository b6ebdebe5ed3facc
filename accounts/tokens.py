import hashlib
import secrets
import time
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache

from django.db import transaction
from django.utils import timezone

from accounts import prepared
from accounts.actors import OPERATOR, Actor
from accounts.audit import audit
from accounts.models import Token

PREFIX = "hwt_"
# A stream of events then looks its token up ten times a second, not once each.
REMEMBERED_SECONDS = 0.1

FIND_TOKEN = """
    SELECT name, role, namespaces, expires_at, last_used_at
    FROM accounts_token
    WHERE digest = $1 AND revoked_at IS NULL
"""
USE_NOTED_EVERY = timedelta(minutes=1)


def digest_of(secret: str) -> str:
    # The secrets are 256 random bits, so a fast hash protects them as well as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(
    name: str, role: str, actor: Actor, days: int | None = None, namespaces: Sequence[str] = ()
) -> str:
    secret = PREFIX + secrets.token_urlsafe(32)
    Token.objects.create(
        name=name,
        role=role,
        namespaces=list(namespaces),
        digest=digest_of(secret),
        created_by=actor.name,
        expires_at=timezone.now() + timedelta(days=days) if days else None,
    )
    audit(actor, "token.created", name, role=role, days=days, namespaces=list(namespaces))
    return secret


def revoke_token(token: Token, actor: Actor) -> None:
    """Once this returns, no process accepts the token."""
    with transaction.atomic():
        if Token.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now()):
            audit(actor, "token.revoked", token.name)
    time.sleep(REMEMBERED_SECONDS)


def actor_for_token(secret: str) -> Actor | None:
    return _find(digest_of(secret), period=time.monotonic() // REMEMBERED_SECONDS)


@lru_cache(maxsize=256)
def _find(digest: str, period: float) -> Actor | None:
    if not (row := prepared.run(FIND_TOKEN, [digest])):
        return None
    name, role, namespaces, expires_at, last_used_at = row
    now = timezone.now()
    if expires_at and expires_at <= now:
        return None
    if not last_used_at or now - last_used_at > USE_NOTED_EVERY:
        Token.objects.filter(digest=digest).update(last_used_at=now)
    # The token that the server keeps for commands on its own machine speaks as they do.
    is_local = (name, role) == (OPERATOR.name, OPERATOR.role)
    return Actor(name if is_local else f"token {name}", role, namespaces=tuple(namespaces))
