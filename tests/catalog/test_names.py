from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.parsing.names import dataset_name, environment_of
from catalog.wording import duration_in_words, parse_duration


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("postgresql://DB.example", "postgres://db.example:5432"),
        ("jdbc:postgresql://me:***@db.example:5432/?ssl=true", "postgres://db.example:5432"),
        ("postgres://[fd00::1]", "postgres://[fd00::1]:5432"),
        ("postgres://[::1]", "postgres://localhost:5432"),
        ("postgresql://me@127.0.0.1:6543", "postgres://localhost:6543"),
        ("postgres://127.0.0.10", "postgres://127.0.0.10:5432"),
        ("mysql://db.example:3307", "mysql://db.example:3307"),
        ("sqlserver://db.example;encrypt=true", "mssql://db.example:1433"),
        ("snowflake://Org-Acct.snowflakecomputing.com:443", "snowflake://org-acct"),
        ("s3a://lake/", "s3://lake"),
        ("abfss://raw@Lake.example", "abfss://raw@lake.example"),
        ("duckdb://Data/Shop.duckdb", "duckdb://Data/Shop.duckdb"),
        ("BigQuery", "BigQuery"),
    ],
)
def test_spellings_of_an_address_are_one_namespace(sent, stored):
    assert dataset_name(sent, "t").namespace == stored


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("lake/trips/dt=2026-01-20/hour=3/part-0.parquet", "lake/trips"),
        ("/lake/trips/2026/01/20/", "/lake/trips"),
        ("lake/trips/2026-01-20", "lake/trips"),
        ("exports/2026-01-20/orders.csv", "exports/orders.csv"),
        ("lake/env=prod/table=orders/region=eu/dt=1", "lake/env=prod/table=orders"),
        ("lake/trips/2026/01/20/07/000123_0", "lake/trips"),
        ("lake/trips/", "lake/trips"),
        ("p.ga.events_20260120", "p.ga.events_*"),
        ("p.ga.events$20260120", "p.ga.events"),
        ("shop.orders_20269999", "shop.orders_20269999"),
        ("lake/2026", "lake/2026"),
        ("dt=2026-01-20", "dt=2026-01-20"),
    ],
)
def test_partitions_and_shards_fold(sent, stored):
    assert dataset_name("s3://b", sent).name == stored


@given(
    st.sampled_from(["", "postgresql://", "snowflake://", "s3a://"]),
    st.text("aB.:1/@?"),
    st.text('aB./=_"$20'),
)
def test_a_stored_name_finds_itself(scheme, host, name):
    stored = dataset_name(scheme + host, name)
    assert dataset_name(stored.namespace, stored.name).key == stored.key


@pytest.mark.parametrize(
    ("namespace", "environment"),
    [
        ("postgres://db-dev1.example.com:5432", "development"),
        ("postgres://staging.example.com:5432", "staging"),
        ("postgres://prod-staging-area.example.com:5432", "production"),
        ("postgres://devices.example.com:5432", "production"),
        ("postgres://db.shop.dev:5432", "production"),
        ("snowflake://qa12345.us-east-1", "production"),
        ("postgres://orders.c3qa8zkx1mno.rds.example.com:5432", "production"),
        ("trino://trino-dev:8080", "development"),
        ("s3://staging-files", "production"),
    ],
)
def test_production_unless_known_otherwise(namespace, environment):
    assert environment_of(namespace, "shop.staging.orders") == environment


@pytest.mark.parametrize(
    "text", ["90m", "1h30m", "1.5 Hours", "1,5h", "PT1H30M", "1 hour and 30 min"]
)
def test_durations_as_people_type_them(text):
    assert parse_duration(text) == timedelta(minutes=90)


@pytest.mark.parametrize(
    "text", ["90", "", "soon", "-2h", "0s", "1:30", "P1M", "2 months", "1,000s"]
)
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@given(st.integers(1, 10**8))
def test_a_duration_reads_back_as_written(seconds):
    duration = timedelta(seconds=seconds)
    assert parse_duration(duration_in_words(duration, units=4)) == duration
