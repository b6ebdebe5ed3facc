from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Observation:
    at: datetime
    severity: str | None = None  # None when all was well.
    run_id: str | None = None
    summary: str = ""
    detail: str = ""
    kind: str = ""  # Needed where one monitor raises several kinds.
    is_learned: bool = False
    observed: float | None = None
    expected: float | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of time in which one thing was wrong."""

    began_at: datetime  # When the trouble began, which for lateness is the last load.
    started_at: datetime
    ended_at: datetime | None
    latest: Observation


def streaks(observations: Iterable[Observation]) -> Iterator[Span]:
    """Each run of bad observations, up to the good one that ends it. At one instant, bad wins."""
    started_at: datetime | None = None
    latest: Observation | None = None
    for observation in sorted(observations, key=lambda o: (o.at, o.severity is not None)):
        if observation.severity:
            started_at, latest = started_at or observation.at, observation
        elif started_at and latest:
            yield Span(started_at, started_at, observation.at, latest)
            started_at = None
    if started_at and latest:
        yield Span(started_at, started_at, None, latest)
