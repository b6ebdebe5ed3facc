"""The data folder: where it is, and the small private files in it."""

import fcntl
import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from headwater.errors import CannotDo

SERVER_FILE = "server.json"
SERVER_LOCK = "server.lock"
DEMO_FILE = "demo.json"


def is_root() -> bool:
    return os.geteuid() == 0


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def configured(cls) -> "Home":
        default = "/var/lib/headwater" if is_root() else platformdirs.user_data_dir("headwater")
        return cls(Path(os.environ.get("HEADWATER_HOME") or default).expanduser().resolve())

    @classmethod
    def active(cls) -> "Home":
        """The configured folder or, while only its demo is running, the demo's."""
        home = cls.configured()
        if home.is_serving() or not home.demo.is_serving():
            return home
        if sys.stderr.isatty():
            print("Using the demo, as it is the only Headwater running.", file=sys.stderr)
        return home.demo

    @property
    def demo(self) -> "Home":
        return Home(self.path / "demo")

    @property
    def is_demo(self) -> bool:
        return (self.path / DEMO_FILE).exists()

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise CannotDo(
                f"Cannot write to the data folder {self.path} ({error.strerror}); "
                "set HEADWATER_HOME to a folder of yours."
            ) from error

    def is_serving(self) -> bool:
        """Whether `headwater up` holds this folder. The lock cannot outlive the process."""
        try:
            with (self.path / SERVER_LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            return False
        return False

    def read(self, name: str) -> dict[str, Any]:
        path = self.path / name
        try:
            return dict(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise CannotDo(f"Cannot read {path}: {error}.") from error

    def write(self, name: str, values: dict[str, Any]) -> None:
        self._draft(values).replace(self.path / name)

    def read_or_create(self, name: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if not (self.path / name).exists():
            draft = self._draft(make())
            try:
                # Linking fails if the file has appeared, so racing processes agree on one value.
                (self.path / name).hardlink_to(draft)
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return self.read(name)

    def _draft(self, values: dict[str, Any]) -> Path:
        self.create()
        with tempfile.NamedTemporaryFile("w", dir=self.path, delete=False) as draft:  # mode 0600
            json.dump(values, draft)
            draft.flush()
            os.fsync(draft.fileno())
        return Path(draft.name)
