"""The one way in which a chained row may change."""

import json
from typing import Any

from django.db import connection, models, transaction

from accounts.actors import Actor
from accounts.chain.linking import append_links, chained_models, link_pending, lock_chain
from accounts.chain.models import Link
from accounts.chain.verifying import PURGED, faults_in
from accounts.models import AuditEntry

BLANK = "[purged]"
SHORTEST_SECRET = len(BLANK)  # So that no text grows past its field's length.
HOLDING = "SELECT * FROM {table} AS entry WHERE strpos(to_jsonb(entry)::text, %s) > 0"


class CannotPurge(Exception):
    pass


@transaction.atomic
def purge_secret(secret: str, actor: Actor) -> int:
    """Blank `secret` out of every chained row, and return how many rows held it.

    Each such row gets a new link, which names the purge's own audit entry. Its old link stays,
    without its salt, so the chain and every earlier head still verify.

    Raises CannotPurge for a secret under 8 characters, and if a row that holds it fails
    verification, since the new link would hide that.
    """
    if len(secret) < SHORTEST_SECRET or "\0" in secret:
        raise CannotPurge(f"Give a secret of at least {SHORTEST_SECRET} characters.")
    lock_chain()
    holders = {source: _holders(model, secret) for source, model in chained_models().items()}
    ids = {source: sorted(rows) for source, rows in holders.items() if rows}
    if not ids:
        return 0
    link_pending()
    if faults := [fault for source in ids for fault in faults_in(source, ids[source])]:
        raise CannotPurge(f"{faults[0]} Nothing was purged; run `headwater verify`.")

    count = sum(map(len, ids.values()))
    entry = AuditEntry.objects.create(
        actor=actor.name, action=PURGED, subject=f"{count:,} rows", details={"rows": ids}
    )
    _allow("UPDATE")
    for source, row_ids in ids.items():
        for row_id, blanked in holders[source].items():
            chained_models()[source].objects.filter(id=row_id).update(**blanked)
        Link.objects.filter(source=source, row_id__in=row_ids).update(salt=None)
        append_links(source, row_ids, entry.id)
    _allow("")
    return count


def _holders(model: type[models.Model], secret: str) -> dict[int, dict[str, Any]]:
    """By row id, the fields that hold the secret, without it."""
    as_in_json = json.dumps(secret, ensure_ascii=False)[1:-1]
    holders: dict[int, dict[str, Any]] = {}
    for row in model._base_manager.raw(HOLDING.format(table=model._meta.db_table), [as_in_json]):
        if isinstance(row, AuditEntry) and row.action == PURGED:
            continue  # Verifying rests on it, and it quotes nothing.
        for field in model._meta.concrete_fields:
            value = getattr(row, field.attname)
            if (blanked := _blanked(value, secret)) != value:
                holders.setdefault(row.pk, {})[field.attname] = blanked
    return holders


def _blanked(value: Any, secret: str) -> Any:
    if isinstance(value, dict):
        return {_blanked(key, secret): _blanked(each, secret) for key, each in value.items()}
    if isinstance(value, list):
        return [_blanked(each, secret) for each in value]
    return value.replace(secret, BLANK) if isinstance(value, str) else value


def _allow(operation: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT set_config('headwater.allow', %s, true)", [operation])
