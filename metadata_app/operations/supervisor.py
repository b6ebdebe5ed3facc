"""`headwater up`: starts every part, starts again any that dies, and stops them all."""

import errno
import fcntl
import ipaddress
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import click
import httpx
import psycopg

from headwater.errors import CannotDo
from headwater.home import SERVER_FILE, SERVER_LOCK, Home
from metadata_app import environment
from metadata_app.operations import database
from metadata_app.operations.postgres import Cluster
from metadata_app.operations.processes import end_strays, spawn, stop

# Set on every child, so that the next start can recognise those that a killed supervisor left.
CHILD_MARK = "HEADWATER_SUPERVISED_HOME"
READY_WITHIN_SECONDS = 120
PYTHON = (sys.executable, "-P", "-m")  # -P: a user's catalog.py must not shadow our package.
WORKER, BEAT = ["metadata_app.operations.worker"], ["metadata_app.beat"]
PART_NAMES = {"web": "web server", "worker": "worker", "beat": "scheduler"}
A_WAITING_SCAN = "SELECT 1 FROM pgmq.q_scans WHERE vt <= now() LIMIT 1"


def web_command(host: str, port: int, application: str, is_demo: bool = False) -> list[str]:
    # The demo has one visitor, and each process takes 100 MB.
    workers = 1 if is_demo else min(max(os.cpu_count() or 1, 2), 4)
    return (
        f"granian --interface wsgi --host {host} --port {port} --http 1 --no-ws "
        f"--workers {workers} --blocking-threads 4 "
        # Past this many waiting requests, or this many milliseconds, the answer is 503.
        "--backpressure 128 --backpressure-timeout 3000 "
        f"--workers-kill-timeout 3 --log-level error {application}"
    ).split()


def prepare(*arguments: str) -> dict[str, str]:
    command = [*PYTHON, "metadata_app.operations.prepare", *arguments]
    process = spawn(command, signal.SIGTERM, stdout=subprocess.PIPE)
    answer = json.loads(process.communicate()[0] or '{"error": "see the lines above"}')
    if "error" in answer:
        raise CannotDo(f"Cannot migrate the database: {answer['error']}.")
    return dict(answer)


@dataclass
class Part:
    name: str
    module: list[str]
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0

    def start(self) -> None:
        home = os.environ["HEADWATER_HOME"]
        # Celery and Granian import from their working folder, whatever -P says.
        variables = os.environ | {CHILD_MARK: home}
        self.process = spawn([*PYTHON, *self.module], signal.SIGTERM, env=variables, cwd=home)
        self.started_at = time.monotonic()

    def has_died(self) -> bool:
        return self.process is not None and self.process.poll() is not None

    def ask_to_stop(self) -> None:
        if self.process:
            self.process.terminate()

    def stop(self) -> None:
        if self.process:
            # Signal 0 sends nothing: a second SIGTERM would cut a graceful stop short.
            stop(self.process, 0, patience=5)


