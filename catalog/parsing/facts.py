"""What every parser returns, and how facts from many events combine.

Each combination is a minimum, a maximum or a union, so neither order nor repeats change the
result. `Activity`, `DatasetDetails` and `JobDetails` are also stored, as JSON: a new field needs a
default, and an old one keeps its name.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum
from typing import Any, Generic, Self, TypeVar

import msgspec
from msgspec import Struct, field

from catalog.parsing.digests import digest
from catalog.parsing.names import Name

T = TypeVar("T")

MAX_SUMMARY_LENGTH = 300
ANY_COLUMN = "*"
EPHEMERAL = "ephemeral"  # The type of a dataset that is only a part of other datasets' SQL.


class Claim(Struct, Generic[T], array_like=True, gc=False):
    """A value as one event gave it. The latest claim wins, then the greater event digest."""

    at: datetime
    event: str
    value: T


def value_of(claim: Claim[T] | None) -> T | None:
    return claim.value if claim else None


class Claims(Struct, omit_defaults=True, gc=False):
    """A set of fields, each of which is `Claim[...] | None`."""

    def absorb(self, other: Self) -> None:
        for name, theirs in zip(
            self.__struct_fields__, msgspec.structs.astuple(other), strict=True
        ):
            if theirs is not None:
                ours = getattr(self, name)
                # On a tie the newcomer wins, which is how a replay corrects a misread event.
                if ours is None or (theirs.at, theirs.event) >= (ours.at, ours.event):
                    setattr(self, name, theirs)


class Record(Struct, omit_defaults=True, gc=False):
    pass


class Column(Record):
    name: str
    type: str = ""
    description: str = ""
    depth: int = 0
    is_nullable: bool | None = None


class ColumnLink(Struct, array_like=True, frozen=True, order=True, omit_defaults=True, gc=False):
    source: str  # ANY_COLUMN where it cannot be told; at both ends, each to its namesake.
    target: str  # Empty when the source shapes the whole dataset, as a filter does.
    is_direct: bool
    is_certain: bool = True  # If not, it only widens an impact, and is never shown as lineage.

    @classmethod
    def unknown(cls) -> Self:
        return cls(ANY_COLUMN, "", False, False)


class Evidence(Record):
    message: str = ""
    query: str = ""  # It shows the failing rows.
    fingerprints: list[str] = []
    row_count: int | None = None


class CheckOutcome(Record):
    kind: str
    result: str
    column: str = ""
    title: str = ""
    failure_count: int | None = None
    evidence: Evidence | None = None


class Statistics(Record):
    row_count: int | None = None
    size_bytes: int | None = None


class Lifecycle(Record):
    change: str
    previous_name: str = ""  # A dataset's key.


class Failure(Record):
    summary: str
    content: str  # The digest of [message, trace].


class Code(Record):
    url: str = ""
    path: str = ""
    revision: str = ""


class AirflowTask(Struct, array_like=True, frozen=True, gc=False):
    """What Airflow's API needs to run a task again."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int

    @property
    def is_mapped(self) -> bool:
        return self.map_index >= 0


class TaskState(StrEnum):
    """What the end of an Airflow DAG's run says of a task that did not succeed."""

    SKIPPED = "skipped"
    FAILED = "failed"
    BLOCKED = "upstream_failed"
    TIMED_OUT = "timed_out"  # Skipped, in a run that timed out.


class Attempt(Record):
    execution: str
    number: int | None = None
    log_url: str = ""
    will_be_retried: bool = False  # By its orchestrator, should it fail.
    task: AirflowTask | None = None


class Place(Record):
    environment: str = ""
    host: str = ""


class JobType(Record):
    integration: str = ""
    kind: str = ""
    is_streaming: bool = False


class DatasetDetails(Claims):
    description: Claim[str] | None = None
    owners: Claim[list[str]] | None = None
    tags: Claim[list[str]] | None = None
    column_tags: Claim[dict[str, list[str]]] | None = None
    type: Claim[str] | None = None
    format: Claim[str] | None = None
    totals: Claim[Statistics] | None = None
    freshness: Claim[tuple[timedelta | None, timedelta | None]] | None = None  # Warn, error.
    declared_checks: Claim[list[CheckOutcome]] | None = None  # Without results.
    is_nickname: Claim[bool] | None = None  # The warehouse does not know it by this name.
    title: Claim[str] | None = None  # Shown in place of a name that is only an id.
    url: Claim[str] | None = None
    definition: Claim[str] | None = None  # How a metric is worked out.
    is_certified: Claim[bool] | None = None
    is_retired: Claim[bool] | None = None
    path: Claim[str] | None = None  # Of the file that defines it, in its project.


class JobDetails(Claims):
    description: Claim[str] | None = None
    owners: Claim[list[str]] | None = None
    tags: Claim[list[str]] | None = None
    type: Claim[JobType] | None = None
    code: Claim[Code] | None = None


# For each source dataset's key, the digest of its ColumnLinks, if they are known.
Sources = dict[str, str | None]


class Usage(Claims):
    """What one activity says of one dataset that it reads or writes."""

    schema: Claim[str] | None = None  # The digest of its Columns.
    column_sources: Claim[Sources] | None = None
    stated_sources: Claim[Sources | None] | None = None
    queries: Claim[str] | None = None  # The digest of its Queries, if not its activity's.
    statistics: Claim[Statistics] | None = None
    version: Claim[str] | None = None
    schema_version: Claim[str] | None = None
    partition: Claim[str] | None = None  # In its path.
    partitions: Claim[list[str]] | None = None  # The keys that a facet lists.
    lifecycle: Claim[Lifecycle | None] | None = None
    offsets: Claim[dict[str, tuple[int, int]]] | None = None  # First and last, by partition.
    seen_load: Claim[datetime] | None = None  # The time of its newest row.
    checks: Claim[list[CheckOutcome]] | None = None


