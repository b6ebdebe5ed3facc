"""Finds the events in a file: one, an array, JSON Lines, a Marquez page or check results."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, cast

import msgspec

from headwater import great_expectations, json_text

SUFFIXES = tuple(kind + end for kind in (".json", ".jsonl", ".ndjson") for end in ("", ".gz"))


@dataclass(frozen=True, slots=True)
class Found:
    place: str
    event: bytes


@dataclass(frozen=True, slots=True)
class Problem:
    place: str
    reason: str


class _Document(msgspec.Struct):
    events: list[msgspec.Raw] | None = None
    eventTime: Any = None
    # Great Expectations writes one of these two.
    results: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)
    run_results: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)


_ANY_VALUE = msgspec.json.Decoder(msgspec.Raw)
_DOCUMENT: msgspec.json.Decoder[list[msgspec.Raw] | _Document] = msgspec.json.Decoder(
    list[msgspec.Raw] | _Document
)


def read_events(
    path: Path, on_read: Callable[[int], None], namespace: str = ""
) -> Iterator[Found | Problem]:
    """Yield each event, or why it cannot be read. `on_read` is told the bytes read from disk."""
    try:
        with path.open("rb") as file:
            is_gzip = path.suffix.lower() == ".gz"
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file
            position, saved_at = 0, datetime.fromtimestamp(path.stat().st_mtime, UTC)
            for place, document in _documents(path, stream):
                yield from _events(place, document, namespace, saved_at)
                if file.seekable():
                    on_read(file.tell() - position)
                    position = file.tell()
    except (OSError, EOFError, zlib.error) as error:
        yield Problem(str(path), getattr(error, "strerror", None) or str(error))


def _documents(path: Path, stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
    number, first = next(lines, (1, b""))
    if {".jsonl", ".ndjson"}.isdisjoint(path.suffixes) and not _is_whole_value(first):
        yield str(path), b"\n" * (number - 1) + first + stream.read()
        return
    yield f"{path}, line {number}", first
    for number, line in lines:
        yield f"{path}, line {number}", line


def _is_whole_value(line: bytes) -> bool:
    try:
        json_text.decode(line, _ANY_VALUE)
    except (ValueError, RecursionError):
        return False
    return True


def _events(
    place: str, document: bytes, namespace: str, saved_at: datetime
) -> Iterator[Found | Problem]:
    if not document.strip():
        yield Problem(place, "the file is empty")
        return
    try:
        whole = bytes(json_text.decode(document, _ANY_VALUE))
        parsed = _DOCUMENT.decode(whole)
    except RecursionError:
        yield Problem(place, "it is nested too deeply")
    except msgspec.ValidationError:
        yield Problem(place, "expected an event, an array of events or a page of Marquez events")
    except ValueError as error:
        yield Problem(place, f"not JSON in UTF-8: {error}")
    else:
        if (
            isinstance(parsed, _Document)
            and not parsed.eventTime
            and (parsed.results or parsed.run_results)
        ):
            yield from _validations(place, whole, namespace, saved_at)
            return
        events = parsed if isinstance(parsed, list) else None if parsed.eventTime else parsed.events
        if events is None:
            yield Found(place, whole)
        for number, event in enumerate(events or (), 1):
            yield Found(f"{place}, event {number}", bytes(event))


def _validations(
    place: str, document: bytes, namespace: str, saved_at: datetime
) -> Iterator[Found | Problem]:
    try:
        for event in great_expectations.events_from(document, namespace, saved_at):
            yield Found(place, msgspec.json.encode(event))
    except ValueError as error:
        yield Problem(place, f"not a validation result of Great Expectations: {error}")
