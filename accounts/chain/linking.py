"""Hashes committed rows into one chain. Only its callers take its lock, so writers never wait."""

from collections import defaultdict
from hashlib import sha256
from typing import Any

from django.apps import apps
from django.db import connection, transaction

from accounts.chain.models import Chained, Link

LOCK = 0x4857_0C4A
BATCH_ROWS = 10_000
GENESIS = bytes(32)

# Of a row called `entry`. Django's sessions are in UTC, so its times always read the same.
DIGEST = """sha256(uuid_send(salt) || convert_to((
    SELECT jsonb_object_agg(key, value) FROM jsonb_each(to_jsonb(entry)) WHERE value <> 'null'
)::text, 'UTF8'))"""
TAKE = """
    DELETE FROM accounts_unlinked
    WHERE ctid = ANY(ARRAY(SELECT ctid FROM accounts_unlinked ORDER BY source, row_id LIMIT %s))
    RETURNING source, row_id
"""
# A row that is already gone gets an empty digest, and `verify` reports it.
SEAL = f"""
    WITH salted AS MATERIALIZED (
        SELECT id, gen_random_uuid() AS salt FROM unnest(%s::bigint[]) AS id
    )
    SELECT id, salt, coalesce((SELECT {DIGEST} FROM {{table}} AS entry WHERE id = salted.id), '')
    FROM salted
    ORDER BY id
"""
APPEND = "COPY accounts_link (position, source, row_id, salt, digest, purge_id, hash) FROM STDIN"


def chained_models() -> dict[str, Any]:
    """By table name."""
    return {each._meta.db_table: each for each in apps.get_models() if issubclass(each, Chained)}


def link_hash(
    previous: bytes, source: str, row_id: int, digest: bytes, purge_id: int | None
) -> bytes:
    return sha256(previous + f"{source} {row_id} {purge_id or 0} ".encode() + digest).digest()


def lock_chain() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])


def link_pending() -> None:
    while _link_a_batch() == BATCH_ROWS:
        pass


@transaction.atomic
def _link_a_batch() -> int:
    lock_chain()
    pending = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(TAKE, [BATCH_ROWS])
        for source, row_id in cursor.fetchall():
            pending[source].append(row_id)
    for source in chained_models().keys() & pending:
        append_links(source, pending[source])
    return sum(map(len, pending.values()))


def append_links(source: str, row_ids: list[int], purge_id: int | None = None) -> None:
    """Call it under the chain's lock."""
    last = Link.objects.order_by("-position").values_list("position", "hash").first()
    position, head = (last[0], bytes(last[1])) if last else (0, GENESIS)
    with connection.cursor() as cursor:
        cursor.execute(SEAL.format(table=source), [row_ids])
        sealed = cursor.fetchall()
        with cursor.copy(APPEND) as copy:
            for row_id, salt, digest in sealed:
                position, head = position + 1, link_hash(head, source, row_id, digest, purge_id)
                copy.write_row((position, source, row_id, salt, digest, purge_id, head))
