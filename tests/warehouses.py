"""Real warehouses for tests and benchmarks, each with an owner's way to change it."""

import getpass
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from django.utils import timezone

from metadata_app.operations import database
from tests.needs import missing
from tests.servers import eventually


class Engine:
    """`prefix` + a table's name is its dataset's name."""

    def attach(self, api, more=""):
        self.api = api
        return api.apply(f"source: warehouse\nurl: {self.url}\n{more}")

    def scan(self):
        """As `headwater scan` asks for it, with the worker's step done here."""
        from catalog.models import Scan
        from catalog.warehouses.scanning import run_scans

        asked = self.api.request("POST", "/api/v1/scans", '{"source": "warehouse"}').json()
        run_scans(Scan.objects.get(id=asked["id"]).source_id)
        return self._settled(asked["id"])

    def sweep(self):
        """As the scheduler would. Returns the scan, if one was due."""
        from catalog.models import Scan
        from catalog.warehouses.scanning import run_scans
        from catalog.warehouses.scheduling import start_due_scans

        start_due_scans(timezone.now())
        if scan := Scan.objects.filter(ended_at=None).first():
            run_scans(scan.source_id)
            return self._settled(scan.id)
        return None

    def _settled(self, scan_id):
        self.api.settle()
        assert self.api.get("ingestion")["failed"] == 0
        scan = self.api.get(f"scans/{scan_id}")
        assert not scan["error"].startswith("Headwater failed")
        return scan

    def dataset(self, table):
        return self.api.dataset(self.prefix + table, self.namespace)

    def get(self, table, what):
        return self.api.get(f"datasets/{self.dataset(table)['id']}/{what}")

    def checks(self, table):
        return {c["title"]: (c["result"], c["failure_count"]) for c in self.get(table, "checks")}

    def insert(self, table, rows):
        def written(value):
            return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

        values = ", ".join(f"({', '.join(map(written, row))})" for row in rows)
        self.run(f"INSERT INTO {table} VALUES {values}")


class Postgres(Engine):
    """A new database in a running cluster. Its source's account is the owner, who can write."""

    def __init__(self, parameters):
        self.name = f"shop_{secrets.token_hex(4)}"
        with database.connect(parameters) as cluster:
            cluster.execute(f"CREATE DATABASE {self.name}")
        self.parameters = parameters | {"dbname": self.name}
        self.password, place = parameters["password"], f"127.0.0.1:{parameters['port']}"
        self.url = f"postgresql://headwater:{self.password}@{place}/{self.name}"
        self.namespace = f"postgres://localhost:{parameters['port']}"
        self.prefix = f"{self.name}.public."

    def run(self, *statements):
        with database.connect(self.parameters) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else None
            connection.execute("SELECT pg_stat_force_next_flush()")
            connection.execute("SELECT")
            return rows


class DuckDB(Engine):
    def __init__(self, folder):
        self.path = folder / "shop.duckdb"
        self.url = self.namespace = f"duckdb://{self.path}"
        self.prefix = "shop.main."
        self.run("SELECT 1")

    def run(self, *statements):
        import duckdb

        with duckdb.connect(self.path, config={"autoinstall_known_extensions": False}) as owner:
            return [owner.execute(statement).fetchall() for statement in statements][-1]


class MariaDB(Engine):
    def __init__(self, port):
        self.port, self.name = port, f"shop_{secrets.token_hex(4)}"
        self._run(None, f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4")
        self.url = f"mysql://root@127.0.0.1:{port}/{self.name}"
        self.namespace, self.prefix = f"mysql://localhost:{port}", f"{self.name}."

    def run(self, *statements):
        return self._run(
            self.name, "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", *statements
        )

    def _run(self, name, *statements):
        import pymysql

        place = {"host": "127.0.0.1", "port": self.port, "database": name}
        with pymysql.connect(**place, user="root", autocommit=True) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())


@contextmanager
def listening(command, port, log):
    with Path(log).open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        eventually(
            lambda: database.why_cannot_listen("127.0.0.1", port) or process.poll() is not None
        )
        time.sleep(0.2)
        assert process.poll() is None, Path(log).read_text()
        yield port
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def mariadb_running(folder):
    """Yields its port."""
    server = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not server:
        missing("MariaDB's server is not installed")
    port = database.free_port()
    options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
    install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal"]
    subprocess.run([*install, "--skip-test-db"], check=True, capture_output=True)
    options += [f"--user={getpass.getuser()}", "--bind-address=127.0.0.1", f"--port={port}"]
    options += [f"--socket={folder}/socket", "--performance-schema=ON"]
    with listening([server, *options], port, folder / "log"):
        yield port
