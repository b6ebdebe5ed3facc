import time
from datetime import UTC, datetime, timedelta

import pytest

from catalog.identity.suggesting import twin_namespaces
from catalog.models import Access, Asset, DatasetName, Event, Source, SourceTable
from catalog.warehouses.addresses import read_address
from catalog.warehouses.dialects import mysql
from tests.factories import dataset, load, run_event

ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, amount int NOT NULL)"


def loads():
    seen = Access.objects.exclude(loaded_at=None).order_by("loaded_at")
    return list(seen.values_list("row_count", flat=True))


def test_a_crawl_learns_tables_views_and_keys(engine, api):
    engine.run(
        ORDERS,
        'CREATE TABLE "Order ""Lines""" ("select" int, "Unit price" varchar(9), '
        'FOREIGN KEY ("select") REFERENCES orders (id))',
        "CREATE VIEW big AS SELECT id FROM orders WHERE amount > 5",
        "CREATE TABLE orders_backup (id int)",
    )
    engine.attach(api, "exclude: ['*_BACKUP']")
    assert engine.scan()["table_count"] == 3
    odd = engine.dataset('Order "Lines"')
    assert [column["name"] for column in odd["columns"]] == ["select", "Unit price"]
    assert api.lineage(f"{engine.prefix}big", "upstream", engine.namespace) == [
        f"{engine.prefix}orders"
    ]
    tables = {row.table.path[-1]: row.table for row in SourceTable.objects.all()}
    assert tables["orders"].primary_key == ["id"]
    assert not tables["orders"].column("amount").is_nullable
    assert tables['Order "Lines"'].foreign_keys[0].target == f"{engine.prefix}orders"
    assert engine.dataset("orders")["last_loaded_at"] is None
    events = Event.objects.count()
    engine.scan()
    assert Event.objects.count() == events


def test_only_new_rows_are_a_load(engine, api):
    engine.run(ORDERS, "INSERT INTO orders VALUES (1, 1), (2, 2)")
    engine.attach(api)
    engine.scan()
    engine.run("BEGIN", "INSERT INTO orders VALUES (3, 3)", "ROLLBACK")
    engine.run("ALTER TABLE orders ADD COLUMN note text")
    assert engine.scan()["load_count"] == 0
    engine.run("DELETE FROM orders WHERE id = 1")
    assert engine.scan()["load_count"] == 0
    engine.run("INSERT INTO orders (id, amount) VALUES (4, 4), (5, 5), (6, 6)")
    assert engine.scan()["load_count"] == 1
    assert engine.dataset("orders")["last_loaded_at"]
    assert engine.scan()["load_count"] == 0


ROLLED_BACK = ["BEGIN", "INSERT INTO orders SELECT generate_series(50, 99), 1", "ROLLBACK"]
ADD_THREE = "INSERT INTO orders SELECT generate_series(20, 22), 1"
FLUSH = ["SELECT pg_stat_force_next_flush()", "SELECT"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statements", "rows_added"),
    [
        ([ADD_THREE], [3]),
        ([ADD_THREE, *FLUSH, "ANALYZE orders"], [3]),
        ([*ROLLED_BACK, ADD_THREE], [3]),
        (["UPDATE orders SET amount = 2"], [None]),
        (["TRUNCATE orders", ADD_THREE], [3]),
        (["DROP TABLE orders", ORDERS, ADD_THREE], [3]),
        (["SELECT pg_stat_reset()", ADD_THREE], [3]),
        ([*ROLLED_BACK, *FLUSH, "VACUUM ANALYZE orders"], []),
        ([*ROLLED_BACK, "DELETE FROM orders WHERE id < 3"], []),
        (["SELECT pg_stat_reset()"], []),
        (["SELECT pg_stat_reset()", "ANALYZE orders"], []),
        (["SELECT pg_stat_reset()", *ROLLED_BACK, *FLUSH, "ANALYZE orders"], []),
        (["TRUNCATE orders"], []),
        (["VACUUM FULL orders"], []),
    ],
)
def test_postgres_counters_are_confirmed(postgres, api, statements, rows_added):
    postgres.run(ORDERS, "INSERT INTO orders SELECT generate_series(1, 10), 1")
    postgres.attach(api)
    postgres.scan()
    postgres.run(*statements)
    postgres.scan()
    assert loads() == rows_added


@pytest.mark.parametrize("is_seen_gone", [True, False])
def test_a_table_that_is_made_again_with_no_rows_is_emptied(postgres, api, is_seen_gone):
    postgres.run(ORDERS)
    postgres.attach(api)
    postgres.scan()
    postgres.run(ADD_THREE)
    postgres.scan()
    assert not Asset.objects.get(leaf="orders").emptied_at
    postgres.run("DROP TABLE orders")
    if is_seen_gone:
        postgres.scan()
    postgres.run(ORDERS)
    postgres.scan()
    assert Asset.objects.get(leaf="orders").emptied_at


