"""All that is known of what went into a run and what came out: enough to run it again."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from accounts.actors import Actor
from catalog.assets.restricting import may_see_run
from catalog.models import Content, Run
from catalog.parsing.digests import digest
from catalog.parsing.facts import Code, Column, Statistics, value_of
from catalog.parsing.openlineage.facets import Offsets, Scalar, Shape
from catalog.parsing.openlineage.reading import as_text
from catalog.runs import output
from catalog.runs.details import Used, content_of, datasets_of, failure_of
from catalog.runs.events import RUN, Events, Owner, events_of
from catalog.runs.meaning import LONGEST_INDEXED, Meaning, meaning_of, partitions_of
from catalog.runs.verifying import RunCheck, Standing, checks_of, standing_of
from catalog.runs.versions import Origin, origins_of
from headwater.limits import MAX_EVENT_BYTES


@dataclass(frozen=True)
class RunPartition:
    key: str
    rows: int | None = None
    checksum: str = ""
    min_time: str = ""
    max_time: str = ""


@dataclass(frozen=True)
class Position:
    partition: str
    start: str
    end: str


@dataclass(frozen=True)
class RunColumn:
    name: str
    type: str
    is_nullable: bool | None


@dataclass(frozen=True)
class RunDataset:
    id: int
    namespace: str
    name: str
    version: str | None
    version_kind: str
    branch: str
    is_inferred: bool  # An input that named no version: this is its last load before the run.
    made_by: UUID | None
    loaded_at: datetime | None
    schema_version: str | None
    columns: list[RunColumn]
    change: str
    rows: int | None
    size_bytes: int | None
    rejected_rows: int | None
    partitions: list[RunPartition]
    positions: list[Position]


@dataclass(frozen=True)
class Reconciliation:
    name: str
    dataset: str
    expected: str
    actual: str
    agrees: bool


@dataclass(frozen=True)
class RunMetric:
    name: str
    value: float
    unit: str


@dataclass(frozen=True)
class RunStage:
    name: str
    seconds: float


@dataclass(frozen=True)
class RunManifest:
    id: UUID
    job_namespace: str
    job_name: str
    state: str
    standing: Standing
    started_at: datetime | None
    ended_at: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    parent: UUID | None
    retry_count: int
    environment: str
    host: str
    engine: str
    code_url: str
    code_path: str
    revision: str
    config_release: str
    config: dict[str, str]
    command: str
    sql: str
    exit_code: int | None
    signal: str
    error: str
    inputs: list[RunDataset]
    outputs: list[RunDataset]
    checks: list[RunCheck]
    reconciliations: list[Reconciliation]
    metrics: list[RunMetric]
    stages: list[RunStage]
    is_withheld: bool  # Its SQL, config, command and error may quote a restricted dataset.
    has_events: bool  # Without, its config, command and measures are unknown.


class _Version(Shape):
    kind: str = ""
    branch: str = ""


class _Partition(Shape):
    key: Scalar = None
    row_count: int | None = None
    checksum: str = ""
    min_time: str = ""
    max_time: str = ""


class _Usage(Shape):
    version: _Version = msgspec.field(default_factory=_Version)
    rejected_rows: int | None = None
    partitions: list[_Partition] = []
    offsets: list[Offsets] = []


class _Assertions(Shape):
    assertions: list[dict[str, Any] | None] = []


def inputs_and_outputs(
    run: Run, actor: Actor, events: Events
) -> tuple[list[RunDataset], list[RunDataset]]:
    meaning = meaning_of(run.activity)
    inputs, outputs = datasets_of(meaning, actor)
    versions = [(each.dataset.id, _version_of(each)) for each in inputs]
    origins = origins_of(versions, run.id, run.activity.first_at) if inputs else []
    schemas = _schemas([*inputs, *outputs])
    return (
        [
            _described(used, origin, meaning, events, schemas)
            for used, origin in zip(inputs, origins, strict=True)
        ],
        [_described(used, None, meaning, events, schemas) for used in outputs],
    )


def manifest_of(run: Run, actor: Actor, events: Events | None = None) -> RunManifest:
    events = events or events_of(run.id, budget=2 * MAX_EVENT_BYTES)
    details = run.activity.details
    inputs, outputs = inputs_and_outputs(run, actor, events)
    interval_start, interval_end = value_of(details.interval) or (None, None)
    is_open = may_see_run(actor, run.id)
    failure = failure_of(run) if is_open else None
    code, checks = value_of(details.code) or Code(), checks_of(run)
    process = events.read(RUN, "headwater_process", output.Process)
    measures = events.read(RUN, "headwater_measures", output.Measures)
    engine = events.read(RUN, "processing_engine", output.Engine)
    config = output.config_in(events) if is_open else {}
    release = as_text(events.read(RUN, "headwater_context", output.Context).config_release)
    return RunManifest(
        id=run.id,
        job_namespace=run.job.namespace,
        job_name=run.job.name,
        state=run.state,
        standing=standing_of(run, checks),
        started_at=run.started_at,
        ended_at=run.ended_at,
        interval_start=interval_start,
        interval_end=interval_end,
        parent=run.parent_id,
        retry_count=run.retry_count,
        environment=run.environment,
        host=run.host,
        engine=f"{as_text(engine.name)} {as_text(engine.version)}".strip(),
        code_url=code.url,
        code_path=code.path,
        revision=code.revision,
        config_release=release or (digest(msgspec.json.encode(config))[:8] if config else ""),
        config=config,
        command=process.command if is_open else "",
        sql=(content_of(value_of(details.sql)) or "") if is_open else "",
        exit_code=process.exit_code,
        signal=process.signal,
        error=failure.message if failure else "",
        inputs=inputs,
        outputs=outputs,
        checks=checks,
        reconciliations=_reconciliations(events) if is_open else [],
        metrics=[RunMetric(each.name, each.value, each.unit) for each in measures.metrics],
        stages=[RunStage(each.name, each.duration.total_seconds()) for each in measures.stages],
        is_withheld=not is_open,
        # A run that came in dbt's artifacts never had events of its own.
        has_events=not events.is_cut_short and bool(events.logged or not details.place),
    )


def _version_of(used: Used) -> str | None:
    return (value_of(used.usage.version) or "")[:LONGEST_INDEXED] or None


def _schemas(used: list[Used]) -> dict[str, list[RunColumn]]:
    digests = {each.usage.schema.value for each in used if each.usage.schema}
    return {
        str(content.digest): [
            RunColumn(column.name, column.type, column.is_nullable)
            for column in msgspec.json.decode(content.body, type=list[Column])
        ]
        for content in Content.objects.filter(digest__in=digests)
    }


def _described(
    used: Used,
    origin: Origin | None,
    meaning: Meaning,
    events: Events,
    schemas: dict[str, list[RunColumn]],
) -> RunDataset:
    """An output has no `origin`."""
    usage, version = used.usage, value_of(used.usage.version) or None
    said = events.read(Owner("input" if origin else "output", used.key), "headwater_usage", _Usage)
    statistics = value_of(usage.statistics) or Statistics()
    lifecycle = value_of(usage.lifecycle)
    partitions = {key: RunPartition(key) for key in partitions_of(usage)} | {
        as_text(p.key): RunPartition(
            as_text(p.key), p.row_count, p.checksum, p.min_time, p.max_time
        )
        for p in said.partitions
    }
    stored = [Offsets(key, *span) for key, span in (value_of(usage.offsets) or {}).items()]
    loaded_at = origin.loaded_at if origin else meaning.loaded_at(usage)
    return RunDataset(
        id=used.dataset.id,
        namespace=used.dataset.namespace,
        name=used.dataset.name,
        version=version or (origin.version if origin else None),
        version_kind=said.version.kind,
        branch=said.version.branch,
        is_inferred=bool(origin and loaded_at and not version),
        made_by=origin.run_id if origin else UUID(meaning.activity.id) if loaded_at else None,
        loaded_at=loaded_at,
        schema_version=value_of(usage.schema_version) if origin else meaning.schema_version(usage),
        columns=schemas.get(value_of(usage.schema) or "", []),
        change=lifecycle.change if lifecycle else "",
        rows=statistics.row_count,
        size_bytes=statistics.size_bytes,
        rejected_rows=said.rejected_rows,
        partitions=list(partitions.values()),
        positions=[
            Position(as_text(each.partition), as_text(each.start), as_text(each.end))
            for each in said.offsets or stored
        ],
    )


def _reconciliations(events: Events) -> list[Reconciliation]:
    return [
        Reconciliation(
            as_text(each.get("name")),
            events.names[owner.key],
            as_text(each.get("expected")),
            as_text(each.get("actual")),
            agrees=each.get("success") is True,
        )
        for owner in events.facets
        if owner.key
        for each in events.read(owner, "dataQualityAssertions", _Assertions).assertions
        if each and each.get("assertion") == "reconciliation"
    ]