class Supervisor:
    def __init__(self, home: Home, host: str, port: int) -> None:
        self.home, self.host, self.port = home, _address_of(host), port
        self.cluster = Cluster(home)
        web = web_command(self.host, port, "metadata_app.wsgi:application", home.is_demo)
        self.parts = [Part("web server", web), Part("worker", WORKER), Part("scheduler", BEAT)]
        self.scan_worker = Part("scan worker", ["metadata_app.operations.scan_worker"])
        self._queue: psycopg.Connection | None = None

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @contextmanager
    def running(self) -> Iterator[str | None]:
        """Start everything and wait until it answers. Yields a sign-in link, if one is due."""
        with ExitStack() as stack:
            stack.enter_context(self._only_supervisor())
            stack.callback(self._stop)
            self._set_environment()
            self._record(url=self.url, database_url=os.environ.get("DATABASE_URL", ""))
            end_strays(lambda p: p.environ().get(CHILD_MARK) == str(self.home.path), signal.SIGTERM)
            self._check_port()
            self._start_database()
            link = self._prepare()
            for part in self.parts:
                part.start()
            self._wait_until_ready()
            yield link

    @contextmanager
    def running_only(self, name: str) -> Iterator[None]:
        """One part, on the operator's database. Any number of each may run, on any machines."""
        needed = ("DATABASE_URL", *environment.KEY_FILES)
        if missing := [variable for variable in needed if not os.environ.get(variable)]:
            raise CannotDo(f"Parts that run apart need the same {' and '.join(missing)}; set it.")
        self.parts = [part for part in self.parts if part.name == PART_NAMES[name]]
        with ExitStack() as stack:
            stack.callback(self._stop)
            self._set_environment()
            if name == "web":
                self._check_port()
            self._start_database()
            prepare("apart")
            self.parts[0].start()
            yield

    def restart_the_dead(self) -> None:
        if self.cluster.process and self.cluster.process.poll() is not None:
            click.echo("PostgreSQL stopped; starting it again.", err=True)
            try:
                self.cluster.start(may_move=False)
            except CannotDo as error:
                error.show()
                time.sleep(2)
        for part in self.parts:
            if part.has_died() and time.monotonic() - part.started_at > 2:
                click.echo(f"The {part.name} stopped; starting it again.", err=True)
                part.stop()
                part.start()

    def start_scan_worker_if_wanted(self) -> None:
        """It holds drivers and parsers in memory, so it runs only while it has work."""
        worker = self.scan_worker
        is_down = worker.process is None or worker.has_died()
        if is_down and time.monotonic() - worker.started_at > 2 and self._scans_are_waiting():
            worker.start()

    def _scans_are_waiting(self) -> bool:
        if os.environ.get("CELERY_BROKER_URL"):
            return True
        try:
            if self._queue is None or self._queue.closed:
                self._queue = database.connect(database.connection_parameters(self.home))
            return self._queue.execute(A_WAITING_SCAN).fetchone() is not None
        except psycopg.Error:
            return False

    @contextmanager
    def _only_supervisor(self) -> Iterator[None]:
        self.home.create()
        with (self.home.path / SERVER_LOCK).open("w") as lock:
            for _ in range(10):  # `Home.is_serving` holds the lock for an instant.
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(0.02)
            else:
                url = self.home.read(SERVER_FILE).get("url", "another address")
                raise CannotDo(f"Headwater is already running on {self.home.path}, at {url}.")
            yield

    def _set_environment(self) -> None:
        os.environ["HEADWATER_HOME"] = str(self.home.path)
        os.environ["DJANGO_SETTINGS_MODULE"] = "metadata_app.settings"
        os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # Or each thread keeps its own peak.
        if self.home.is_demo:
            os.environ.pop("DATABASE_URL", None)
            os.environ.pop("CELERY_BROKER_URL", None)
        # Beyond loopback, clients use names that only the operator knows.
        is_loopback = ipaddress.ip_address(self.host).is_loopback
        os.environ.setdefault("HEADWATER_ALLOWED_HOSTS", self.host if is_loopback else "*")
        environment.check(self.home)

    def _record(self, **values: str) -> None:
        self.home.write(SERVER_FILE, self.home.read(SERVER_FILE) | values)

    def _check_port(self) -> None:
        # Granian would share a taken port with another Granian, silently.
        if error := database.why_cannot_listen(self.host, self.port):
            if error.errno == errno.EADDRINUSE:
                raise CannotDo(f"Port {self.port} is in use; choose another with --port.")
            reason = os.strerror(error.errno or errno.EINVAL)
            raise CannotDo(f"Cannot listen on {self.host}, port {self.port}: {reason}.")

    def _start_database(self) -> None:
        if database.external_url(self.home):
            database.check_external(database.connection_parameters(self.home))
        else:
            self.cluster.start()

    def _prepare(self) -> str | None:
        answer = prepare("link") if sys.stdout.isatty() else prepare()
        self._record(token=answer["token"])
        return answer["link"] or None

    def _wait_until_ready(self) -> None:
        started_at = datetime.now(UTC)
        give_up_at = time.monotonic() + READY_WITHIN_SECONDS
        with httpx.Client(trust_env=False, verify=False, headers={"Host": "localhost"}) as client:
            while time.monotonic() < give_up_at:
                if dead := [part.name for part in self.parts if part.has_died()]:
                    raise CannotDo(f"The {dead[0]} did not start; the lines above say why.")
                try:
                    answer = client.get(f"{self.url}/healthz")
                    seen_at = answer.is_success and answer.json()["worker_seen_at"]
                    if seen_at and datetime.fromisoformat(seen_at) > started_at:
                        return
                except httpx.TransportError:
                    pass
                time.sleep(0.1)
        raise CannotDo(f"Headwater was not ready after {READY_WITHIN_SECONDS} s.")

    def _stop(self) -> None:
        for each_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(each_signal, signal.SIG_IGN)
        parts = [*self.parts, self.scan_worker]
        for part in parts:
            part.ask_to_stop()
        for part in parts:
            part.stop()
        self.cluster.stop()


def _address_of(host: str) -> str:
    try:
        return str(ipaddress.ip_address("127.0.0.1" if host == "localhost" else host))
    except ValueError:
        raise CannotDo("--host takes an IP address, such as 127.0.0.1 or 0.0.0.0.") from None