def test_partitions_are_one_table_and_dropping_one_is_no_load(postgres, api):
    postgres.run(
        "CREATE TABLE hits (day int) PARTITION BY LIST (day)",
        "CREATE TABLE hits_1 PARTITION OF hits FOR VALUES IN (1)",
        "CREATE TABLE hits_2 PARTITION OF hits FOR VALUES IN (2)",
        "INSERT INTO hits VALUES (1), (2), (2)",
        "COMMENT ON TABLE hits IS 'One row a hit.'",
    )
    postgres.attach(api)
    assert postgres.scan()["table_count"] == 1
    table = SourceTable.objects.get().table
    assert (table.partitioned_by, table.partition_count, table.row_count) == (["day"], 2, 3)
    assert postgres.dataset("hits")["description"] == "One row a hit."
    postgres.run("DROP TABLE hits_1")
    assert postgres.scan()["load_count"] == 0


def test_a_load_that_a_pipeline_reported_counts_once(postgres, api):
    postgres.run(ORDERS)
    postgres.attach(api)
    postgres.scan()
    postgres.run(ADD_THREE)
    event = load("x") | {"eventTime": datetime.now(UTC).isoformat()}
    event["outputs"] = [{"namespace": postgres.namespace, "name": f"{postgres.prefix}orders"}]
    api.send(event)
    postgres.scan()
    assert len(loads()) == 1


def test_a_time_column_overrules_runs_and_ignores_the_future(engine, api):
    newest = datetime.now(UTC).replace(microsecond=0, tzinfo=None) - timedelta(hours=5)
    engine.run("CREATE TABLE hits (seen timestamp NULL)")
    engine.insert("hits", [[newest], [newest + timedelta(days=9)], [None]])
    engine.attach(api, "---\ndataset: hits\ntime_column: SEEN\nfreshness: {error_after: 4h}")
    engine.scan()
    event = load("x") | {"eventTime": datetime.now(UTC).isoformat()}
    event["outputs"] = [{"namespace": engine.namespace, "name": f"{engine.prefix}hits"}]
    api.send(event)
    hits = engine.dataset("hits")
    assert (hits["last_loaded_at"], hits["timeliness"]) == (f"{newest.isoformat()}Z", "red")
    engine.insert("hits", [[newest + timedelta(hours=4)]] * 2)
    engine.scan()
    assert engine.dataset("hits")["timeliness"] == "green"
    assert 2 in loads()


def test_a_dropped_table_is_marked_and_comes_back(engine, api):
    engine.run(ORDERS, "CREATE TABLE other (id int)")
    engine.attach(api)
    engine.scan()
    engine.run("DROP TABLE orders")
    engine.scan()
    assert engine.dataset("orders")["dropped_at"]
    engine.run(ORDERS)
    engine.scan()
    assert not engine.dataset("orders")["dropped_at"]
    engine.attach(api, "exclude: [orders]")
    engine.scan()
    assert not engine.dataset("orders")["dropped_at"]


@pytest.mark.slow
def test_a_failed_crawl_drops_nothing_and_leaves_nothing_green(duck, api):
    duck.run(ORDERS)
    duck.attach(api, "---\ndataset: orders\nfreshness: {error_after: 4h}\nchecks: [unique: id]")
    duck.scan()
    duck.run("INSERT INTO orders VALUES (1, 1)")
    duck.scan()
    assert [duck.dataset("orders")[key] for key in ("timeliness", "quality")] == ["green"] * 2
    moved = duck.path.rename(duck.path.with_suffix(".moved"))
    assert duck.scan()["error"].startswith("Cannot connect")
    orders = duck.dataset("orders")
    assert (orders["dropped_at"], orders["timeliness"]) == (None, "unknown")
    assert duck.checks("orders") == {"id is unique": ("error", None)}
    assert "Failing" in api.page("/sources/")
    assert "cannot be crawled" in api.page("/")
    moved.rename(duck.path)
    duck.scan()
    assert [duck.dataset("orders")[key] for key in ("timeliness", "quality")] == ["green"] * 2


@pytest.mark.slow
def test_a_lost_grant_is_not_a_drop_and_usage_comes_from_statistics(mariadb, api):
    user = mariadb.name
    mariadb.run(ORDERS, "CREATE TABLE other (id int)", f"CREATE USER {user}@localhost")
    grants = (f"{user}.orders", f"{user}.other", "performance_schema.*")
    mariadb.run(*(f"GRANT SELECT ON {each} TO {user}@localhost" for each in grants))
    mariadb.run("SELECT * FROM orders WHERE id IN (1, 2)", "SELECT amount FROM orders")
    mariadb.url = mariadb.url.replace("root@", f"{user}@")
    mariadb.attach(api)
    mariadb.scan()
    mariadb.scan()
    assert Source.objects.get().can_write is False
    assert {r.table.path[-1]: r.read_count for r in SourceTable.objects.all()} == {
        "orders": 2,
        "other": 0,
    }
    mariadb.run(f"REVOKE SELECT ON {user}.orders FROM {user}@localhost")
    assert "not visible" in mariadb.scan()["problems"][0]
    assert not mariadb.dataset("orders")["dropped_at"]


