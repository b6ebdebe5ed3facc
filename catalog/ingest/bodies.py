"""Reads a request's body, plain, gzipped or chunked, in bounded memory."""

import gzip
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.http import HttpRequest

from catalog.parsing.errors import BadEvent, TooLarge
from headwater.limits import MEGABYTE

SMALL_BYTES = 4 * MEGABYTE
CHUNK_BYTES = 64 * 1024

# A process handles one large body at a time, so memory does not grow with the number of senders.
_large_body = threading.Lock()


class Busy(Exception):
    pass


@contextmanager
def body_of(request: HttpRequest, limit_bytes: int) -> Iterator[bytes]:
    too_large = TooLarge(f"body: over the limit of {limit_bytes // MEGABYTE} MB")
    if int(request.META.get("CONTENT_LENGTH") or 0) > limit_bytes:
        raise too_large
    stream = _decompressed(request)
    body = bytearray()
    if _read_into(body, stream, SMALL_BYTES):
        yield bytes(body)
        return
    if not _large_body.acquire(timeout=3):
        raise Busy
    try:
        if not _read_into(body, stream, limit_bytes):
            raise too_large
        whole = bytes(body)
        body.clear()
        yield whole
    finally:
        _large_body.release()


def _decompressed(request: HttpRequest) -> Any:
    # Django reads nothing without a Content-Length, which a chunked body does not have.
    is_chunked = not request.META.get("CONTENT_LENGTH") and request.META.get(
        "wsgi.input_terminated"
    )
    stream: Any = request.META["wsgi.input"] if is_chunked else request
    encoding = request.META.get("HTTP_CONTENT_ENCODING", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise BadEvent("Content-Encoding: only gzip is understood")
    return stream if encoding == "identity" else gzip.GzipFile(fileobj=stream, mode="rb")


def _read_into(body: bytearray, stream: Any, limit_bytes: int) -> bool:
    """Whether the stream ended within the limit."""
    try:
        while len(body) <= limit_bytes:
            if not (chunk := stream.read(CHUNK_BYTES)):
                return True
            body += chunk
    except (OSError, EOFError, zlib.error) as error:
        raise BadEvent(f"body: could not be read ({error})") from None
    return False
