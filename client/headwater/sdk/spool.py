"""The folder where events wait until a server has stored them.

An event is one file, which appears whole by a rename and goes only once it was acknowledged.
Nothing is locked: two processes may send one event, and the server keeps it once.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from headwater.home import Home
from headwater.limits import MEGABYTE
from headwater.sdk.guard import warn

MAX_EVENTS = 20_000
MAX_BYTES = 100 * MEGABYTE
BATCH_EVENTS = 500
BATCH_BYTES = 3 * MEGABYTE
DRAFT_ABANDONED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Spool:
    home: Home
    server: str

    @property
    def folder(self) -> Path:
        return self.home.path / "unsent" / self.server

    @property
    def of_dbt(self) -> "Spool":
        """Each file there is a body for `POST /api/v1/dbt`."""
        return Spool(self.home, f"{self.server}-dbt")

    def add(self, event: bytes) -> None:
        if not self.folder.is_dir():
            for folder in (self.home.path, self.folder.parent, self.folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The name sorts by age and holds the size, so that one listing is enough to trim.
        draft = self.folder / f"{time.time_ns():020}-{os.urandom(6).hex()}-{len(event)}.draft"
        try:
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
            ) as file:
                file.write(event)
            draft.rename(draft.with_suffix(".json"))
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def waiting(self) -> list[Path]:
        """Newest first: a short job's own events then go ahead of a backlog."""
        return sorted(self.folder.glob("*-*-*[0-9].json"), key=lambda p: p.name, reverse=True)

    def trim(self) -> None:
        size_bytes = 0
        for number, path in enumerate(self.waiting(), 1):
            size_bytes += int(path.stem.rpartition("-")[2])
            if number > MAX_EVENTS or size_bytes > MAX_BYTES:
                path.unlink(missing_ok=True)
                warn(f"{self.folder} is full, so its oldest events are being dropped.")
        for draft in self.folder.glob("*.draft"):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > DRAFT_ABANDONED_AFTER_SECONDS:
                    draft.unlink()

    def batches(self) -> Iterator[dict[Path, bytes]]:
        batch: dict[Path, bytes] = {}
        size_bytes = 0
        for path in self.waiting():
            if event := _read(path):
                batch[path] = event
                size_bytes += len(event)
            if len(batch) >= BATCH_EVENTS or size_bytes >= BATCH_BYTES:
                yield batch
                batch, size_bytes = {}, 0
        if batch:
            yield batch


def set_aside(path: Path, reason: str) -> None:
    """Keep the last event that can never be sent, for a person to look at."""
    kept = path.with_name("refused.json")
    with suppress(FileNotFoundError):
        path.replace(kept)
        warn(f"An event was refused ({reason}). It is in {kept}.")


def _read(path: Path) -> bytes | None:
    try:
        event = path.read_bytes()
        json.loads(event)
    except FileNotFoundError:  # Another process has sent it.
        return None
    except ValueError:  # A power cut can leave half a file, which would spoil its whole batch.
        set_aside(path, "its file is damaged")
        return None
    return event