class ActivityDetails(Claims):
    job: Claim[str] | None = None
    reporter: Claim[str] | None = None
    type: Claim[JobType] | None = None
    is_production: Claim[bool] | None = None
    place: Claim[Place] | None = None
    parent: Claim[str] | None = None
    interval: Claim[tuple[datetime | None, datetime | None]] | None = None
    failure: Claim[Failure | None] | None = None
    sql: Claim[str | None] | None = None  # The digest of the text.
    queries: Claim[str | None] | None = None  # The digest of that text as Queries.
    code: Claim[Code] | None = None
    attempt: Claim[Attempt] | None = None
    tags: Claim[list[str]] | None = None
    checks: Claim[list[CheckOutcome]] | None = None
    tasks: Claim[dict[str, TaskState]] | None = None  # By their jobs' keys.
    is_marked: Claim[bool] | None = None  # As complete, by a person. That is not its ending.
    is_skipped: Claim[bool] | None = None  # As Airflow's API answered.


class Ending(IntEnum):
    """In rank order: Spark can send COMPLETE after FAIL."""

    SUCCEEDED = 1
    ABORTED = 2
    FAILED = 3
    SKIPPED = 4  # No event of its own says so.


class Activity(Record):
    """A run, or a statement about a job or dataset that no run made."""

    id: str
    is_run: bool
    first_at: datetime
    last_at: datetime
    details: ActivityDetails
    started_at: datetime | None = None
    progressed_at: datetime | None = None
    ending: tuple[Ending, datetime] | None = None
    inputs: dict[str, Usage] = {}
    outputs: dict[str, Usage] = {}
    notes: list[str] = []
    is_definition: bool = False  # The job's own code, whose lineage replaces that of earlier runs.
    dags_word: Claim[TaskState] | None = None  # No event's: see `catalog.runs.dags`.

    def absorb(self, other: Self) -> None:
        self.first_at = min(self.first_at, other.first_at)
        self.last_at = max(self.last_at, other.last_at)
        self.started_at = _either(min, self.started_at, other.started_at)
        self.progressed_at = _either(max, self.progressed_at, other.progressed_at)
        self.ending = _either(max, self.ending, other.ending)
        self.details.absorb(other.details)
        _absorb_each(self.inputs, other.inputs)
        _absorb_each(self.outputs, other.outputs)
        if other.notes:
            self.notes = sorted({*self.notes, *other.notes})


ACTIVITY = msgspec.json.Decoder(Activity)


class Listing(Struct, frozen=True):
    """Every dataset that a part of a project defined at one time."""

    scope: str
    at: datetime
    names: frozenset[str]


class Measured(Struct, frozen=True):
    """A number that one event of a run reported."""

    job_id: str
    run_id: str
    measured_at: datetime
    kind: str
    label: str
    name_id: str | None  # The key of the dataset that it is about.
    value: float
    basis: float | None  # What it is a share of, or should have equalled.
    unit: str


class Facts(Struct):
    activities: dict[str, Activity] = field(default_factory=dict)
    dataset_names: dict[str, Name] = field(default_factory=dict)
    datasets: dict[str, DatasetDetails] = field(default_factory=dict)
    job_names: dict[str, Name] = field(default_factory=dict)
    jobs: dict[str, JobDetails] = field(default_factory=dict)
    same_datasets: set[tuple[str, str]] = field(default_factory=set)
    confirmed_same: set[tuple[str, str]] = field(default_factory=set)  # By a person.
    heartbeats: set[tuple[str, datetime]] = field(default_factory=set)
    measured: set[Measured] = field(default_factory=set)
    listings: set[Listing] = field(default_factory=set)
    # The digests of a dbt model's Queries, uncompiled and compiled, and when it was compiled.
    compilations: set[tuple[str, str, datetime]] = field(default_factory=set)
    contents: dict[str, bytes] = field(default_factory=dict)

    def add_dataset(self, name: Name) -> DatasetDetails:
        self.dataset_names[name.key] = name
        return self.datasets.setdefault(name.key, DatasetDetails())

    def add_job(self, name: Name) -> JobDetails:
        self.job_names[name.key] = name
        return self.jobs.setdefault(name.key, JobDetails())

    def add_content(self, value: object) -> str:
        """Keep a large value that many runs repeat just once, and return its digest."""
        encoded = msgspec.json.encode(value)
        key = digest(encoded)
        self.contents[key] = encoded
        return key

    def add_failure(self, message: str, trace: str = "") -> Failure:
        summary = " ".join(message[: MAX_SUMMARY_LENGTH * 2].split())
        if len(summary) > MAX_SUMMARY_LENGTH:
            summary = f"{summary[: MAX_SUMMARY_LENGTH - 1]}\N{HORIZONTAL ELLIPSIS}"
        return Failure(summary, self.add_content([message, trace]))

    def absorb(self, other: Self) -> None:
        _absorb_each(self.activities, other.activities)
        _absorb_each(self.datasets, other.datasets)
        _absorb_each(self.jobs, other.jobs)
        self.dataset_names |= other.dataset_names
        self.job_names |= other.job_names
        self.same_datasets |= other.same_datasets
        self.heartbeats |= other.heartbeats
        self.measured |= other.measured
        self.listings |= other.listings
        self.compilations |= other.compilations
        self.contents |= other.contents


def _either(choose: Callable[[Any, Any], Any], ours: T | None, theirs: T | None) -> T | None:
    return (ours or theirs) if ours is None or theirs is None else choose(ours, theirs)


def _absorb_each(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    for key, value in theirs.items():
        if key in ours:
            ours[key].absorb(value)
        else:
            ours[key] = value
