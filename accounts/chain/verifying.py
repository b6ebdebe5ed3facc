"""Finds rows and links that were edited, removed or slipped in."""

from dataclasses import dataclass, field

from django.db import connection

from accounts.chain.linking import DIGEST, GENESIS, chained_models, link_hash, link_pending
from accounts.chain.models import Link
from accounts.models import AuditEntry

PURGED = "log.purged"

# A row answers to its latest link: a purge gives it a new one.
FAULTS = f"""
    SELECT coalesce(entry.id, link.row_id), CASE
        WHEN entry.id IS NULL THEN 'was removed'
        WHEN link.row_id IS NULL THEN 'was added behind the back of the chain'
        ELSE 'was edited'
    END
    FROM (SELECT * FROM {{table}} WHERE %(ids)s::bigint[] IS NULL OR id = ANY(%(ids)s)) AS entry
    FULL JOIN (
        SELECT DISTINCT ON (row_id) row_id, salt, digest
        FROM accounts_link
        WHERE source = %(source)s AND (%(ids)s::bigint[] IS NULL OR row_id = ANY(%(ids)s))
        ORDER BY row_id, position DESC
    ) AS link ON link.row_id = entry.id
    WHERE CASE
        WHEN link.row_id IS NULL THEN NOT EXISTS (
            SELECT FROM accounts_unlinked WHERE source = %(source)s AND row_id = entry.id
        )
        ELSE entry.id IS NULL OR link.digest IS DISTINCT FROM {DIGEST}
    END
    ORDER BY 1
"""
RELINKED = """
    SELECT source, row_id, purge_id
    FROM accounts_link AS link
    WHERE EXISTS (
        SELECT FROM accounts_link
        WHERE (source, row_id) = (link.source, link.row_id) AND position < link.position
    )
    ORDER BY position
"""


@dataclass
class Verdict:
    link_count: int = 0
    head: str = GENESIS.hex()
    problems: list[str] = field(default_factory=list)
    purges: list[AuditEntry] = field(default_factory=list)


def verify(earlier_head: str = "") -> Verdict:
    """Only a head kept elsewhere shows a chain that was cut short, or rebuilt whole."""
    link_pending()
    verdict = _walk(earlier_head)
    for source in chained_models():
        verdict.problems += faults_in(source)
    with connection.cursor() as cursor:
        cursor.execute(RELINKED)
        relinked = cursor.fetchall()
    verdict.purges = list(AuditEntry.objects.filter(action=PURGED).order_by("id"))
    audited = {
        (source, row_id, purge.id)
        for purge in verdict.purges
        for source, row_ids in purge.details.get("rows", {}).items()
        for row_id in row_ids
    }
    verdict.problems += [
        f"Row {link[1]} of {link[0]} was rewritten without an audited purge."
        for link in relinked
        if link not in audited
    ]
    return verdict


def faults_in(source: str, row_ids: list[int] | None = None) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(FAULTS.format(table=source), {"source": source, "ids": row_ids})
        return [f"Row {row_id} of {source} {fault}." for row_id, fault in cursor.fetchall()]


def _walk(earlier_head: str) -> Verdict:
    verdict, head = Verdict(), GENESIS
    is_found = earlier_head in ("", GENESIS.hex())
    links = Link.objects.order_by("position").values_list(
        "position", "source", "row_id", "digest", "purge_id", "hash"
    )
    for position, source, row_id, digest, purge_id, stored in links.iterator(20_000):
        if position != verdict.link_count + 1:
            verdict.problems.append(f"The chain lacks a link before link {position}.")
        elif stored != link_hash(head, source, row_id, bytes(digest), purge_id):
            verdict.problems.append(f"Link {position} of the chain was edited.")
        verdict.link_count, head = position, bytes(stored)
        is_found = is_found or head.hex() == earlier_head
    if not is_found:
        verdict.problems.append("The given head is not in the chain: it was cut short or rebuilt.")
    verdict.head = head.hex()
    return verdict
