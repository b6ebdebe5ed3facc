import hashlib
import secrets
import time
from functools import lru_cache

from django.db import transaction
from django.utils import timezone

from accounts import prepared
from accounts.actors import Actor
from accounts.audit import audit
from accounts.models import Token

PREFIX = "hwt_"
# A stream of events then looks its token up a few times a second, not once each.
REMEMBERED_SECONDS = 0.25

FIND_TOKEN = "SELECT name, role FROM accounts_token WHERE digest = $1 AND revoked_at IS NULL"


def digest_of(secret: str) -> str:
    # The secrets are 256 random bits, so a fast hash protects them as well as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(name: str, role: str, actor: Actor) -> str:
    secret = PREFIX + secrets.token_urlsafe(32)
    Token.objects.create(name=name, role=role, digest=digest_of(secret), created_by=actor.name)
    audit(actor, "token.created", name, role=role)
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
    row = prepared.run(FIND_TOKEN, [digest])
    return Actor(f"token {row[0]}", row[1]) if row else None
