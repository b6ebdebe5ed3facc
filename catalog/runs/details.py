"""What the run page and the API show of one run."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Func, IntegerField

from accounts.actors import Actor
from catalog.models import Asset, Content, DatasetName, Event, Run, State
from catalog.parsing.facts import Lifecycle, Statistics, Usage, value_of
from catalog.runs.meaning import Meaning
from headwater.limits import MEGABYTE

DATASETS_SHOWN = 200
EVENTS_SHOWN = 30
EVENT_BYTES_READ = 4 * MEGABYTE
CHARACTERS_SHOWN = 30_000


@dataclass(frozen=True)
class Failure:
    message: str
    trace: str
    run: Run


@dataclass(frozen=True)
class Used:
    dataset: Asset
    statistics: Statistics | None
    version: str | None
    partition: str | None
    lifecycle: Lifecycle | None


@dataclass(frozen=True)
class Logged:
    id: int
    type: str
    happened_at: datetime
    size_bytes: int


def content_of(digest: str | None) -> Any:
    return msgspec.json.decode(Content.objects.get(digest=digest).body) if digest else None


def failure_of(run: Run) -> Failure | None:
    """Its own error or, for a failed run that gave none, that of a run inside it."""
    if failure := value_of(run.activity.details.failure):
        message, trace = content_of(failure.content)
        return Failure(message, trace, run)
    children = Run.objects.filter(parent_id=run.id, state=State.FAILED).exclude(error_summary="")
    child = children.order_by("happened_at").first() if run.state == State.FAILED else None
    return failure_of(child) if child else None


def datasets_of(meaning: Meaning, actor: Actor) -> tuple[list[Used], list[Used]]:
    """Its inputs and its outputs."""
    inputs, outputs = meaning.activity.inputs, meaning.outputs
    names = DatasetName.objects.filter(key__in=[*inputs, *outputs]).values_list("key", "asset_id")
    asset_ids = {str(key): asset_id for key, asset_id in names}
    assets = Asset.objects.visible_to(actor).filter(id__any=asset_ids.values()).with_health()
    by_id = {asset.id: asset for asset in assets.defer("description")}

    def described(usages: dict[str, Usage]) -> list[Used]:
        used = [
            Used(
                by_id[asset_ids[key]],
                value_of(usage.statistics),
                value_of(usage.version),
                value_of(usage.partition),
                value_of(usage.lifecycle),
            )
            for key, usage in usages.items()
        ]
        return sorted(used, key=lambda each: each.dataset.name)

    return described(inputs), described(outputs)


def events_of(run: Run, actor: Actor) -> tuple[list[Logged], list[tuple[str, str, str]]]:
    """Its first and latest events, and the facets that they add up to: owner, name and JSON."""
    events = Event.objects.visible_to(actor).filter(run_id=run.id)
    sized = events.annotate(size=Func("body", function="octet_length", output_field=IntegerField()))
    ordered = sized.values_list("id", "happened_at", "size").order_by("happened_at", "digest")
    rows = list(dict.fromkeys([*ordered[:1], *list(ordered.reverse()[: EVENTS_SHOWN - 1])[::-1]]))

    budget, readable = EVENT_BYTES_READ, []
    for event_id, _, size in reversed(rows):
        if size <= budget:
            budget -= size
            readable.append(event_id)
    bodies = dict(events.filter(id__in=readable).values_list("id", "body"))

    logged = []
    facets: dict[tuple[str, str], Any] = {}
    for event_id, happened_at, size in rows:
        event = msgspec.json.decode(bodies.get(event_id, b"{}"))
        logged.append(Logged(event_id, event.get("eventType") or "", happened_at, size))
        facets |= _facets_in(event)
    shown = [
        (owner, name, _pretty(facet))
        for (owner, name), facet in facets.items()
        if not (isinstance(facet, dict) and facet.get("_deleted"))
    ]
    return logged, shown


def _facets_in(event: dict[str, Any]) -> dict[tuple[str, str], Any]:
    owners = [(side, event.get(side) or {}) for side in ("run", "job")]
    for side in ("inputs", "outputs"):
        datasets = (event.get(side) or [])[:DATASETS_SHOWN]
        owners += [(f"{side[:-1]} {dataset['name']}", dataset) for dataset in datasets]
    return {
        (owner, name): facet
        for owner, sent in owners
        for place in ("facets", "inputFacets", "outputFacets")
        if isinstance(sent.get(place), dict)
        for name, facet in sent[place].items()
        if facet is not None
    }


def _pretty(facet: Any) -> str:
    if isinstance(facet, dict):
        facet = {
            key: value for key, value in facet.items() if key not in ("_producer", "_schemaURL")
        }
    text = msgspec.json.format(msgspec.json.encode(facet)).decode()
    cut = "\n... the raw event has the rest." if len(text) > CHARACTERS_SHOWN else ""
    return text[:CHARACTERS_SHOWN] + cut
