"""A real `headwater up`, for tests and benchmarks."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from metadata_app.operations.database import free_port
from tests.api import Api

HEADWATER = str(Path(sys.executable).with_name("headwater"))
SETTINGS = ("DJANGO_SETTINGS_MODULE", "DATABASE_URL", "HEADWATER_URL", "HEADWATER_TOKEN")


def eventually(condition, seconds=60, pause=0.05):
    """Poll until the condition gives something true, and return that."""
    give_up_at = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError):
            if result := condition():
                return result
        assert time.monotonic() < give_up_at, "The condition never held."
        time.sleep(pause)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Server(Api):
    def __init__(self, folder, *options, command=HEADWATER, environment=(), **popen):
        self.folder, self.options, self.command = Path(folder), options, command
        self.home = self.folder / "home"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            name: value for name, value in os.environ.items() if name not in SETTINGS
        }
        self.environment |= {"HEADWATER_HOME": str(self.home), **dict(environment)}
        self.popen = {"cwd": self.folder, **popen}
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        return (self.folder / "up.log").read_text()

    def start(self):
        with (self.folder / "up.log").open("w") as log:
            command = [self.command, "up", "--port", str(self.port), *self.options]
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=log, stderr=log, **self.popen
            )
        eventually(lambda: "is ready" in self.output or self.process.poll() is not None, 180)
        assert self.process.poll() is None, self.output
        self.data = Path(re.search(r"Its data is in (.*)", self.output)[1])
        self.token = json.loads((self.data / "server.json").read_text())["token"]
        self.http.headers["Authorization"] = f"Bearer {self.token}"
        return self

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(60)

    def run(self, *arguments, environment=(), seconds=180):
        """Run a `headwater` command on this server's folder."""
        return subprocess.run(
            [self.command, *map(str, arguments)],
            env=self.environment | dict(environment),
            capture_output=True,
            text=True,
            timeout=seconds,
            **self.popen,
        )

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def part(self, word):
        """The supervisor's child with this word, program or module in its command."""
        ending = rf"(^|[./]){re.escape(word)}$"
        for child in psutil.Process(self.process.pid).children():
            if is_alive(child) and any(re.search(ending, each) for each in child.cmdline()):
                return child
        return None

    @property
    def database(self):
        return self.database_of(self.data)

    @staticmethod
    def database_of(folder):
        saved = json.loads((folder / "postgres.json").read_text())
        return {"host": "127.0.0.1", "user": "headwater", "dbname": "postgres", **saved}

    def request(self, method, path, body=None, **query):
        headers = {"Content-Type": "application/json"}
        return self.http.request(method, path, content=body, params=query or None, headers=headers)

    def settle(self):
        def is_settled():
            response = self.request("GET", "/api/v1/ingestion")
            return response.status_code == 200 and response.json()["pending"] == 0

        eventually(is_settled, 600)
