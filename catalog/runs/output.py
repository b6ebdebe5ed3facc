"""What a run printed, timed and was given, as its facets tell."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from catalog.parsing.openlineage.facets import Scalar, Shape
from catalog.parsing.openlineage.reading import as_text
from catalog.runs.events import RUN, Events, events_of


class Process(Shape):
    command: str = ""
    exit_code: int | None = None
    signal: str = ""
    last_lines: dict[str, str] = {}


class Stage(Shape):
    name: str
    seconds: float

    @property
    def duration(self) -> timedelta:
        return timedelta(seconds=min(max(self.seconds, 0), 1e9))


class Metric(Shape):
    name: str
    value: float
    unit: str = ""


class Measures(Shape):
    stages: list[Stage] = []
    metrics: list[Metric] = []


class Context(Shape):
    config: dict[str, Any] = {}
    config_release: Scalar = None


class Links(Shape):
    trace_url: str = ""


class Engine(Shape):
    name: Scalar = None
    version: Scalar = None


class _Setting(Shape):
    key: Scalar = None
    name: Scalar = None
    value: Any = None


class _DagRun(Shape):
    conf: dict[str, Any] | None = None


class _Settings(Shape):
    """Each of these is the field of one facet."""

    parameters: list[_Setting] = []
    environment_variables: list[_Setting] = []
    properties: dict[str, Any] = {}
    dag_run: _DagRun | None = None


@dataclass(frozen=True)
class Output:
    log: str
    stages: list[Stage]


def output_of(run_id: UUID) -> Output:
    return output_in(events_of(run_id))


def output_in(events: Events) -> Output:
    lines = events.read(RUN, "headwater_process", Process).last_lines.values()
    stages = events.read(RUN, "headwater_measures", Measures).stages
    return Output("\n".join(filter(None, lines)), stages)


def config_in(events: Events) -> dict[str, str]:
    found = dict(events.read(RUN, "headwater_context", Context).config)
    for facet in ("executionParameters", "environmentVariables", "spark_properties", "airflow"):
        sent = events.read(RUN, facet, _Settings)
        listed = (*sent.parameters, *sent.environment_variables)
        found |= {as_text(each.key or each.name): each.value for each in listed}
        found |= sent.properties | ((sent.dag_run and sent.dag_run.conf) or {})
    return {name: as_text(found[name]) for name in sorted(found)}
