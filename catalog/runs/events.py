"""A run's raw events, and the facets that they add up to.

Nothing is judged by what only the run page shows, so it is read from here, not kept by applying.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import msgspec
from django.db.models import Func, IntegerField

from catalog.models import Event
from catalog.parsing.names import dataset_name
from headwater.limits import MEGABYTE

EVENTS_READ = 30
BYTES_READ = 4 * MEGABYTE
FACETS_SHOWN, CHARACTERS_SHOWN = 200, 30_000
T = TypeVar("T")


class Owner(NamedTuple):
    """Whose facets: the `run`, the `job`, or the `input` or `output` that has this key."""

    side: str
    key: str = ""


RUN, JOB = Owner("run"), Owner("job")


@dataclass(frozen=True)
class Logged:
    id: int
    type: str
    happened_at: datetime
    size_bytes: int


@dataclass(frozen=True)
class Events:
    logged: list[Logged]
    facets: dict[Owner, dict[str, Any]]
    names: dict[str, str]
    is_cut_short: bool  # One was too large to read.

    def read(self, owner: Owner, name: str, shape: type[T]) -> T:
        """One that is absent or misshapen counts as empty."""
        with suppress(msgspec.ValidationError):
            return msgspec.convert(self.facets.get(owner, {}).get(name, {}), shape)
        return shape()

    @cached_property
    def shown(self) -> list[tuple[str, str, str]]:
        """Each facet's owner, name and JSON."""
        found = [
            (f"{owner.side} {self.names.get(owner.key, '')}".strip(), name, facet)
            for owner, facets in self.facets.items()
            for name, facet in facets.items()
            if not (isinstance(facet, dict) and facet.get("_deleted"))
        ]
        return [(owner, name, _pretty(facet)) for owner, name, facet in found[:FACETS_SHOWN]]


def events_of(run_id: UUID, budget: int = BYTES_READ) -> Events:
    """Its first and its latest."""
    events = Event.objects.filter(run_id=run_id)
    sized = events.annotate(size=Func("body", function="octet_length", output_field=IntegerField()))
    ordered = sized.values_list("id", "happened_at", "size").order_by("happened_at", "digest")
    rows = list(dict.fromkeys([*ordered[:1], *list(ordered.reverse()[: EVENTS_READ - 1])[::-1]]))

    readable = []
    for event_id, _, size in (*rows[-1:], *rows[:1], *reversed(rows)):
        if size <= budget and event_id not in readable:
            budget -= size
            readable.append(event_id)
    bodies = dict(events.filter(id__in=readable).values_list("id", "body"))

    logged, names = [], {}
    facets: dict[Owner, dict[str, Any]] = defaultdict(dict)
    for event_id, happened_at, size in rows:
        event = msgspec.json.decode(bodies.get(event_id, b"{}"))
        logged.append(Logged(event_id, event.get("eventType") or "", happened_at, size))
        owners = [(owner, event.get(owner.side) or {}) for owner in (RUN, JOB)]
        for side in ("input", "output"):
            for dataset in event.get(f"{side}s") or ():
                name = dataset_name(dataset["namespace"], dataset["name"])
                names[name.key] = name.name
                owners.append((Owner(side, name.key), dataset))
        for owner, sent in owners:
            for place in ("facets", "inputFacets", "outputFacets"):
                if isinstance(sent.get(place), dict):
                    facets[owner] |= {k: v for k, v in sent[place].items() if v is not None}
    return Events(logged, facets, names, is_cut_short=len(readable) < len(rows))


def _pretty(facet: Any) -> str:
    if isinstance(facet, dict):
        facet = {
            key: value for key, value in facet.items() if key not in ("_producer", "_schemaURL")
        }
    text = msgspec.json.format(msgspec.json.encode(facet)).decode()
    cut = "\n... the raw event has the rest." if len(text) > CHARACTERS_SHOWN else ""
    return text[:CHARACTERS_SHOWN] + cut
