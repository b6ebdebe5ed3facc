"""A dataset as it stood at some time, and what differs between two of its revisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.db.models import QuerySet
from django.utils.text import Truncator

from accounts.actors import Actor
from catalog.assets.columns import DescribedColumn, described_columns
from catalog.assets.written import from_json, values_of
from catalog.models import Asset, Revision
from catalog.parsing.facts import Column, DatasetDetails
from catalog.wording import duration_in_words

# Each fact's label, and its field in the revision or, failing that, in its curation.
FACTS = {
    "Name": "name",
    "Definition": "description",
    "Units": "units",
    "Allowed use": "allowed_use",
    "Owner": "owner",
    "Tags": "tags",
    "Sensitivity": "sensitivity",
    "Tier": "tier",
    "Certified": "is_certified",
    "Deprecated": "is_deprecated",
    "Successor": "successor_id",
    "Key": "key",
    "Cadence": "cadence",
    "Retention": "retention",
    "Delayed after": "warn_after",
    "Late after": "error_after",
    "Sample queries": "sample_queries",
    "Runbook": "runbook",
    "Environment": "environment",
}
COLUMN_FACTS = ("description", "sensitivity", "tags", "owner")


@dataclass(frozen=True)
class FactChange:
    what: str
    before: str
    after: str

    def __str__(self) -> str:
        before, after = (Truncator(each or "none").chars(60) for each in (self.before, self.after))
        return f"{self.what}: {before} → {after}"


class Snapshot:
    def __init__(self, revision: Revision, shows_queries: bool = False) -> None:
        self.revision, self.curation = revision, from_json(revision.written)
        self.shows_queries = shows_queries

    @cached_property
    def facts(self) -> dict[str, str]:
        written = values_of(self.curation)
        if successor_id := written.get("successor_id"):
            written["successor_id"] = Asset.objects.get(id=successor_id).name
        if not self.shows_queries:
            written.pop("sample_queries", None)
        said = {k: getattr(self.revision, name, written.get(name)) for k, name in FACTS.items()}
        return {label: _in_words(value) for label, value in said.items() if value}

    @cached_property
    def reported(self) -> list[Column]:
        schema = self.revision.schema
        return msgspec.json.decode(schema.body, type=list[Column]) if schema else []

    @cached_property
    def columns(self) -> list[DescribedColumn]:
        return described_columns(self.reported, DatasetDetails(), self.curation)

    def column_facts(self) -> dict[str, str]:
        facts = {}
        for each in self.reported:
            required = " not null" if each.is_nullable is False else ""
            facts[f"Column {each.name}"] = (each.type or "present") + required
            facts[f"Column {each.name}, description"] = each.description
        for name, written in self.curation.columns.items():
            shown = written.keys() & COLUMN_FACTS
            facts |= {f"Column {name}, {key}": _in_words(written[key]) for key in sorted(shown)}
        return facts


@dataclass
class Entry:
    id: int
    recorded_at: datetime
    actor: str
    via: str
    is_first: bool
    changes: list[FactChange] = field(default_factory=list)


def revisions_of(dataset: Asset, actor: Actor) -> QuerySet[Revision]:
    """Newest first."""
    revisions = Revision.objects.visible_to(actor).filter(asset=dataset)
    return revisions.select_related("schema").order_by("-id")


def as_of(dataset: Asset, moment: datetime | None, actor: Actor) -> Revision | None:
    revisions = revisions_of(dataset, actor)
    return (revisions.filter(recorded_at__lte=moment) if moment else revisions).first()


def changes_between(
    before: Revision | None, after: Revision | None, shows_queries: bool = False
) -> list[FactChange]:
    old, new = (Snapshot(each or Revision(), shows_queries) for each in (before, after))
    was, now = dict(old.facts), dict(new.facts)
    columns = [(each.revision.schema_id, each.curation.columns) for each in (old, new)]
    if columns[0] != columns[1]:
        was, now = was | old.column_facts(), now | new.column_facts()
    pairs = ((what, was.get(what, ""), now.get(what, "")) for what in now | was)
    return [FactChange(*pair) for pair in pairs if pair[1] != pair[2]]


def entries_for(page: Sequence[Revision], shows_queries: bool) -> list[Entry]:
    """For consecutive revisions of one dataset, newest first."""
    if not page:
        return []
    earlier = Revision.objects.filter(asset=page[-1].asset_id, id__lt=page[-1].id).order_by("-id")
    return [
        Entry(
            *(after.id, after.recorded_at, after.actor, after.via),
            is_first=before is None,
            changes=changes_between(before, after, shows_queries),
        )
        for after, before in zip(page, [*page[1:], earlier.first()], strict=True)
    ]


def _in_words(value: object) -> str:
    if isinstance(value, timedelta):
        return duration_in_words(value, units=4)
    if isinstance(value, list):
        return ", ".join(value)
    return "yes" if value is True else str(value)
