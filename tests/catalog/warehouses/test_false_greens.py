"""Ways in which a check could pass, or stay passed, while its table is wrong."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from catalog.models import Source
from catalog.warehouses.addresses import read_address
from catalog.warehouses.dialects.base import Crawl, Limits
from catalog.warehouses.dialects.files import Files

pytestmark = pytest.mark.slow


def sweep(engine):
    Source.objects.update(due_at=timezone.now())
    return engine.sweep()


def test_checks_run_again_after_a_change_that_is_no_load(engine, api):
    engine.run(
        *(f"CREATE TABLE {name} (id int)" for name in ("orders", "customers")),
        *(f"INSERT INTO {name} VALUES (1), (2)" for name in ("orders", "customers")),
    )
    engine.attach(
        api,
        """---
{dataset: customers, checks: [row_count: {min: 1, name: rows}]}
---
{dataset: orders, checks: [relationships: {column: id, to: customers, name: related}]}
""",
    )
    assert engine.scan()["tally"] == {"pass": 2}
    engine.run("DELETE FROM customers")
    scan = sweep(engine)
    assert (scan["load_count"], scan["tally"]) == (0, {"fail": 2})


def test_rows_that_a_policy_hides_are_an_error(postgres, api):
    role = postgres.name
    postgres.run(
        "CREATE TABLE orders AS SELECT NULL::int AS id",
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
        f"CREATE ROLE {role} LOGIN PASSWORD '{postgres.password}'",
        f"GRANT SELECT ON orders TO {role}",
    )
    postgres.url = postgres.url.replace("//headwater:", f"//{role}:")
    postgres.attach(api, "---\ndataset: orders\nchecks: [not_null: id]")
    [fault] = postgres.scan()["faults"]
    assert fault["result"] == "error" and "row-level security" in fault["message"]


def test_a_space_at_the_end_is_another_value(engine, api):
    engine.run("CREATE TABLE orders (currency varchar(9))")
    engine.insert("orders", [["EUR"], ["EUR "], ["é"]])
    check = "accepted_values: {column: currency, values: [EUR, é], name: known}"
    engine.attach(api, f"---\ndataset: orders\nchecks: [{check}]")
    engine.scan()
    assert engine.checks("orders") == {"known": ("fail", 1)}


def test_a_row_from_the_future_does_not_hide_the_latest_day(engine, api):
    for name in ("orders", "copies"):
        engine.run(f"CREATE TABLE {name} (id int, placed date)")
        engine.insert(name, [[None, "2020-01-01"], [None, "2020-01-02"], [1, "2999-01-01"]])
    engine.attach(
        api,
        """---
{dataset: copies, time_column: placed}
---
dataset: orders
time_column: placed
checks:
  - not_null: {column: id, scope: latest_partition, name: latest}
  - reconciliation: {with: copies, scope: latest_partition, name: copied}
""",
    )
    engine.scan()
    assert engine.checks("orders") == {"latest": ("fail", 1), "copied": ("pass", 0)}


def test_a_few_new_rows_gather_for_drift_and_spoil_no_check(postgres, api):
    def add(rows, amount, hours_ago):
        placed = datetime.now(UTC) - timedelta(hours=hours_ago)
        postgres.run(
            f"INSERT INTO orders SELECT {amount}, '{placed}' FROM generate_series(1, {rows}) AS n"
        )

    postgres.run("CREATE TABLE orders (amount int, placed timestamptz)")
    add(300, "n % 7", 9)
    said = "time_column: placed, drift: [amount], checks: [not_null: amount]"
    postgres.attach(api, f"---\n{{dataset: orders, {said}}}")
    postgres.scan()
    add(150, "NULL", 8)
    assert postgres.scan()["tally"] == {"fail": 1}
    add(150, "NULL", 7)
    assert postgres.scan()["tally"] == {"fail": 1, "warn": 1}


@pytest.mark.parametrize("name", ["postgres", "duck"])
def test_nan_is_not_at_least_anything(request, api, name):
    engine = request.getfixturevalue(name)
    engine.run("CREATE TABLE orders (amount real)")
    engine.insert("orders", [[1], ["NaN"], [None]])
    engine.attach(api, "---\ndataset: orders\nchecks: [between: {column: amount, min: 0}]")
    engine.scan()
    assert engine.checks("orders") == {"amount is at least 0": ("fail", 1)}


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (b"id,name\n1,a\n2,b\n", (["id", "name"], 2)),
        (b"# Exported today\n# By us\nid,name\n1,a\n2,b\n3,c\n", (["id", "name"], 3)),
        (b"tag,n\na,1\n#b,2\nc,3\n", (["tag", "n"], 3)),
        (b"Report,,\n,,\nid,name,n\n1,a,1\n", "a title above the header"),
        (b"id,name\n1,a\n   \n2,b\n", "differ in their number of cells"),
        (b"id,name\n1,Zo\xeb\n", "not in UTF-8"),
    ],
)
def test_a_csv_file_is_read_whole_or_the_cause_is_named(tmp_path, content, found):
    (tmp_path / "rates.csv").write_bytes(content)
    crawl = Crawl(lambda name: True, {}, [])
    tables = Files(read_address(f"file://{tmp_path}"), "", Limits()).list_tables(crawl)
    if isinstance(found, str):
        assert not tables and found in crawl.problems[0]
    else:
        assert ([column.name for column in tables[0].columns], tables[0].row_count) == found
