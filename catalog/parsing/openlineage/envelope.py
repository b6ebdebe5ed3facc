"""The part of an OpenLineage event that must be right for it to be accepted."""

import re
from datetime import datetime
from typing import Annotated
from uuid import UUID

import msgspec
from msgspec import Meta, Raw, Struct

from catalog.parsing.errors import BadEvent
from catalog.parsing.times import parse_time

MAX_NAME_LENGTH = 10_000
EVENT_TYPES = ("START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER")

Text = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]
Facets = dict[str, Raw] | None


class Dataset(Struct, rename="camel"):
    namespace: Text
    name: Text
    facets: Facets = None
    input_facets: Facets = None
    output_facets: Facets = None


class Job(Struct):
    namespace: Text
    name: Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
    facets: Facets = None


class Run(Struct, rename="camel"):
    run_id: UUID
    facets: Facets = None


class Envelope(Struct, rename="camel"):
    event_time: str
    event_type: str | None = None
    producer: Text | None = None
    run: Run | None = None
    job: Job | None = None
    dataset: Dataset | None = None
    inputs: list[Dataset] | None = None
    outputs: list[Dataset] | None = None

    @property
    def time(self) -> datetime:
        try:
            return parse_time(self.event_time)
        except ValueError:
            raise BadEvent(
                "eventTime: expected an ISO 8601 time, such as 2026-01-20T10:00:00Z"
            ) from None

    @property
    def type(self) -> str:
        return (self.event_type or "OTHER").upper()


_DECODER = msgspec.json.Decoder(Envelope)


def read_envelope(body: bytes) -> Envelope:
    try:
        envelope = _DECODER.decode(body)
    except msgspec.ValidationError as error:
        raise BadEvent(describe(error)) from None
    if envelope.type not in EVENT_TYPES:
        raise BadEvent(f"eventType: expected one of {', '.join(EVENT_TYPES)}")
    if envelope.job is None and (envelope.run or envelope.dataset is None):
        raise BadEvent("job: is required, unless this is a dataset event with `dataset`")
    return envelope


def describe(error: msgspec.ValidationError) -> str:
    """Reword "Expected `str`, got `int` - at `$.job.name`" to begin with the field."""
    cause, _, path = str(error).partition(" - at `$")
    path = path.strip(".`")
    if missing := re.fullmatch(r"Object missing required field `(.*)`", cause):
        return f"{path}.{missing[1]}: is required".lstrip(".")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause):
        return f"{unknown[1][:100]}: is not a known field"
    return f"{path or 'event'}: {cause[0].lower()}{cause[1:]}"
