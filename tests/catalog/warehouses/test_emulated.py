"""Snowflake and BigQuery through their real drivers, against local emulators."""

import os
import socket
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from metadata_app.operations.database import free_port
from tests.needs import peer
from tests.warehouses import Engine, listening

pytestmark = pytest.mark.slow

# Put before each emulator, which then fails rather than call another machine.
STAY_LOCAL = """
import sys
def refuse(event, given):
    place = given[1] if event == "socket.connect" else given
    if event in ("socket.connect", "socket.getaddrinfo") and isinstance(place, tuple):
        assert place[0] in ("127.0.0.1", "localhost", "::1"), place
sys.addaudithook(refuse)
"""
# The emulator would download DuckDB's spatial extension, which nothing here needs.
BQEMULATOR = """
import functools, os, sys, duckdb
os.environ["BQEMU_ENABLE_FORMAT_EXTENSIONS"] = "false"
duckdb.connect = functools.partial(duckdb.connect, config={"autoinstall_known_extensions": False})
from bqemulator.storage.engine import DuckDBEngine
DuckDBEngine._load_spatial = DuckDBEngine._load_format_extensions = lambda self: None
from bqemulator.cli import main
main(["start", "--rest-port", sys.argv[1], "--grpc-port", sys.argv[2]])
"""
FAKESNOW = """
import sys, duckdb, uvicorn
connect = duckdb.connect
duckdb.connect = lambda *given, config={}, **more: connect(
    *given, config=config | {"autoinstall_known_extensions": False}, **more
)
from fakesnow.server import app
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
"""
DEFINITIONS = """---
dataset: orders
time_column: placed
profile: true
drift: [amount, currency]
checks:
  - not_null: {column: amount, name: nulls}
  - unique: {column: id, name: unique}
  - accepted_values: {column: currency, values: [EUR], name: accepted}
  - between: {column: amount, max: 5, where: id > 0, name: between}
  - matches: {column: currency, pattern: "^E", name: matches}
  - relationships: {column: amount, to: orders, field: id, name: related}
  - sql: {query: SELECT id FROM orders WHERE id = 2, name: custom}
---
{metric: Revenue, dataset: orders, expression: sum(amount), time_column: placed}
"""


@pytest.fixture(autouse=True)
def _drivers_stay_local(monkeypatch):
    """The drivers look up every address, a numeric one too, before they connect."""
    look_up, refused = socket.getaddrinfo, []

    def only_local(host, *given, **more):
        if host != "127.0.0.1":
            refused.append(host)
            raise socket.gaierror(f"{host} is not the emulator")
        return look_up(host, *given, **more)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(socket, "getaddrinfo", only_local)
    yield
    assert refused == []


@pytest.fixture
def snowflake(tmp_path, monkeypatch):
    monkeypatch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
    import snowflake.connector

    port, engine = free_port(), Engine()
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"phrase"),
    )
    place = {"host": "127.0.0.1", "port": port, "protocol": "http"}
    with listening(
        [peer("fakesnow") / "python", "-c", STAY_LOCAL + FAKESNOW, str(port)],
        port,
        tmp_path / "log",
    ):
        account = {"account": "made-up", "user": "owner", "password": "unused"}
        quiet = {"session_parameters": {"CLIENT_TELEMETRY_ENABLED": False}}
        quiet |= {"platform_detection_timeout_seconds": 0.0}
        with snowflake.connector.connect(
            **place, **account, **quiet, database="SHOP", schema="SALES"
        ) as owner:
            engine.run = owner.cursor().execute
            engine.run("CREATE TABLE orders (id int, amount int, currency text, placed timestamp)")
            engine.run("CREATE VIEW big AS SELECT id FROM shop.sales.orders")
            engine.url = (
                f"snowflake://reader:phrase@made-up/shop/sales?host=127.0.0.1&port={port}"
                f"&protocol=http\nkey: |\n  {key.decode().replace(chr(10), chr(10) + '  ')}"
            )
            engine.namespace, engine.prefix, engine.table = (
                "snowflake://made-up",
                "SHOP.SALES.",
                "orders",
            )
            yield engine


@pytest.fixture
def bigquery(tmp_path):
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    port, engine = free_port(), Engine()
    command = [
        peer("bqemulator") / "python",
        "-c",
        STAY_LOCAL + BQEMULATOR,
        str(port),
        str(free_port()),
    ]
    with listening(command, port, tmp_path / "log"):
        options = {"api_endpoint": f"http://127.0.0.1:{port}"}
        owner = bigquery.Client("made-up", AnonymousCredentials(), client_options=options)
        owner.create_dataset("sales")
        types = {"id": "INT64", "amount": "INT64", "currency": "STRING", "placed": "TIMESTAMP"}
        schema = [bigquery.SchemaField(*each) for each in types.items()]
        owner.create_table(bigquery.Table("made-up.sales.orders", schema))
        view = bigquery.Table("made-up.sales.big")
        view.view_query = "SELECT id FROM `made-up.sales.orders`"
        owner.create_table(view)
        engine.run = lambda sql: owner.query(sql).result()
        engine.url = f"bigquery://made-up?endpoint=http://127.0.0.1:{port}"
        engine.namespace, engine.prefix, engine.table = "bigquery", "made-up.sales.", "sales.orders"
        yield engine


@pytest.mark.parametrize("name", ["snowflake", "bigquery"])
def test_a_billed_warehouse_is_crawled_and_scanned_only_once_allowed(request, api, name):
    engine = request.getfixturevalue(name)
    definitions = DEFINITIONS
    at = f"{datetime.now(UTC) - timedelta(hours=3):%F %T}"
    earlier = f"{datetime.now(UTC) - timedelta(hours=5):%F %T}"
    engine.run(
        f"INSERT INTO {engine.table} (id, amount, currency, placed) VALUES "
        f"(1, 1, 'EUR', '{earlier}'), (2, 9, 'USD', '{at}'), (2, NULL, 'EUR', '{at}')"
    )
    engine.attach(api, definitions)
    scan = engine.scan()
    assert (scan["error"], scan["table_count"], scan["tally"]) == ("", 2, {"error": 9})
    assert "Scanning rows is off" in scan["faults"][0]["message"]
    if name == "snowflake":  # The other emulator does not give a view's SQL back.
        assert api.lineage("SHOP.SALES.BIG", "upstream", engine.namespace) == ["SHOP.SALES.ORDERS"]

    engine.attach(api, f"scan_rows: true\n{definitions}")
    scan = engine.scan()
    assert scan["problems"] == [] and "error" not in scan["tally"], scan
    checks = {title: found for title, found in engine.checks("orders").items() if found[1]}
    assert checks == {
        **dict.fromkeys(
            ("nulls", "unique", "accepted", "between", "matches", "related"), ("fail", 1)
        ),
        "custom": ("fail", 2),
    }
    assert engine.dataset("orders")["last_loaded_at"] == f"{at.replace(' ', 'T')}Z"
    columns = engine.get("orders", "profiles")["results"][0]["columns"]
    assert [column.get("distinct", column) for column in columns] == [2, 2, 2, 2]
    [metric] = [
        each for each in api.get("datasets", q="Revenue")["results"] if each["kind"] == "metric"
    ]
    assert api.get(f"datasets/{metric['id']}/samples")["results"][-1]["value"] == 1
