"""Makes a received body fit to store: within the limits, well formed and without secrets."""

import re
from itertools import accumulate
from typing import Any

import msgspec

from catalog.parsing.errors import BadEvent, TooLarge
from headwater import json_text
from headwater.limits import MAX_BATCH_EVENTS, MAX_EVENT_BYTES, MAX_NESTING, MAX_VALUES, MEGABYTE
from headwater.redaction import hints_in, redact

_ANY_JSON: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
_BATCH = msgspec.json.Decoder(list[msgspec.Raw])
_ESCAPED_NUL = re.compile(rb"(\\\\)|\\u0000")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{},"'))
_DEPTH_STEP = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"


def clean_event(body: bytes, limit_bytes: int = MAX_EVENT_BYTES) -> bytes:
    if len(body) > limit_bytes:
        raise TooLarge(f"event: over the limit of {limit_bytes // MEGABYTE} MB")
    check_limits(body, "event")
    event = _decode(body, _ANY_JSON)
    # Encoding again removes needless escapes, behind which a secret would go unseen.
    body = msgspec.json.encode(event)
    if hints := hints_in(body):
        body = msgspec.json.encode(redact(event, hints))
    if rb"\u0000" in body:  # PostgreSQL's text cannot hold it.
        body = _ESCAPED_NUL.sub(lambda found: found[1] or "\ufffd".encode(), body)
    return body


def check_limits(body: bytes, what: str) -> None:
    """Raises BadEvent for JSON that is nested too deep, or has too many values."""
    if body.count(b"[") + body.count(b"{") > MAX_NESTING or len(body) > MAX_VALUES:
        _check_shape(body, what, MAX_NESTING)


def split_batch(body: bytes) -> list[msgspec.Raw]:
    if body.count(b",") > MAX_VALUES:
        _check_shape(body, "batch", max_nesting=None)
    events = _decode(body, _BATCH)
    if len(events) > MAX_BATCH_EVENTS:
        raise TooLarge(f"batch: over the limit of {MAX_BATCH_EVENTS:,} events")
    return events


def _decode(body: bytes, decoder: msgspec.json.Decoder[json_text.T]) -> json_text.T:
    try:
        return json_text.decode(body, decoder)
    except RecursionError:
        raise BadEvent(f"body: {_TOO_DEEP}") from None
    except msgspec.ValidationError as error:
        expected = "expected an array of events" if decoder is _BATCH else error
        raise BadEvent(f"body: {expected}") from None
    except ValueError as error:
        raise BadEvent(f"body: not JSON in UTF-8 ({error})") from None


def _check_shape(body: bytes, what: str, max_nesting: int | None) -> None:
    """Measure the structure before building it: 32 MB of `[],` decodes to a gigabyte."""
    marks = body.replace(rb"\\", b"").replace(rb"\"", b"").translate(None, _NOT_STRUCTURE)
    # Most strings hold no mark, and dropping those first leaves little to split.
    marks = marks.replace(b'""', b"")
    too_many = TooLarge(f"{what}: over the limit of {MAX_VALUES:,} values")
    if marks.count(b'"') > MAX_VALUES:
        raise too_many
    structure = b"".join(marks.split(b'"')[::2])
    if structure.count(b",") > MAX_VALUES:
        raise too_many
    if max_nesting is not None:
        steps = memoryview(structure.translate(_DEPTH_STEP, b",")).cast("b")
        if max_nesting + 1 in accumulate(steps):
            raise BadEvent(f"{what}: {_TOO_DEEP}")
        if len(steps) > 2 * MAX_VALUES:
            raise too_many
