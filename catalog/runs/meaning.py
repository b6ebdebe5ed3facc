"""What an activity's facts mean: its state, its loads, its lineage and its checks."""

import re
from dataclasses import dataclass
from datetime import datetime

from catalog.models import Result, State
from catalog.parsing.digests import key_of
from catalog.parsing.facts import (
    Activity,
    CheckOutcome,
    Claim,
    Ending,
    JobType,
    Sources,
    Usage,
    value_of,
)
from catalog.parsing.names import DEVELOPMENT, ENVIRONMENTS, PRODUCTION
from catalog.runs.dags import ending_of

MAX_EDGES_A_RUN = 250_000
MOST_LABELS = 2_000
LONGEST_INDEXED = 300  # Characters. An index entry may not pass 2,700 bytes.
STATES = {
    Ending.SUCCEEDED: State.SUCCEEDED.value,
    Ending.ABORTED: State.ABORTED.value,
    Ending.FAILED: State.FAILED.value,
    Ending.SKIPPED: State.SKIPPED.value,
}
RUNNING, SUCCEEDED, FAILED = State.RUNNING.value, State.SUCCEEDED.value, State.FAILED.value
_NAMED_PART = re.compile(r"\w+=[^\d/][^/]*")
NO_TYPE = JobType()


class TooManyEdges(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Meaning:
    activity: Activity
    job: str | None
    state: str | None  # None where there is no run.
    happened_at: datetime
    ended_at: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    is_stream: bool
    is_step: bool
    is_query: bool
    is_test: bool
    has_too_many_edges: bool
    outputs: dict[str, Usage]
    sources: dict[str, Sources]
    checks: dict[str, Claim[list[CheckOutcome]]]

    @property
    def execution(self) -> str | None:
        if (attempt := value_of(self.activity.details.attempt)) and attempt.execution:
            return attempt.execution
        start = self.interval_start
        return key_of(self.job, start.isoformat()) if self.job and start else None

    @property
    def has_failing_check(self) -> bool:
        failing = (Result.FAIL, Result.ERROR) if self.is_test else (Result.FAIL,)
        return any(o.result in failing for claim in self.checks.values() for o in claim.value)

    @property
    def part(self) -> str | None:
        """Which partitions it writes, time aside: `country=DE`, but not `dt=2026-01-20`."""
        written = (value_of(usage.partition) or "" for usage in self.outputs.values())
        parts = {each for partition in written for each in _NAMED_PART.findall(partition)}
        return key_of(*sorted(parts)) if parts else None

    @property
    def environment(self) -> str:
        details = self.activity.details
        if value_of(details.is_production) is not False:
            return PRODUCTION
        named = details.place.value.environment if details.place else ""
        return ENVIRONMENTS.get(named, named) or DEVELOPMENT

    @property
    def labels(self) -> list[str] | None:
        """Its tags, and the partitions that it read or wrote, as the runs list looks them up."""
        found = {label("tag", tag) for tag in value_of(self.activity.details.tags) or ()}
        for usage in (*self.activity.inputs.values(), *self.outputs.values()):
            if usage.partition or usage.partitions:
                keys = partitions_of(usage)
                parts = (part for key in keys for part in key.split("/"))
                found.update(label("partition", each) for each in (*keys, *parts))
        return sorted(found)[-MOST_LABELS:] if found else None

    def schema_version(self, usage: Usage) -> str | None:
        """A load event gives it as a tag of the run."""
        if usage.schema_version:
            return usage.schema_version.value
        for tag in value_of(self.activity.details.tags) or ():
            if tag.startswith("schema_version:"):
                return tag.partition(":")[2]
        return None

    def loaded_at(self, usage: Usage) -> datetime | None:
        """When this activity last put new data into one of its outputs."""
        if usage.seen_load:
            return usage.seen_load.value
        lifecycle, statistics = value_of(usage.lifecycle), value_of(usage.statistics)
        change = lifecycle.change if lifecycle else ""
        has_rows = statistics is not None and bool(statistics.row_count)
        if change == "drop" or (change in ("truncate", "alter") and not has_rows):
            return None
        if self.is_stream and self.activity.progressed_at:
            return self.activity.progressed_at  # Stopping a stream brings no new data.
        return self.ended_at if self.state == SUCCEEDED else None

    def replaces(self, usage: Usage) -> bool:
        lifecycle = value_of(usage.lifecycle)
        return lifecycle is not None and lifecycle.change in ("create", "overwrite", "truncate")

    def is_drop(self, usage: Usage) -> bool | None:
        lifecycle = value_of(usage.lifecycle)
        if lifecycle and self.state in (SUCCEEDED, None):
            return {"drop": True, "create": False}.get(lifecycle.change)
        return None


def label(kind: str, text: str) -> str:
    return f"{kind}:{text[:LONGEST_INDEXED]}"


def partitions_of(usage: Usage) -> list[str]:
    listed = value_of(usage.partitions) or []
    return sorted({*listed, usage.partition.value}) if usage.partition else listed


def meaning_of(activity: Activity) -> Meaning:
    kind = value_of(activity.details.type) or NO_TYPE
    ending = ending_of(activity)
    state = STATES[ending[0]] if ending else RUNNING
    is_stream = kind.is_streaming and activity.is_run
    interval, is_inside = value_of(activity.details.interval), activity.details.parent is not None
    # dbt gives each test an output, though the table exists only if failures are stored.
    outputs = {} if kind.kind == "test" else dict(activity.outputs)
    try:
        sources = _sources(activity.inputs, outputs)
    except TooManyEdges:
        sources = None  # The rest of the run still counts, its failure above all.
    return Meaning(
        activity=activity,
        job=value_of(activity.details.job),
        state=state if activity.is_run else None,
        happened_at=ending[1] if ending else activity.first_at,
        ended_at=ending[1] if ending else None,
        interval_start=interval[0] if interval else None,
        is_stream=is_stream,
        is_step=is_inside and _is_step(kind),
        is_query=is_inside and _is_query(kind),
        outputs=outputs,
        sources=sources or {},
        has_too_many_edges=sources is None,
        is_test=kind.kind == "test",
        interval_end=interval[1] if interval else None,
        checks=_checks(activity),
    )


def _is_step(kind: JobType) -> bool:
    is_spark_action = kind.integration == "spark" and kind.kind != "application"
    return is_spark_action or _is_query(kind) or (kind.integration, kind.kind) == ("dbt", "sql")


def _is_query(kind: JobType) -> bool:
    return kind.kind == "query" and kind.integration != "spark"


def _sources(inputs: dict[str, Usage], outputs: dict[str, Usage]) -> dict[str, Sources]:
    """Which inputs feed which output. An output that names none is left out."""
    sources: dict[str, Sources] = {}
    narrowed: list[Sources] = []
    edge_count = 0
    for key, usage in outputs.items():
        by_column = value_of(usage.column_sources) or {}
        if (stated := value_of(usage.stated_sources)) is not None:
            sources[key] = dict(stated)
        elif named := {source: links for source, links in by_column.items() if source in inputs}:
            sources[key] = named
            narrowed.append(named)
        elif inputs:
            sources[key] = dict.fromkeys(inputs)
        edge_count = _within_limit(edge_count + len(sources.get(key, ())))

    # Column lineage often omits a table that only filters or joins. Its faults still reach the
    # outputs, so an input that would feed nothing feeds them all.
    unplaced = inputs.keys() - {source for found in sources.values() for source in found}
    _within_limit(edge_count + len(unplaced) * len(narrowed))
    for named in narrowed:
        named |= dict.fromkeys(unplaced)

    for key, usage in outputs.items():
        if (lifecycle := value_of(usage.lifecycle)) and lifecycle.previous_name:
            sources.setdefault(key, {}).setdefault(lifecycle.previous_name, None)
    return sources


def _within_limit(edge_count: int) -> int:
    if edge_count > MAX_EDGES_A_RUN:
        raise TooManyEdges
    return edge_count


def _checks(activity: Activity) -> dict[str, Claim[list[CheckOutcome]]]:
    checks = {
        key: usage.checks
        for usages in (activity.inputs, activity.outputs)
        for key, usage in usages.items()
        if usage.checks
    }
    # A run's own tests name no dataset, so they count only where it is plain which is meant.
    if not checks and (own := activity.details.checks):
        is_test = (value_of(activity.details.type) or NO_TYPE).kind == "test"
        tested = activity.inputs if is_test else activity.outputs or activity.inputs
        if len(tested) == 1:
            checks[next(iter(tested))] = own
    return checks