def test_without_statistics_usage_is_unknown(postgres, api):
    postgres.run(ORDERS)
    assert "can write" in postgres.attach(api)[0]
    postgres.scan()
    assert "Unknown: no query statistics" in api.page(
        f"/datasets/{postgres.dataset('orders')['id']}/"
    )


@pytest.mark.slow
def test_files_are_tables_and_only_those_beneath_the_path(duck, api, tmp_path):
    folder = tmp_path / "exports"
    folder.mkdir()
    (tmp_path / "private.csv").write_text("secret\nhunter2\n")
    (folder / "link.csv").symlink_to(tmp_path / "private.csv")
    (folder / "Rates [new].csv").write_text("code;rate\nEUR;1\n;2\n")
    duck.run(
        f"COPY (SELECT 1 AS id, unnest(['2026-01-01', '2026-01-02']) AS dt) TO '{folder}/hits' "
        "(FORMAT parquet, PARTITION_BY dt)"
    )
    duck.url, duck.namespace, duck.prefix = f"file://{folder}", "file", f"{folder}/"
    duck.attach(
        api,
        f"""---
dataset: Rates [new].csv
checks:
  - not_null: code
  - sql: {{name: outside, query: "SELECT * FROM read_csv('{tmp_path}/private.csv')"}}
  - sql: {{name: above, query: "SELECT * FROM read_csv('{folder}/../private.csv')"}}
  - sql: {{name: linked, query: "SELECT * FROM read_csv('{folder}/link.csv')"}}
  - sql: {{name: by name, query: "SELECT hits.id FROM hits"}}
---
dataset: hits
checks: [row_count: {{min: 1, max: 1, scope: latest_partition, name: latest}}]
""",
    )
    assert duck.scan()["table_count"] == 2
    assert duck.checks("Rates [new].csv") == {
        "code is never null": ("fail", 1),
        "by name": ("fail", 2),
        **dict.fromkeys(("outside", "above", "linked"), ("error", None)),
    }
    assert duck.checks("hits") == {"latest": ("pass", 0)}
    time.sleep(0.01)
    (folder / "Rates [new].csv").touch()
    assert duck.scan()["load_count"] == 0
    (folder / "Rates [new].csv").write_text("code;rate\nEUR;1\nUSD;2\n")
    assert duck.scan()["load_count"] == 1
    next(folder.glob("hits/*/*.parquet")).write_text("half a file")
    assert "hits cannot be read" in duck.scan()["problems"][0]
    assert not duck.dataset("hits")["dropped_at"]


@pytest.mark.parametrize(
    ("url", "password", "shown"),
    [
        ("postgresql+psycopg2://u:p@ss/w#rd@DB.example/shop", "p@ss/w#rd", "DB.example/shop"),
        (" postgres://u:12/3@db:6432/shop?sslmode=require\n", "12/3", "db:6432/shop"),
        ("jdbc:postgresql://db/shop?user=a@b&password=x+y%26", "x+y&", "db/shop"),
        ("mysql://u:p%40@[::1]:3307/shop", "p@", "[::1]:3307/shop"),
    ],
)
def test_a_url_is_read_as_people_paste_it(url, password, shown):
    address = read_address(url)
    assert (address.password, address.shown) == (password, shown)
    assert password not in repr(address)


@pytest.mark.slow
def test_mysql_sees_a_load_in_the_same_second_as_the_last_crawl(mariadb, api, monkeypatch):
    mariadb.run(ORDERS, "INSERT INTO orders VALUES (1, 1)")
    mariadb.attach(api)
    stopped = (
        mysql.LISTINGS[0].replace("UNIX_TIMESTAMP()", "1").replace("(update_time)", "(create_time)")
    )
    monkeypatch.setattr(mysql, "LISTINGS", (stopped, *mysql.LISTINGS[1:]))
    mariadb.scan()
    mariadb.run("INSERT INTO orders VALUES (2, 2), (3, 3)")
    assert mariadb.scan()["load_count"] == 1


def test_a_source_says_when_pipelines_know_its_tables_at_another_address(postgres, api, signed_in):
    postgres.run("CREATE TABLE orders (id int)")
    postgres.attach(api)
    postgres.scan()
    page = f"/sources/{api.get('sources')['results'][0]['id']}/"
    table, spelt = f"{postgres.prefix}orders", postgres.namespace.replace("localhost", "127.0.0.1")
    api.send(run_event(outputs=[dataset(table, spelt)]))
    assert "also known at" not in api.page(page)
    api.send(run_event(outputs=[dataset(table, "postgres://pooler:6432")]))
    assert "also known at postgres://pooler:6432" in api.page(page)

    answer = {"differs_from": "postgres://pooler:6432"}
    assert signed_in("editor").post(f"/settings{page}", answer).status_code == 403
    assert signed_in("admin").post(f"/settings{page}", answer).url == page
    assert "also known at" not in api.page(page)
    assert (
        twin_namespaces(
            "postgres://pooler:6432", DatasetName.objects.filter(namespace="postgres://pooler:6432")
        )
        == []
    )
    api.send(run_event(outputs=[dataset(table, "postgres://replica:5432")]))
    assert "also known at postgres://replica:5432. If" in api.page(page)
