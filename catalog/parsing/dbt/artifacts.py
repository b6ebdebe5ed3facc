"""The parts of dbt's artifacts that Headwater reads, looser than dbt's own schemas."""

import hashlib
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from catalog.parsing.errors import BadEvent
from catalog.parsing.openlineage.envelope import Text, describe
from catalog.parsing.times import parse_time

SCHEMA_NAMES = {
    "manifest": "manifest",
    "run_results": "run-results",
    "catalog": "catalog",
    "sources": "sources",
}
BUILT = ("model", "seed", "snapshot")


class Shape(Struct, omit_defaults=True, kw_only=True, gc=False):
    pass


class Metadata(Shape):
    dbt_schema_version: Text
    generated_at: Text
    dbt_version: Text | None = None
    invocation_id: Text | None = None
    project_name: Text | None = None
    project_id: Text | None = None
    adapter_type: Text | None = None

    @property
    def time(self) -> datetime:
        return parse_time(self.generated_at)

    @property
    def invocation(self) -> str:
        return self.invocation_id or self.generated_at


class Artifact(Shape):
    metadata: Metadata


class Allowance(Shape):
    count: Annotated[float, Meta(ge=0, le=1_000_000)] | None = None
    period: Literal["minute", "hour", "day"] | None = None

    @property
    def span(self) -> timedelta | None:
        return timedelta(**{f"{self.period}s": self.count}) if self.count and self.period else None


class Freshness(Shape):
    warn_after: Allowance | None = None
    error_after: Allowance | None = None


class Config(Shape):
    enabled: bool | None = True
    materialized: str | None = None
    group: str | None = None
    meta: dict[str, Any] | None = None
    tags: list[str] | str | None = None
    freshness: Freshness | None = None


class Owner(Shape):
    name: str | None = None
    email: str | list[str] | None = None


class DocumentedColumn(Shape):
    name: str
    description: str | None = None
    data_type: str | None = None
    meta: dict[str, Any] | None = None
    tags: list[str] | str | None = None
    config: Config | None = None


class Dependencies(Shape):
    nodes: list[str] | None = None


class TestArguments(Shape):
    column_name: Any = None
    model: Any = None


class TestMetadata(Shape):
    name: str
    kwargs: TestArguments | None = None


class Checksum(Shape):
    checksum: str | None = None


class Element(Shape):
    """A semantic model's measure, dimension or entity."""

    name: str = ""
    type: str | None = None
    expr: str | int | float | bool | None = None
    agg: str | None = None
    agg_time_dimension: str | None = None

    @property
    def sql(self) -> str:
        return self.name if self.expr is None else str(self.expr)


class Where(Shape):
    where_sql_template: str | None = None
    where_filters: "list[Where] | None" = None


class MetricInput(Shape):
    name: str = ""
    filter: Where | None = None


class TypeParameters(Shape):
    expr: str | int | float | None = None
    measure: MetricInput | None = None
    input_measures: list[MetricInput] | None = None
    numerator: MetricInput | None = None
    denominator: MetricInput | None = None
    metrics: list[MetricInput] | None = None
    metric_aggregation_params: Element | None = None


class Comparison(Shape):
    field: str = ""
    operator: str = ""
    value: Any = None


class Node(Shape):
    """A model, seed, snapshot, source, test, exposure, metric, semantic model or group."""

    name: Text
    resource_type: str = ""
    package_name: str = ""
    database: Text | None = None
    schema: Text | None = None
    alias: Text | None = None
    identifier: Text | None = None
    relation_name: str | None = None
    original_file_path: str | None = None
    deferred: bool | None = None
    description: str | None = None
    label: str | None = None
    url: str | None = None
    owner: Owner | None = None
    group: str | None = None
    meta: dict[str, Any] | None = None
    tags: list[str] | str | None = None
    config: Config = field(default_factory=Config)
    columns: dict[str, DocumentedColumn] | None = None
    depends_on: Dependencies | None = None
    freshness: Freshness | None = None
    attached_node: str | None = None
    test_metadata: TestMetadata | None = None
    checksum: Checksum | str | None = None
    language: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None  # Before dbt 1.3.
    type: str | None = None
    # A metric's.
    type_params: TypeParameters | None = None
    filter: Where | None = None
    # A metric's, before dbt 1.6.
    calculation_method: str | None = None
    expression: str | int | None = None
    sql: str | int | None = None
    timestamp: str | None = None
    filters: list[Comparison] | None = None
    # A semantic model's.
    measures: list[Element] | None = None
    dimensions: list[Any] | None = None  # An old metric's are only names.
    entities: list[Element] | None = None
    primary_entity: str | None = None
    defaults: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.resource_type not in BUILT:  # A test's SQL would only swell the log.
            self.compiled_code = self.compiled_sql = self.checksum = None
        if self.dimensions:
            described = [each for each in self.dimensions if not isinstance(each, str)]
            self.dimensions = msgspec.convert(described, list[Element], from_attributes=True)

    @property
    def all_meta(self) -> dict[str, Any]:
        return (self.meta or {}) | (self.config.meta or {})

    @property
    def parents(self) -> list[str]:
        return (self.depends_on and self.depends_on.nodes) or []

    @property
    def is_ephemeral(self) -> bool:
        return self.config.materialized == "ephemeral"

    def beside(self, table: str) -> str:
        """The full name of a table in this node's schema."""
        return ".".join(filter(None, (self.database, self.schema, table)))

    @property
    def table(self) -> str:
        return self.beside(self.identifier or self.alias or self.name)


