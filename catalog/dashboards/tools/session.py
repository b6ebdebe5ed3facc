"""What reading either tool needs: its API, and where its databases are in the catalog."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import PurePath
from typing import Any, NamedTuple

import httpx
import msgspec

from catalog.parsing.names import PATH_SCHEMES, dataset_name, platform_of
from catalog.parsing.queries import Query, dialect_of
from catalog.parsing.times import parse_time
from headwater.limits import MEGABYTE
from outbox.addresses import is_link_local

TIMEOUT_SECONDS = 30
SECONDS_A_SYNC = 1_500
MAX_ANSWER_BYTES = 32 * MEGABYTE
TRIES = 3
Json = Any
# What reading an answer of an unforeseen shape raises.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError)


class SyncFailed(Exception):
    """Nothing is stored. The message is for an admin, and holds no secret."""


class Unreadable(Exception):
    """One dashboard or chart cannot be read. The others still are."""


class NotSignedIn(SyncFailed):
    pass


class Session:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.http = httpx.Client(base_url=self.url, timeout=TIMEOUT_SECONDS)
        self.give_up_at = time.monotonic() + SECONDS_A_SYNC
        self.notes: list[str] = []
        self.is_complete = True
        self._read: dict[str, Json] = {}

    def get(self, path: str) -> Json:
        """Each path is asked for once."""
        if path not in self._read:
            self._read[path] = self.call("GET", path)
        return self._read[path]

    def call(self, method: str, path: str, body: object = None) -> Json:
        for tries_left in reversed(range(TRIES)):
            status, wait, content = self._send(method, path, body)
            if not tries_left or status not in (429, 502, 503, 504):
                break
            time.sleep(min(int(wait), 30) if wait.isdecimal() else 1)
        place = path.partition("?")[0]
        if status == httpx.codes.UNAUTHORIZED:
            raise NotSignedIn("It did not accept the credentials.")
        if status in (httpx.codes.FORBIDDEN, httpx.codes.NOT_FOUND):
            raise Unreadable(f"{place} answered {status}.")
        if httpx.codes.is_redirect(status):
            raise SyncFailed(f"{place} redirects, which is not followed. Give the final address.")
        if not httpx.codes.is_success(status):
            raise SyncFailed(f"{place} answered {status}.")
        try:
            return msgspec.json.decode(content)
        except msgspec.DecodeError:
            raise SyncFailed(f"{place} did not answer in JSON. Is the address right?") from None

    def _send(self, method: str, path: str, body: object) -> tuple[int, str, bytearray]:
        content = bytearray()
        try:
            if is_link_local(self.http.base_url.host):
                raise SyncFailed("The address is link-local.")
            with self.http.stream(method, path, json=body) as answer:
                for part in answer.iter_bytes():
                    content += part
                    if len(content) > MAX_ANSWER_BYTES:
                        raise SyncFailed(f"An answer was over {MAX_ANSWER_BYTES // MEGABYTE} MB.")
                    if time.monotonic() > self.give_up_at:
                        raise SyncFailed(f"It was stopped after {SECONDS_A_SYNC // 60} minutes.")
        except (OSError, httpx.HTTPError) as error:
            raise SyncFailed(f"No answer ({type(error).__name__}).") from None
        return answer.status_code, answer.headers.get("Retry-After", ""), content


class Place(NamedTuple):
    namespace: str
    database: str = ""
    schema: str = ""

    @property
    def dialect(self) -> str:
        return dialect_of(self.namespace)

    def query(self, sql: str, title: str, key: str, **more: Any) -> Query:
        return Query(sql, self.dialect, title=title, key=key, **self._asdict(), **more)


def place_in(text: str) -> Place:
    """`postgres://host:5432/shop` or `bigquery/project`: a namespace, then a database."""
    if platform_of(text) in PATH_SCHEMES:
        return Place(text, PurePath(text).stem, "main")
    namespace, _, database = re.sub("://", "\0", text, count=1).partition("/")
    namespace = dataset_name(namespace.replace("\0", "://"), "").namespace
    schemas = {"postgres": "public", "redshift": "public", "tsql": "dbo"}
    return Place(namespace, database.strip("/"), schemas.get(dialect_of(namespace), ""))


def mapped_place(name: str, mapped: Mapping[str, str], otherwise: str = "") -> Place:
    found = {key.casefold(): text for key, text in mapped.items()}.get(name.casefold(), otherwise)
    if not found:
        raise Unreadable(
            f"Where the database '{name}' is has not been said. Add it to `databases`."
        )
    return place_in(found)


def latest(*times: str | None) -> datetime | None:
    moments = []
    for text in filter(None, times):
        with suppress(ValueError):
            moments.append(parse_time(text))
    return max(moments, default=None)


def full_name(person: Json) -> str:
    names = [(person or {}).get(key) for key in ("first_name", "last_name")]
    return " ".join(filter(None, names)) or (person or {}).get("email") or ""
