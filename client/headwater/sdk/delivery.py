"""Gets events to the server. The job's thread only writes a file; another thread sends it."""

import atexit
import hashlib
import json
import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from headwater.errors import Refused
from headwater.home import Home
from headwater.limits import MAX_EVENT_BYTES, MEGABYTE
from headwater.redaction import hints_in, redact
from headwater.sdk.facets import Json
from headwater.sdk.guard import guarded, warn
from headwater.sdk.spool import Spool, set_aside
from headwater.sdk.surroundings import setting

if TYPE_CHECKING:
    from headwater.connection import Connection

EXIT_WAIT_SECONDS = 2.0
RETRY_SECONDS = 15.0
PAUSE_SECONDS = 0.2
MAX_EVENTS_IN_MEMORY = 1_000

# While it holds a function, the last one gets each event instead; see `headwater.testing`.
diversions: list[Callable[[bytes], None]] = []
# A fork waits for this, or its child could inherit a module that is half imported.
_connecting = threading.Lock()


def without_secrets(body: bytes) -> bytes:
    hints = hints_in(body)
    return json.dumps(redact(json.loads(body), hints)).encode() if hints else body


def emit(event: Json) -> None:
    body = without_secrets(json.dumps(event).encode())
    if len(body) > MAX_EVENT_BYTES:
        raise ValueError(f"its event is over {MAX_EVENT_BYTES // MEGABYTE} MB")
    (diversions[-1] if diversions else sender().add)(body)


def flush(timeout_seconds: float = EXIT_WAIT_SECONDS) -> bool:
    """Wait for one attempt to send what is waiting, and say whether all of it was sent."""
    with guarded("What was waiting"):
        return bool(diversions) or sender().flush(timeout_seconds)
    return False


class Sender:
    def __init__(self, url: str, token: str) -> None:
        # One folder for each server, so that no other is given its events.
        self.spool = (
            Spool(Home.configured(), hashlib.sha256(url.encode()).hexdigest()[:16])
            if url
            else Spool(Home.active(), "local")
        )
        self._url, self._token, self._process_id = url, token, os.getpid()
        self._in_memory: deque[bytes] = deque(maxlen=MAX_EVENTS_IN_MEMORY)
        self._connection: Connection | None = None
        self._thread: threading.Thread | None = None
        self._changed = threading.Condition()
        # Calls of `add` and `flush` are numbered, to tell which of them an attempt has covered.
        self._asked = self._hurried = self._attempted = self._delivered = 0

    def add(self, event: bytes) -> None:
        try:
            self.spool.add(event)
        except OSError as error:
            self._in_memory.append(event)
            warn(f"Cannot write to {self.spool.folder} ({error.strerror}); events wait in memory.")
        self._ask()

    def flush(self, timeout_seconds: float) -> bool:
        with self._changed:
            self._hurried = asked = self._ask()
            if not self._changed.wait_for(lambda: self._attempted >= asked, timeout_seconds):
                warn(f"The server is slow to answer. Events wait in {self.spool.folder}.")
            return self._delivered >= asked

    def flush_at_exit(self) -> None:
        if os.getpid() == self._process_id and max(self._delivered, self._hurried) < self._asked:
            self.flush(EXIT_WAIT_SECONDS)

    def send_waiting(self) -> int:
        """Returns how many events the server stored. Raises CannotDo if it takes no more."""
        self.spool.trim()
        # First, so that the failure of a model is known to be what its command's is about.
        stored = self._send_dbt_artifacts()
        while self._in_memory:
            events = [self._in_memory.popleft() for _ in range(len(self._in_memory))]
            try:
                refused = self._connect().send_events(events)
            except Exception:
                self._in_memory.extendleft(reversed(events))
                raise
            stored += len(events) - len(refused)
            for reason in refused.values():
                warn(f"An event was refused ({reason}).")
        for batch in self.spool.batches():
            refused = self._connect().send_events(list(batch.values()))
            stored += len(batch) - len(refused)
            for index, path in enumerate(batch):
                if index in refused:
                    set_aside(path, refused[index])
                path.unlink(missing_ok=True)
        return stored

    def _send_dbt_artifacts(self) -> int:
        self.spool.of_dbt.trim()
        stored = 0
        for batch in self.spool.of_dbt.batches():
            for path, body in batch.items():
                try:
                    self._connect().send_dbt_artifacts(body)
                    stored += 1
                except Refused as refusal:
                    set_aside(path, refusal.message)
                path.unlink(missing_ok=True)
        return stored

    def _connect(self) -> "Connection":
        if self._connection is None:
            with _connecting:
                # Importing httpx takes longer than many jobs, so the job's thread does not do it.
                from headwater.connection import Connection

                self._connection = Connection.from_settings(self._url, self._token, self.spool.home)
        return self._connection

    def _ask(self) -> int:
        with self._changed:
            self._asked += 1
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="headwater", daemon=True)
                self._thread.start()
                atexit.register(self.flush_at_exit)
            self._changed.notify_all()
            return self._asked

    def _work(self) -> None:
        pause = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._hurried > self._attempted, pause)
                self._changed.wait_for(lambda: self._asked > self._delivered)
                asked = self._asked
            try:
                self.send_waiting()
                self._delivered, pause = asked, PAUSE_SECONDS
            except Exception as error:
                # A local server may come back on another port.
                self._connection, pause = None, RETRY_SECONDS
                warn(f"Events wait in {self.spool.folder}, to be sent later. {error}")
            with self._changed:
                self._attempted = asked
                self._changed.notify_all()


def sender() -> Sender:
    url, token = setting("HEADWATER_URL").rstrip("/"), setting("HEADWATER_TOKEN")
    return _sender_for(url, token, setting("HEADWATER_HOME"), os.getpid())


@cache
def _sender_for(url: str, token: str, _home: str, _process_id: int) -> Sender:
    """A new one for new settings, and for a forked child, which inherits no thread."""
    return Sender(url, token)


os.register_at_fork(
    before=_connecting.acquire,
    after_in_parent=_connecting.release,
    after_in_child=_connecting.release,
)
