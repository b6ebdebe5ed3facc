"""Appends to datasets' history, in one statement however many changed."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import msgspec
from django.utils import timezone

from accounts.actors import Actor
from catalog import sql
from catalog.parsing.facts import Column, Facts
from catalog.schemas.diffing import compare

# The fields of `Asset` that a `Revision` keeps.
RECORDED = (
    *("name", "description", "owner", "tags"),
    *("sensitivity", "tier", "is_certified", "schema_id"),
)
CLAIMS = {"owner": "owners", "name": "title"}  # Where `DatasetDetails` calls one otherwise.
_FIELDS = ", ".join(RECORDED)

# Nothing is added for a dataset that stands as it did, so saving or applying twice is one change.
RECORD = f"""
    INSERT INTO catalog_revision (asset_id, recorded_at, actor, via, {_FIELDS}, written)
    SELECT asset_id, %(now)s, actor, via, {_FIELDS}, written
    FROM json_to_recordset(%(rows)s::json) AS change (asset_id bigint, actor text, via text),
    LATERAL (
        SELECT {_FIELDS}, (
            SELECT to_jsonb(curation) FROM catalog_curation AS curation WHERE asset_id = asset.id
        ) AS written
        FROM catalog_asset AS asset
        WHERE id = change.asset_id
        OFFSET 0
    ) AS present
    WHERE (
        SELECT ({_FIELDS}, written) IS DISTINCT FROM (
            {", ".join(f"present.{name}" for name in RECORDED)}, present.written
        )
        FROM catalog_revision
        WHERE asset_id = change.asset_id
        ORDER BY id DESC
        LIMIT 1
    ) IS NOT false
"""
# Two tools that take turns to spell one schema their own way would add revisions without end.
REPEATED = """
    SELECT asset.id, recorded.body, present.body
    FROM unnest(%(ids)s::bigint[], %(vias)s::text[]) AS change (id, via)
    JOIN catalog_asset AS asset USING (id)
    JOIN catalog_content AS present ON present.digest = asset.schema_id
    JOIN catalog_content AS recorded ON recorded.digest = (
        SELECT schema_id FROM catalog_revision WHERE asset_id = asset.id ORDER BY id DESC LIMIT 1
    )
    WHERE asset.schema_id = (
        SELECT schema_id FROM catalog_revision
        WHERE asset_id = asset.id AND via = change.via
        ORDER BY id DESC
        LIMIT 1
    )
"""


class Cause(Protocol):
    def author_of(self, keys: list[str], fields: Collection[str], schema: str | None) -> "Author":
        """Who changed these fields of the dataset with these names, which now has this schema."""


class Author(NamedTuple):
    actor: str
    via: str

    @classmethod
    def of(cls, actor: Actor, via: str = "") -> "Author":
        return cls(actor.name, via or ("the browser" if actor.person_id else "the API"))

    def author_of(self, keys: list[str], fields: Collection[str], schema: str | None) -> "Author":
        return self


HEADWATER = Author("Headwater", "its own upkeep")


@dataclass
class Senders:
    """Tells which event of a batch brought a change."""

    facts: Facts
    by_event: dict[str, Author] = field(
        default_factory=dict
    )  # By the digest's start, as in claims.
    by_name: dict[str, Author] = field(default_factory=dict)

    def note(self, digest: str, author: Author, said: Facts) -> None:
        self.by_event[digest[:8]] = author
        self.by_name |= dict.fromkeys(said.dataset_names, author)

    def author_of(self, keys: list[str], fields: Collection[str], schema: str | None) -> Author:
        named = [key for key in keys if key in self.by_name]
        events = [
            claim.event
            for key in named
            for name in fields
            if (claim := getattr(self.facts.datasets[key], CLAIMS.get(name, name), None))
        ]
        if not events and "schema_id" in fields:
            events = [self._schemas[key, schema] for key in named if (key, schema) in self._schemas]
        if events:
            return self.by_event[events[0][:8]]
        return self.by_name[named[0]] if named else next(iter(self.by_event.values()))

    @cached_property
    def _schemas(self) -> dict[tuple[str, str | None], str]:
        return {
            (key, usage.schema.value): usage.schema.event
            for activity in self.facts.activities.values()
            for key, usage in (*activity.inputs.items(), *activity.outputs.items())
            if usage.schema
        }


def record_revisions(authors: dict[int, Author], only_reshaped: Collection[int]) -> None:
    """Call it under the catalog's lock, once these datasets' rows are up to date."""
    if only_reshaped:
        vias = [authors[asset_id].via for asset_id in only_reshaped]
        for asset_id, *bodies in sql.query(REPEATED, ids=list(only_reshaped), vias=vias):
            before, after = (msgspec.json.decode(each, type=list[Column]) for each in bodies)
            if not compare(before, after, is_same_tool=False):
                del authors[asset_id]
    if authors:
        rows = [{"asset_id": key, "actor": by.actor, "via": by.via} for key, by in authors.items()]
        sql.execute(RECORD, rows=sql.as_json(rows), now=timezone.now())
