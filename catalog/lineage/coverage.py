"""How much of an asset's lineage is known, and why no more is."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from accounts.actors import Actor
from catalog.lineage.edges import Flow, flows_from
from catalog.models import Access, Asset, Derivation, Kind
from catalog.parsing.facts import ANY_COLUMN
from catalog.parsing.queries import VALUE

LAYERS = ("source", "ingestion", "storage", "transformation", "consumption")
STREAMS = ("kafka", "kinesis", "pubsub", "pulsar", "eventhubs", "sqs", "amqp")


@dataclass(frozen=True)
class Coverage:
    level: str  # `source`, `none`, `table`, `partial` or `column`.
    summary: str
    columns: list[str]
    untraced: list[str]
    problems: list[str]


def coverage_of(asset: Asset) -> Coverage:
    flows = [
        flow for (_, far), flow in flows_from([asset.id], "upstream").items() if far != asset.id
    ]
    derivations = list(asset.derivations.defer("reads"))
    columns = columns_of(asset)
    traced = {link.target.casefold() for f in flows for link in f.links if link.is_certain}
    for each in derivations:  # A constant has no source, and that is known.
        traced |= {name.casefold() for name in {*each.columns} - {*each.unresolved}}
    untraced = [
        name
        for name in columns
        if ANY_COLUMN not in traced and name.casefold().partition(".")[0] not in traced
        if name.casefold() not in traced
    ]
    problems = [line for each in derivations for line in each.problem.splitlines()]
    is_partial = bool(untraced) or any(flow.is_unknown for flow in flows)
    if not flows:
        level, summary = _without_inputs(asset)
    elif any(each.staleness and not each.parsed_at for each in derivations) and is_partial:
        level, summary = "table", "Its inputs are known, and its SQL is waiting to be read."
    elif not any(map(_has_links, flows)) and not (columns and not untraced):
        level, summary = "table", "Its inputs are known, but not which columns it uses."
    elif untraced:
        count = len(columns) - len(untraced)
        level, summary = "partial", f"{count:,} of {len(columns):,} columns are traced."
    elif is_partial:
        level, summary = "partial", "Which columns it uses is known for only some of its inputs."
    else:
        level, summary = "column", "Every column is traced to its sources."
    return Coverage(level, summary, columns, untraced, problems)


def _has_links(flow: Flow) -> bool:
    return any(link.is_certain for link in flow.links)


def _without_inputs(asset: Asset) -> tuple[str, str]:
    writes = Access.objects.filter(name__asset=asset, loaded_at__isnull=False)
    if asset.kind != Kind.DATASET:
        return "none", "Nothing says what it reads."
    if writes.exclude(job=None).exists():
        return "none", "A job loads it, but names no input. Knowledge ends here."
    return "source", "Nothing is known to feed it: it is a source, or its loader does not report."


def columns_of(asset: Asset, as_of: datetime | None = None, with_read: bool = False) -> list[str]:
    """Its schema's, and any others that its own SQL or its edges name."""
    names = [VALUE] if asset.kind == Kind.METRIC else [column.name for column in asset.columns]
    names += [
        name for found in asset.derivations.values_list("columns", flat=True) for name in found
    ]
    for flow in flows_from([asset.id], "upstream", as_of).values():
        names += [link.target for link in flow.links if link.is_certain]
    if with_read or not asset.schema_id:
        for flow in flows_from([asset.id], "downstream", as_of).values():
            names += [link.source for link in flow.links if link.is_certain]
    spellings = {name.casefold(): name for name in reversed(names)}
    return [
        spellings[key] for key in dict.fromkeys(map(str.casefold, names)) if key not in ("", "*")
    ]


def knows_columns(asset: Asset) -> bool:
    """Whether a name that `columns_of` lacks must be a mistake."""
    return bool(asset.schema_id) or asset.derivations.filter(is_complete=True).exists()


def unread_sql(actor: Actor) -> QuerySet[Derivation]:
    """The SQL that gave no lineage, or not all of it, each with the reason."""
    derivations = Derivation.objects.visible_to(actor).exclude(problem="")
    listed = derivations.filter(asset__is_removed=False).select_related("asset", "job")
    return listed.defer("reads", "job__details", "asset__description").order_by("asset__leaf", "id")


def layer_of(asset: Asset, source_namespaces: set[str]) -> str:
    """By its `layer:` tag, or else by where the assets that feed it are."""
    for tag in asset.tags:
        if tag.startswith("layer:") and tag.removeprefix("layer:") in LAYERS:
            return str(tag.removeprefix("layer:"))
    if asset.kind != Kind.DATASET:
        return "consumption"
    if not source_namespaces:
        return "source"
    if asset.platform in STREAMS:
        return "ingestion"
    return "transformation" if asset.namespace in source_namespaces else "storage"
