"""Keeps each edit of a dashboard's or a metric's queries."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from difflib import unified_diff

from django.db.models import F

from catalog import sql
from catalog.models import QueryVersion
from catalog.parsing.digests import key_of
from catalog.parsing.queries import Query


@dataclass(frozen=True)
class QueryEdit:
    asset_id: int
    title: str
    edited_at: datetime
    edited_by: str
    text: str
    before: str | None  # None for a query's first version.

    @property
    def diff(self) -> list[str]:
        """Lines that begin with +, - or a space."""
        lines = unified_diff((self.before or "").splitlines(), self.text.splitlines(), n=4)
        return [line for line in list(lines)[2:] if not line.startswith("@@")]


def write_versions(stated: Iterable[tuple[str, Query, datetime]]) -> None:
    """Each with its asset's name, and the time that counts if the tool gives none."""
    rows = []
    for name, query, seen_at in stated:
        if text := query.shown or query.sql:
            at, key = query.edited_at or seen_at, query.key or query.title
            rows.append(
                {
                    "key": key_of(name, key, text, at.isoformat()),
                    "name_id": name,
                    "query_key": key,
                    "title": query.title,
                    "text": text,
                    "edited_at": at,
                    "edited_by": query.edited_by,
                }
            )
    sql.insert(QueryVersion, rows)


def query_edits(
    asset_ids: Collection[int], since: datetime | None = None, until: datetime | None = None
) -> list[QueryEdit]:
    """Newest first. A save that left the text as it was is no edit."""
    versions = QueryVersion.objects.filter(name__asset__id__any=asset_ids)
    latest: dict[tuple[int, str], str] = {}
    edits = []
    for each in versions.annotate(asset_id=F("name__asset_id")).order_by("edited_at", "key"):
        before, at = latest.get((each.asset_id, each.query_key)), each.edited_at
        latest[each.asset_id, each.query_key] = each.text
        if each.text != before and (since or at) <= at <= (until or at):
            edits.append(
                QueryEdit(each.asset_id, each.title, at, each.edited_by, each.text, before)
            )
    return edits[::-1]
