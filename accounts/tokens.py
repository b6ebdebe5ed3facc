import hashlib
import secrets

from django.db import connection, transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from accounts.models import Token

PREFIX = "hwt_"

# Plain SQL: every event pays for this query, and the ORM would triple its cost.
FIND_TOKEN = "SELECT id, name, role FROM accounts_token WHERE digest = %s AND revoked_at IS NULL"


def digest_of(secret: str) -> str:
    # The secrets are 256 random bits, so a fast hash protects them as well as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(name: str, role: str, actor: Actor) -> str:
    secret = PREFIX + secrets.token_urlsafe(32)
    Token.objects.create(name=name, role=role, digest=digest_of(secret), created_by=actor.name)
    audit(actor, "token.created", name, role=role)
    return secret


@transaction.atomic
def revoke_token(token: Token, actor: Actor) -> None:
    if Token.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now()):
        audit(actor, "token.revoked", token.name)


def actor_for_token(secret: str) -> Actor | None:
    with connection.cursor() as cursor:
        cursor.execute(FIND_TOKEN, [digest_of(secret)])
        row = cursor.fetchone()
    return Actor(f"token {row[1]}", row[2], token_id=row[0]) if row else None
