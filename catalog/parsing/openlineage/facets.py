"""The shapes of the facets that Headwater reads, looser than the specification's own."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field

Scalar = str | int | float | bool | None


class Shape(Struct, rename="camel", gc=False):
    pass


class Facet(Shape):
    deleted: bool | None = field(name="_deleted", default=False)


class Identifier(Shape):
    namespace: str | None = None
    name: str | None = None


class Field(Shape):
    name: Scalar = None
    type: Any = None
    description: Scalar = None
    nullable: Scalar = None  # Not in the specification, but some producers add it.
    fields: "list[Field] | None" = None
    ordinal_position: int | None = field(name="ordinal_position", default=None)


class Schema(Facet):
    fields: list[Field] | None = None


class Symlinks(Facet):
    identifiers: list[Identifier] | None = None


class Documentation(Facet):
    description: str | None = None


class Ownership(Facet):
    owners: list[Identifier] | None = None


class Tag(Shape):
    key: Scalar = None
    value: Scalar = None
    source: str | None = None
    field: str | None = None


class Tags(Facet):
    tags: list[Tag] | None = None


class DatasetType(Facet):
    dataset_type: str | None = None


class Storage(Facet):
    storage_layer: str | None = None
    file_format: str | None = None


class Version(Facet):
    dataset_version: Scalar = None


class LifecycleStateChange(Facet):
    lifecycle_state_change: str | None = None
    previous_identifier: Identifier | None = None


class Statistics(Facet):
    row_count: int | None = None
    size: int | None = None
    bytes: int | None = None


class Outcome(Shape):
    """An entry of `dataQualityAssertions` or of `test`. One odd entry must not hide a failure."""

    assertion: Any = None
    expectation_type: Any = None
    type: Any = None
    name: Any = None
    column: Any = None
    success: Any = None
    status: Any = None
    severity: Any = None
    expected: Any = None
    actual: Any = None
    evidence: Any = field(name="headwater_evidence", default=None)


class Assertions(Facet):
    assertions: list[Outcome | None] | None = None


class Tests(Facet):
    tests: list[Outcome | None] | None = None


class Transformation(Shape):
    type: str | None = None


class Source(Identifier):
    type: str | None = None
    field: str | None = None
    transformations: list[Transformation] | None = None


class FieldSources(Shape):
    input_fields: list[Source] | None = None
    inputs: list[Source] | None = None


class ColumnLineage(Facet):
    fields: dict[str, FieldSources | None] | None = None
    dataset: list[Source] | None = None


class Lineage(Facet):
    """The explicit lineage facet of a dataset, or of a job with one entry a target."""

    namespace: str | None = None
    name: str | None = None
    type: str | None = None
    inputs: list[Source] | None = None
    fields: dict[str, FieldSources | None] | None = None
    entries: "list[Lineage] | None" = None


class ParentRun(Shape):
    run_id: str | None = None


class Parent(Facet):
    run: ParentRun | None = None


class ParentJob(Shape):
    namespace: str
    name: str


class NamedParent(Facet):
    job: ParentJob | None = None


class NominalTime(Facet):
    nominal_start_time: str | None = None
    nominal_end_time: str | None = None


class ErrorMessage(Facet):
    message: Any = None
    stack_trace: Any = None


class Sql(Facet):
    query: str | None = None
    dialect: str | None = None


class SourceCodeLocation(Facet):
    url: str | None = None
    repo_url: str | None = None
    path: str | None = None
    version: Scalar = None


class JobType(Facet):
    processing_type: str | None = None
    integration: str | None = None
    job_type: str | None = None


class AirflowDagRun(Struct):
    run_id: str | None = None


class AirflowTaskInstance(Struct):
    try_number: int | None = None
    map_index: int | None = None
    log_url: str | None = None


class AirflowDag(Struct):
    dag_id: str | None = None


class AirflowTask(Struct):
    task_id: str | None = None
    retries: Scalar = None


class Airflow(Facet):
    dag: AirflowDag | None = None
    task: AirflowTask | None = None
    dag_run: AirflowDagRun | None = None
    task_instance: AirflowTaskInstance | None = None


class AirflowRunOfDag(Facet):
    dag_run: AirflowDagRun | None = None


class ProcessingEngine(Facet):
    version: str | None = None


class AirflowState(Facet):
    tasks_state: dict[str, str | None] | None = None


class HeadwaterContext(Facet):
    environment: str | None = None
    host: Scalar = None
    retry_count: int | None = None
    max_retries: int | None = None


class Offsets(Shape):
    partition: Scalar = None
    start: Scalar = None
    end: Scalar = None


class Partition(Shape):
    key: Scalar = None  # In `headwater_usage`.
    identifier: Scalar = None  # In `subset`.


class HeadwaterUsage(Facet):
    offsets: list[Offsets] | None = None
    schema_version: Scalar = None
    partitions: list[Partition] | None = None


class Condition(Shape):
    partitions: list[Partition] | None = None


class Subset(Facet):
    input_condition: Condition | None = None
    output_condition: Condition | None = None


class HeadwaterLoad(Facet):
    loaded_at: Annotated[datetime, Meta(tz=True)] | None = None


class HeadwaterLinks(Facet):
    logs_url: str | None = None


class DbtConfig(Shape):
    materialized: str | None = None


class DbtModel(Facet):
    config: DbtConfig | None = None
