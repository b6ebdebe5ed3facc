"""Reads what an event says of one dataset."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Raw, json

from catalog.parsing.facts import (
    Column,
    ColumnLink,
    DatasetDetails,
    Lifecycle,
    Sources,
    Statistics,
    Usage,
)
from catalog.parsing.names import Name, dataset_name
from catalog.parsing.openlineage import facets
from catalog.parsing.openlineage.envelope import MAX_NAME_LENGTH, Dataset, Facets
from catalog.parsing.openlineage.reading import (
    MAX_LABEL_LENGTH,
    Reading,
    as_text,
    check_outcomes,
    count,
    decode_facet,
    labels,
)

REMEMBERED_BYTES = 8_192
MOST_PARTITIONS = 1_000


def read_dataset(reading: Reading, dataset: Dataset, usages: dict[str, Usage]) -> None:
    if not dataset.name.strip():
        reading.notes.append("A dataset with an empty name was left out.")
        return
    name = dataset_name(dataset.namespace, dataset.name)
    details = reading.facts.add_dataset(name)
    usage = usages.setdefault(name.key, Usage())
    # Producers disagree on which of the three holds a facet, and dbt sends some twice.
    sent = {
        **(dataset.facets or {}),
        **(dataset.input_facets or {}),
        **(dataset.output_facets or {}),
    }
    if name.partition:
        usage.partition = reading.claim(name.partition)
    if sent:
        _read_details(reading, sent, name, details)
        _read_usage(reading, sent, usage)


def _read_details(reading: Reading, sent: Facets, name: Name, details: DatasetDetails) -> None:
    if tags := reading.describe(details, sent):
        by_column = defaultdict(list)
        for tag in tags:
            by_column[tag.field].append(tag)
        tagged = {column: labels(tags) for column, tags in by_column.items() if column}
        details.column_tags = reading.claim(tagged)
    if kind := reading.facet(sent, "datasetType", facets.DatasetType):
        details.type = reading.claim((kind.dataset_type or "").lower())
    elif (materialized := _materialization(reading, sent)) in ("view", "table", "incremental"):
        details.type = reading.claim("view" if materialized == "view" else "table")
    if storage := reading.facet(sent, "storage", facets.Storage):
        parts = filter(None, [storage.storage_layer, storage.file_format])
        details.format = reading.claim(", ".join(parts))
    if metrics := reading.facet(sent, "dataQualityMetrics", facets.Statistics):
        details.totals = reading.claim(Statistics(count(metrics.row_count), count(metrics.bytes)))
    if symlinks := reading.facet(sent, "symlinks", facets.Symlinks):
        for other in filter(None, map(identify, symlinks.identifiers or ())):
            reading.facts.add_dataset(other)
            reading.facts.same_datasets.add((name.key, other.key))


def _read_usage(reading: Reading, sent: Facets, usage: Usage) -> None:
    if sent and "schema" in sent:
        text = bytes(sent["schema"])
        columns, notes = (_remembered_schema if len(text) < REMEMBERED_BYTES else _schema)(text)
        reading.notes += notes
        if columns:
            usage.schema = reading.claim(reading.facts.add_content(columns))
    if lineage := reading.facet(sent, "columnLineage", facets.ColumnLineage):
        usage.column_sources = reading.claim(_sources(reading, lineage.dataset, lineage.fields))
    if stated := reading.facet(sent, "lineage", facets.Lineage):
        state_sources(reading, stated, usage)
    for facet in ("inputStatistics", "outputStatistics"):
        if statistics := reading.facet(sent, facet, facets.Statistics):
            _add_statistics(reading, statistics, usage)
    if (load := reading.facet(sent, "headwater_load", facets.HeadwaterLoad)) and load.loaded_at:
        usage.seen_load = reading.claim(min(load.loaded_at, reading.at))
    if version := reading.facet(sent, "version", facets.Version):
        usage.version = reading.claim(as_text(version.dataset_version))
    if subset := reading.facet(sent, "subset", facets.Subset):
        condition = subset.output_condition or subset.input_condition
        _list_partitions(reading, condition.partitions if condition else None, usage)
    if said := reading.facet(sent, "headwater_usage", facets.HeadwaterUsage):
        _list_partitions(reading, said.partitions, usage)
        if said.offsets:
            usage.offsets = reading.claim(_numeric(said.offsets))
        if said.schema_version is not None:
            usage.schema_version = reading.claim(as_text(said.schema_version)[:MAX_LABEL_LENGTH])
    if assertions := reading.facet(sent, "dataQualityAssertions", facets.Assertions):
        earlier = usage.checks.value if usage.checks else []
        usage.checks = reading.claim(earlier + check_outcomes(assertions.assertions))
    if lifecycle := reading.facet(sent, "lifecycleStateChange", facets.LifecycleStateChange):
        change = (lifecycle.lifecycle_state_change or "").lower()
        previous = identify(lifecycle.previous_identifier) if change == "rename" else None
        if previous:
            reading.facts.add_dataset(previous)
        value = Lifecycle(change, previous.key if previous else "") if change else None
        usage.lifecycle = reading.claim(value)
    elif usage.statistics and _materialization(reading, sent) == "table":
        usage.lifecycle = reading.claim(Lifecycle("overwrite"))


def _materialization(reading: Reading, sent: Facets) -> str | None:
    model = reading.facet(sent, "dbt_model", facets.DbtModel)
    return model.config.materialized if model and model.config else None


def _list_partitions(reading: Reading, sent: list[facets.Partition] | None, usage: Usage) -> None:
    keys = {as_text(each.key or each.identifier)[:MAX_LABEL_LENGTH] for each in sent or ()}
    if keys := keys - {""}:
        usage.partitions = reading.claim(sorted(keys)[-MOST_PARTITIONS:])


def _numeric(offsets: list[facets.Offsets]) -> dict[str, tuple[int, int]]:
    """A position that is no count, such as a log sequence number, cannot show a gap."""
    texts = ((as_text(o.partition), as_text(o.start), as_text(o.end)) for o in offsets)
    return {
        partition: (int(start), int(end))
        for partition, start, end in texts
        if all(text.isdecimal() and len(text) < 19 for text in (start, end))
    }


def _add_statistics(reading: Reading, sent: facets.Statistics, usage: Usage) -> None:
    """One event may name several partitions of a dataset, whose figures add up."""

    def total(earlier: int | None, more: int | None) -> int | None:
        return earlier if count(more) is None else count((earlier or 0) + (more or 0))

    earlier = usage.statistics.value if usage.statistics and usage.partition else Statistics()
    usage.statistics = reading.claim(
        Statistics(total(earlier.row_count, sent.row_count), total(earlier.size_bytes, sent.size))
    )


def identify(identifier: facets.Identifier | facets.Lineage | None) -> Name | None:
    if not (identifier and identifier.name and identifier.namespace is not None):
        return None
    if max(len(identifier.name), len(identifier.namespace)) > MAX_NAME_LENGTH:
        return None
    return dataset_name(identifier.namespace, identifier.name)


def state_sources(reading: Reading, stated: facets.Lineage, usage: Usage) -> None:
    is_stated = stated.inputs is not None or stated.fields is not None
    sources = _sources(reading, stated.inputs, stated.fields, add_datasets=True)
    usage.stated_sources = reading.claim(sources if is_stated else None)


def _sources(
    reading: Reading,
    of_dataset: list[facets.Source] | None,
    of_fields: dict[str, facets.FieldSources | None] | None,
    add_datasets: bool = False,
) -> Sources:
    by_target = {"": of_dataset} | {
        target: sent.input_fields or sent.inputs
        for target, sent in (of_fields or {}).items()
        if sent
    }
    links: dict[str, set[ColumnLink]] = defaultdict(set)
    for target, sources in by_target.items():
        for source in sources or ():
            if source.type == "JOB" or not (name := identify(source)):
                continue
            if add_datasets:
                reading.facts.add_dataset(name)
            found = links[name.key]
            if source.field:
                kinds = source.transformations
                is_direct = not kinds or any(kind.type != "INDIRECT" for kind in kinds)
                found.add(ColumnLink(source.field, target, is_direct and bool(target)))
    return {
        key: reading.facts.add_content(sorted(found)) if found else None
        for key, found in links.items()
    }


def _schema(text: bytes) -> tuple[Raw | None, list[str]]:
    """A schema facet's columns as JSON, if it gives any; and why it was not read."""
    notes: list[str] = []
    schema = decode_facet(text, "schema", facets.Schema, notes)
    columns = list(_columns(schema.fields or [], "", 0)) if schema else []
    return Raw(json.encode(columns)) if columns or (schema and schema.deleted) else None, notes


# Each event of each run that reads or writes a table repeats its schema.
_remembered_schema = lru_cache(maxsize=1_024)(_schema)


def _columns(fields: list[facets.Field], prefix: str, depth: int) -> Iterator[Column]:
    if all(field.ordinal_position is not None for field in fields):
        fields = sorted(fields, key=lambda field: field.ordinal_position or 0)
    seen = set()
    for field in fields:
        name = prefix + as_text(field.name)
        if field.name is None or name in seen:
            continue
        seen.add(name)
        is_nullable = field.nullable if isinstance(field.nullable, bool) else None
        yield Column(
            name, as_text(field.type), as_text(field.description), depth, is_nullable=is_nullable
        )
        if field.fields:
            yield from _columns(field.fields, f"{name}.", depth + 1)
