"""What a run printed and timed. Nothing is judged by it, so it is read from the run's events."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar
from uuid import UUID

import msgspec

from catalog.models import Event
from catalog.parsing.openlineage.facets import Shape

EVENTS_READ = 3
T = TypeVar("T")


class _Run(Shape):
    facets: dict[str, msgspec.Raw] | None = None


class _Event(Shape):
    run: _Run | None = None


class _Process(Shape):
    last_lines: dict[str, str] = {}


class Stage(Shape):
    name: str
    seconds: float

    @property
    def duration(self) -> timedelta:
        return timedelta(seconds=min(max(self.seconds, 0), 1e9))


class _Measures(Shape):
    stages: list[Stage] = []


@dataclass(frozen=True)
class Output:
    log: str
    stages: list[Stage]


def output_of(run_id: UUID) -> Output:
    latest = Event.objects.filter(run_id=run_id).order_by("-happened_at")[:EVENTS_READ]
    facets: dict[str, msgspec.Raw] = {}
    for body in latest.values_list("body", flat=True):
        run = _read(body, _Event).run
        facets = (run.facets or {} if run else {}) | facets
    process = _read(facets.get("headwater_process", b"{}"), _Process)
    measures = _read(facets.get("headwater_measures", b"{}"), _Measures)
    return Output("\n".join(filter(None, process.last_lines.values())), measures.stages)


def _read(sent: bytes | memoryview | msgspec.Raw, shape: type[T]) -> T:
    """One that is misshapen counts as empty."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(sent, type=shape)
    return shape()