class Manifest(Artifact):
    nodes: dict[Text, Node]
    sources: dict[Text, Node] | None = None
    exposures: dict[Text, Node] | None = None
    metrics: dict[Text, Node] | None = None
    semantic_models: dict[Text, Node] | None = None
    unit_tests: dict[Text, Node] | None = None
    groups: dict[Text, Node] | None = None

    def enabled_nodes(self) -> dict[str, Node]:
        sections = (self.sources, self.exposures, self.metrics, self.semantic_models)
        return {
            node_id: node
            for section in (self.nodes, *sections, self.unit_tests)
            for node_id, node in (section or {}).items()
            if node.config.enabled is not False
        }

    @property
    def project(self) -> str:
        """Before dbt 1.6, a manifest gives only the MD5 of its project's name."""
        by_id = {
            hashlib.md5(package.encode(), usedforsecurity=False).hexdigest(): package
            for package in {node.package_name for node in self.nodes.values()}
        }
        project_id = self.metadata.project_id or "unnamed"
        return self.metadata.project_name or by_id.get(project_id, project_id)


class Timing(Shape):
    started_at: str | None = None
    completed_at: str | None = None


class AdapterResponse(Shape):
    code: Any = None
    rows_affected: int | None = None


class Result(Shape):
    unique_id: str
    status: str
    timing: list[Timing] | None = None
    message: str | int | None = None
    failures: int | None = None
    adapter_response: AdapterResponse | None = None
    relation_name: str | None = None
    compiled_code: str | None = None


class Arguments(Shape):
    which: Text | None = None
    empty: bool | None = None


class RunResults(Artifact):
    results: list[Result]
    args: Arguments = field(default_factory=Arguments)


class CatalogColumn(Shape):
    name: str
    index: int = 0
    type: str | None = None
    comment: str | None = None


class Statistic(Shape):
    value: Any = None


class Relation(Shape):
    name: str
    schema: str
    database: str | None = None


class CatalogTable(Shape):
    metadata: Relation
    columns: dict[str, CatalogColumn]
    stats: dict[str, Statistic] | None = None


class Catalog(Artifact):
    nodes: dict[str, CatalogTable]
    sources: dict[str, CatalogTable] | None = None

    @property
    def tables(self) -> dict[str, CatalogTable]:
        return self.nodes | (self.sources or {})


class Measurement(Shape):
    unique_id: str
    max_loaded_at: str | None = None


class SourceResults(Artifact):
    results: list[Measurement]


class Import(Shape):
    """An entry of the event log: all that is read of one set of artifacts."""

    namespace: str
    job_namespace: str
    revision: str
    manifest: Manifest
    run_results: RunResults | None = None
    catalog: Catalog | None = None
    sources: SourceResults | None = None
    target: str = ""
    parent_run: str = ""


A = TypeVar("A", bound=Artifact)


def read_artifact(kind: str, content: bytes, shape: type[A]) -> A:
    """Raises BadEvent, naming the file and the field."""
    try:
        metadata = msgspec.json.decode(content, type=Artifact).metadata
        if f"/{SCHEMA_NAMES[kind]}/" not in metadata.dbt_schema_version:
            raise BadEvent(
                f"{kind}.json: metadata.dbt_schema_version: "
                f"{metadata.dbt_schema_version} is another kind of artifact"
            )
        parse_time(metadata.generated_at)
        return msgspec.json.decode(content, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadEvent(f"{kind}.json: {describe(error).removeprefix('event: ')}") from None
    except ValueError:
        raise BadEvent(f"{kind}.json: metadata.generated_at: expected an ISO 8601 time") from None
