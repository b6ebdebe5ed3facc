"""The shop's real tables, in a database of their own beside Headwater's, and their rows."""

import secrets
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import psycopg
from psycopg.sql import SQL, Literal

from headwater.home import Home
from metadata_app.demo.events import last_load_of
from metadata_app.demo.orders import loaded_of
from metadata_app.demo.shop import DAY, HOUR, tables
from metadata_app.operations import database

ROWS_KEPT_FOR = timedelta(days=29)
READER = "shop_reader"
REFUNDS_AN_HOUR = 15
DAMAGE_BEGAN_AGO = 3 * DAY

# Each value is a hash of the order's id, so that every table agrees and a restart changes nothing.
# Amounts repeat each week, so that revenue moves only with the number of orders.
ROWS = """
    FROM unnest(%(hours)s::timestamp[], %(counts)s::int[]) AS placed (hour, count),
        generate_series(1, count) AS n,
        LATERAL (SELECT date_part('epoch', hour)::bigint / 3600 * 2000 + n AS id) AS numbered,
        LATERAL (
            SELECT
                hour + interval '1 hour' * (n - 0.5) / count AS at,
                (hashint8extended(mod(id, 168 * 2000), 1) & 65535) / 65536::float8 AS a,
                (hashint8extended(mod(id, 168 * 2000), 2) & 65535) / 65536::float8 AS b,
                (hashint8extended(id, 3) & 65535) / 65536::float8 AS c
        ) AS drawn,
        LATERAL (
            SELECT
                (900 + 2600 * (-ln(1 - a) - ln(1 - b)))::int AS cents,
                CASE WHEN c < 0.62 THEN 'EUR' WHEN c < 0.9 THEN 'USD' ELSE 'GBP' END AS currency
        ) AS priced
"""
# The time column, and the values, of each table.
VALUES = {
    "marts.orders": (
        "placed_at",
        "id, nullif((175000 * b)::bigint * (a > 0.002)::int, 0), cents, currency, "
        "CASE WHEN b < 0.97 THEN 'completed' ELSE 'refunded' END, at",
    ),
    "marts.fct_revenue": ("placed_at", "id, cents, 25 + cents * 14 / 1000, currency, at"),
    "support.refunds": (
        "refunded_at",
        "id, cents, CASE WHEN c < CASE WHEN at < %(damage_began_at)s THEN 0.2 ELSE 0.37 END "
        "THEN 'damaged' WHEN b < 0.5 THEN 'wrong size' WHEN b < 0.8 THEN 'changed mind' "
        "ELSE 'late' END, at",
    ),
}


def prepare(home: Home) -> str:
    """Make the database if it is missing. Returns the URL of an account that can only read it."""
    parameters = database.private_parameters(home)
    password = home.read_or_create("shop.json", lambda: {"password": secrets.token_hex()})
    with database.connect(parameters) as cluster:
        if not cluster.execute("SELECT FROM pg_roles WHERE rolname = %s", [READER]).rowcount:
            create = SQL("CREATE ROLE shop_reader LOGIN PASSWORD {}")
            cluster.execute(create.format(Literal(password["password"])))
        if not cluster.execute("SELECT FROM pg_database WHERE datname = 'shop'").rowcount:
            cluster.execute("CREATE DATABASE shop")
    with _connect(home) as shop:
        if not shop.execute("SELECT FROM pg_namespace WHERE nspname = 'marts'").rowcount:
            shop.execute(files("metadata_app.demo").joinpath("warehouse.sql").read_bytes())
    return f"postgresql://{READER}:{password['password']}@127.0.0.1:{parameters['port']}/shop"


def fill(home: Home, began_at: datetime, now: datetime) -> None:
    """Add the hours that each table's pipeline has loaded by now. Refunds have no pipeline."""
    with _connect(home) as shop:
        for name, (time_column, values) in VALUES.items():
            table = tables().get(name.partition(".")[2])
            until = _hour_of(last_load_of(table, now, began_at) if table else now)
            [(newest,)] = shop.execute(f"SELECT max({time_column}) FROM {name}".encode())
            since = _hour_of(now - ROWS_KEPT_FOR)
            since = max(since, _hour_of(newest.replace(tzinfo=UTC)) + HOUR) if newest else since
            if not (hours := [since + step * HOUR for step in range((until - since) // HOUR)]):
                continue
            counts = [loaded_of(h, began_at) if table else REFUNDS_AN_HOUR for h in hours]
            parameters = {
                "hours": [hour.replace(tzinfo=None) for hour in hours],
                "counts": counts,
                "damage_began_at": (began_at - DAMAGE_BEGAN_AGO).replace(tzinfo=None),
            }
            shop.execute(f"INSERT INTO {name} SELECT {values} {ROWS}".encode(), parameters)


def _connect(home: Home) -> psycopg.Connection:
    return database.connect(database.private_parameters(home) | {"dbname": "shop"})


def _hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)
