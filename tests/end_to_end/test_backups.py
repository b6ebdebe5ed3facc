"""Backing up, restoring and upgrading."""

import os
import stat
from datetime import UTC, datetime

import pytest
from psycopg import sql

from headwater.home import Home
from metadata_app.operations.database import connect
from metadata_app.operations.postgres import database_running
from tests.factories import dataset, failure, run_event, schema
from tests.faults import Producer, one_sentence
from tests.receivers import SECRET, Hook
from tests.servers import Server, eventually

pytestmark = pytest.mark.slow

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'public'"
RESTORE_ITSELF = {"accounts_auditentry", "accounts_unlinked"}
# To restore on another PostgreSQL, name an empty database of it here.
TARGET = os.environ.get("RESTORE_TO_DATABASE_URL")


@pytest.fixture(scope="module")
def hook():
    with Hook() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def used(tmp_path_factory, hook):
    """A stopped install, and beside it a backup that was taken while events arrived."""
    with Server(tmp_path_factory.mktemp("used")) as server:
        server.apply(f"{{channel: a, webhook: '{hook.url}', secret: '{SECRET}', default: true}}")
        orders = dataset("ordérs\t\\N", schema=schema("id"))
        server.send(run_event(inputs=["raw"], outputs=[orders]), failure("a", datetime.now(UTC)))
        eventually(lambda: hook.received)
        with Producer(server) as producer:
            server.before_backup = list(producer.acknowledged)
            done = server.run("backup", "live.dump")
            assert "encryption.json" in done.stdout, done.stderr
            assert "Cannot write" in one_sentence(server.run("backup", "absent/live.dump"))
            assert server.get("audit?action=backup.failed")["count"] == 1
            producer.check_nothing_is_lost(refusals=())
    return server


def contents(server, url=None):
    def read(parameters):
        with connect(parameters) as connection:
            connection.execute("SET timezone = 'UTC'")
            rows = sql.SQL("SELECT each_row::text FROM {} AS each_row")
            return {
                table: set(connection.execute(rows.format(sql.Identifier(table))))
                for (table,) in connection.execute(TABLES).fetchall()
            } | {"sequences": set(connection.execute(SEQUENCES))}

    if url:
        return read({"conninfo": url})
    with database_running(Home(server.home)):
        return read(Server.database_of(server.home))


def change(server, *statements):
    with database_running(Home(server.home)), connect(Server.database_of(server.home)) as database:
        for statement in statements:
            database.execute(statement)


def test_every_table_is_the_same_after_the_round_trip(used, tmp_path):
    assert used.run("backup", tmp_path / "all.dump").returncode == 0
    assert stat.S_IMODE((tmp_path / "all.dump").stat().st_mode) == 0o600
    new = Server(tmp_path, environment={"DATABASE_URL": TARGET} if TARGET else {})
    done = new.run("restore", "all.dump")
    assert "does not open 2 of its credentials" in done.stdout, done.stderr
    before, after = contents(used), contents(new, TARGET)
    assert len(before) > 70
    assert before.keys() == after.keys()
    for table in before:
        added = 1 if table in {*RESTORE_ITSELF, "sequences"} else 0
        assert len(after[table] - before[table]) == added, table
        assert len(before[table] - after[table]) == (table == "sequences"), table
    assert new.run("verify").returncode == 0
    assert "already holds data" in one_sentence(new.run("restore", "all.dump"))


def test_a_live_backup_restores_into_a_started_install_and_alerts_again(used, hook, tmp_path):
    live = used.folder / "live.dump"
    with Server(tmp_path) as new:
        assert "Stop it first" in one_sentence(new.run("restore", live))
    (tmp_path / "cut.dump").write_bytes(live.read_bytes()[:-2_000])
    for bad in ("cut.dump", "up.log"):
        one_sentence(new.run("restore", bad))
    done = new.run("restore", live, "--key", used.home / "encryption.json")
    assert (done.returncode, "credentials" in done.stdout) == (0, False), done.stderr
    with new:
        new.send(failure("after", datetime.now(UTC)))
        assert all(new.get(f"runs/{each}")["state"] == "succeeded" for each in used.before_backup)
        eventually(lambda: "build_after" in str(hook.received))


def test_an_upgrade_backs_up_first_and_older_code_refuses_its_database(used):
    assert not (used.home / "backups").exists()
    change(used, "DELETE FROM django_migrations WHERE name = '0002_queue'")
    with used:
        assert used.id_of("steady")
    [backup] = (used.home / "backups").iterdir()
    assert backup.read_bytes().startswith(b"PGDMP")

    change(used, "INSERT INTO django_migrations VALUES (9999, 'catalog', '9999_later', now())")
    for command in (["up", "--port", used.port], ["replay"]):
        assert "from a newer Headwater" in one_sentence(used.run(*command))
