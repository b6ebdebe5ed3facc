"""For a job's own tests: see what it would report, with no server and no files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from headwater.sdk import delivery, guard
from headwater.sdk.facets import Json

STATES = {"COMPLETE": "succeeded", "FAIL": "failed", "ABORT": "aborted"}


@dataclass(frozen=True)
class CapturedRun:
    """A run as its last event has it. `inputs` and `outputs` give each name's facets."""

    id: str
    job: str
    state: str
    facets: Json
    inputs: dict[str, Json]
    outputs: dict[str, Json]


@dataclass
class Captured:
    events: list[Json] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def runs(self) -> list[CapturedRun]:
        """In the order in which they started."""
        latest = {event["run"]["runId"]: event for event in self.events if "run" in event}
        return [
            CapturedRun(
                id=run_id,
                job=event["job"]["name"],
                state=STATES.get(event["eventType"], "running"),
                facets=event["job"]["facets"] | event["run"]["facets"],
                inputs={each["name"]: _facets_of(each) for each in event["inputs"]},
                outputs={each["name"]: _facets_of(each) for each in event["outputs"]},
            )
            for run_id, event in latest.items()
        ]


@contextmanager
def capture(*, strict: bool = True) -> Iterator[Captured]:
    """Collect this process's events. If strict, what the SDK would only log fails the test."""
    captured = Captured()
    delivery.diversions.append(lambda event: captured.events.append(json.loads(event)))
    guard.listeners.append(captured.problems.append)
    try:
        yield captured
    finally:
        delivery.diversions.pop()
        guard.listeners.pop()
    if strict and captured.problems:
        raise AssertionError("\n".join(captured.problems))


def _facets_of(dataset: Json) -> Json:
    places = ("facets", "inputFacets", "outputFacets")
    return {name: facet for place in places for name, facet in dataset.get(place, {}).items()}
