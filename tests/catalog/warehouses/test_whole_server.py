"""What needs the real workers, or a PostgreSQL with other settings."""

import json

import pytest

from catalog.models import SourceTable
from headwater.home import Home
from metadata_app.operations import database
from metadata_app.operations.postgres import database_running
from tests.servers import Server, eventually
from tests.warehouses import Postgres

pytestmark = pytest.mark.slow
SCAN_WORKER = "metadata_app.operations.scan_worker"


def test_the_command_says_yes_no_or_cannot_and_a_killed_worker_holds_nothing_up(tmp_path):
    with Server(tmp_path) as server:
        shop = Postgres(server.database)
        shop.run("CREATE TABLE orders (id int)")
        file = tmp_path / "shop.yml"

        def apply(check):
            file.write_text(f"source: shop\nurl: ${{URL}}\n---\ndataset: orders\nchecks: [{check}]")
            assert server.run("apply", file, environment={"URL": shop.url}).returncode == 0

        assert not server.part(SCAN_WORKER)
        apply("not_null: id")
        assert server.run("scan", "shop").returncode == 0
        shop.run("INSERT INTO orders VALUES (NULL)")
        failed = server.run("scan", "shop")
        assert (failed.returncode, "id is never null" in failed.stdout) == (1, True)
        assert server.run("scan", "other").returncode == 2

        apply("sql: SELECT pg_sleep(30)")
        asked = server.request("POST", "/api/v1/scans", json.dumps({"source": "shop"})).json()
        eventually(lambda: shop.run("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        server.part(SCAN_WORKER).kill()
        apply("not_null: absent")
        assert server.run("scan", "shop").returncode == 2
        assert server.get(f"scans/{asked['id']}")["ended_at"]
        assert shop.password not in server.output


def test_readers_come_from_pg_stat_statements(api, tmp_path):
    home = Home(tmp_path / "home")
    with database_running(home), database.connect(database.private_parameters(home)) as cluster:
        cluster.execute("ALTER SYSTEM SET shared_preload_libraries = 'pg_stat_statements'")
    with database_running(home):
        shop = Postgres(database.private_parameters(home))
        shop.run("CREATE EXTENSION pg_stat_statements", "CREATE ROLE ann")
        shop.run("CREATE TABLE orders (id int)", "CREATE TABLE unread (id int)")
        shop.run("GRANT SELECT ON orders TO ann", "INSERT INTO unread VALUES (1)")
        shop.run("SET ROLE ann", *(f"SELECT * FROM Orders WHERE id = {n}" for n in range(3)))
        shop.attach(api, "---\ndataset: unread\nchecks: [not_null: id]")
        shop.scan()
        shop.scan()
    readers = {row.table.path[-1]: row.readers for row in SourceTable.objects.all()}
    assert readers == {"orders": [["ann", 3]], "unread": []}


def test_a_reconciliation_spans_two_sources(postgres, duck, api):
    postgres.run("CREATE TABLE orders AS SELECT generate_series(1, 100) AS cents")
    duck.run("CREATE TABLE copied AS SELECT range AS cents FROM range(1, 100)")
    postgres.attach(api)
    postgres.scan()
    check = "reconciliation: {sum: cents, with: orders, warn: 0, fail: 2%, name: sums}"
    api.apply(f"source: copy\nurl: {duck.url}\n---\ndataset: copied\nchecks: [{check}]")
    duck.sweep()
    assert duck.checks("copied") == {"sums": ("warn", 100)}
