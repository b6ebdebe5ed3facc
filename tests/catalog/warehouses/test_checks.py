import re
from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from accounts.actors import OPERATOR
from accounts.models import AuditEntry
from accounts.tokens import create_token
from catalog.checks import counting
from catalog.models import CheckResult, CheckRule, Event, Scan, Source
from catalog.warehouses.connecting import opened
from catalog.warehouses.masking import without_values
from catalog.warehouses.statements import one_condition, one_select
from catalog.warehouses.tables import WarehouseError
from tests.api import InProcessApi

ROWS = [
    (1, 10, 100, "EUR", "2026-01-01 10:00:00"),
    (2, 10, -5, "eur", "2026-01-01 11:00:00"),
    (2, 11, None, "o'k\\", "2026-01-02 09:00:00"),
    (2, 99, 50, None, "2026-01-02 10:00:00"),
]
CHECKS = r"""
---
dataset: orders
checks:
  - not_null: {column: amount, name: nulls}
  - not_null: {column: id, name: no nulls}
  - not_null: {column: amount, warn: 0, fail: 25%, name: warned}
  - not_null: {column: amount, fail: 1, name: tolerated}
  - not_null: {column: amount, where: "id = 1", name: filtered}
  - unique: {column: id, name: unique}
  - unique: {columns: [id, Group By], name: unique pair}
  - accepted_values: {column: currency, values: [EUR, "o'k\\"], name: accepted}
  - accepted_values: {column: id, values: [1], name: accepted numbers}
  - between: {column: amount, min: 0, max: 99, name: between}
  - between: {column: placed, max: 2026-01-02, name: between times}
  - between: {column: amount, min: 0, scope: latest_partition, name: latest}
  - matches: {column: currency, pattern: '^[A-Z]{3}$', name: matches}
  - relationships: {column: Group By, to: customers, field: id, name: related}
  - relationships: {column: id, to: customers, name: same name}
  - row_count: {min: 6, name: too few}
  - row_count: {min: 1, max: 4, name: enough}
  - reconciliation: {with: customers, name: counts}
  - reconciliation: {sum: amount, with: customers, other_column: spent, name: sums}
  - sql: {query: "SELECT id FROM orders WHERE amount > 0; -- why", name: custom}
  - not_null: {column: absent, name: no column}
  - not_null: {column: id, where: "absent = 1", name: bad filter}
  - between: {column: currency, min: 1, name: not a number}
time_column: placed
"""


@pytest.fixture
def shop(request):
    def make(engine):
        engine.run(
            'CREATE TABLE orders (id int, "Group By" int, amount int, currency varchar(9), '
            "placed timestamp)",
            "CREATE TABLE customers (id int, spent int)",
            "INSERT INTO customers VALUES (10, 100), (11, 45)",
        )
        engine.insert("orders", ROWS)
        return engine

    return make


def test_each_kind_counts_its_failures(engine, shop, api):
    shop(engine).attach(api, CHECKS)
    engine.scan()
    assert engine.checks("orders") == {
        "nulls": ("fail", 1),
        "no nulls": ("pass", 0),
        "warned": ("warn", 1),
        "tolerated": ("pass", 1),
        "filtered": ("pass", 0),
        "unique": ("fail", 2),
        "unique pair": ("pass", 0),
        "accepted": ("fail", 1),
        "accepted numbers": ("fail", 3),
        "between": ("fail", 2),
        "between times": ("fail", 2),
        "latest": ("pass", 0),
        "matches": ("fail", 2),
        "related": ("fail", 1),
        "same name": ("fail", 4),
        "too few": ("fail", 2),
        "enough": ("pass", 0),
        "counts": ("fail", 2),
        "sums": ("pass", 0),
        "custom": ("fail", 2),
        **dict.fromkeys(("no column", "bad filter", "not a number"), ("error", None)),
    }
    assert engine.dataset("orders")["quality"] == "red"
    between = next(each for each in engine.get("orders", "checks") if each["title"] == "between")
    assert len(engine.run(between["query"])) == len(between["fingerprints"]) == 2
    assert all("unchanged" in line for line in engine.attach(api, CHECKS))


@pytest.mark.slow
def test_counts_are_the_same_where_text_is_tested_by_value(postgres, shop, api, monkeypatch):
    monkeypatch.setattr(counting, "GROUPED_FROM_ROWS", 0)
    test_each_kind_counts_its_failures(postgres, shop, api)


def test_one_broken_check_spoils_no_other_and_quotes_no_value(postgres, shop, api):
    shop(postgres).attach(
        api,
        """---
dataset: orders
checks:
  - not_null: id
  - matches: {column: currency, pattern: "(", name: broken}
  - sql: {query: "SELECT 1 FROM orders WHERE currency::int > 0", name: cast}
""",
    )
    scan = postgres.scan()
    assert scan["tally"] == {"pass": 1, "error": 2}
    assert "invalid input syntax" in str(scan) and "EUR" not in str(scan)
    assert postgres.dataset("orders")["quality"] == "yellow"


@pytest.mark.parametrize(
    ("message", "masked"),
    [
        ('invalid input for integer: "Ann "x" Lee"', "invalid input for integer: ***"),
        ('column "amount" does not exist', 'column "amount" does not exist'),
        ("Could not convert string 'o'brien' to INT32", "Could not convert string ***"),
        ("Bad int64 value: ann@example.com", "Bad int64 value: ***"),
        ("value 4111111111111111 is out of range\nLINE 2: ann", "value *** is out of range"),
    ],
)
def test_values_in_errors_are_masked(message, masked):
    assert without_values(message, 'SELECT "amount" FROM orders') == masked


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "SELECT 1; DROP TABLE orders",
        "SELECT 1; COMMIT",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT * INTO copy FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT pg_catalog.set_config('transaction_read_only', 'off', false)",
        "SELECT nextval('ids')",
        "SELECT 'open",
    ],
)
def test_only_one_reading_select_is_accepted(sql):
    with pytest.raises(WarehouseError):
        one_select(sql, "postgres", None)


@pytest.mark.parametrize("text", ["1=1) OR (1=1", "true UNION SELECT 1", "true LIMIT 0", "a; b"])
def test_a_filter_is_one_condition(text):
    with pytest.raises(WarehouseError):
        one_condition(text, "postgres")


def test_the_session_itself_refuses_to_write(engine, shop, api):
    shop(engine).attach(api)
    with opened(Source.objects.get(), timezone.now()) as warehouse:
        for sql in ("DELETE FROM orders", "SELECT 1; COMMIT; DELETE FROM orders"):
            with pytest.raises(WarehouseError):
                warehouse.query(sql)
    assert engine.run("SELECT count(*) FROM orders") == [(4,)]


def test_a_function_cannot_write_and_queries_are_tagged_timed_and_capped(postgres, shop, api):
    shop(postgres).run(
        "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'"
    )
    checks = """timeout: 1s
daily_limit: 1s
---
dataset: orders
checks:
  - sql: {query: SELECT wipe(), name: writes}
  - sql: {query: "SELECT pg_sleep(9)", name: slow}
  - sql: {query: "SELECT 1 WHERE current_query() NOT LIKE '%/* head' || 'water */%'", name: tag}
"""
    postgres.attach(api, checks)
    scan = postgres.scan()
    assert postgres.checks("orders") == {
        "writes": ("error", None),
        "slow": ("error", None),
        "tag": ("pass", 0),
    }
    assert 1 <= scan["query_seconds"] < 5
    assert postgres.run("SELECT count(*) FROM orders") == [(4,)]
    assert "query time for today" in postgres.scan()["error"]


def test_credentials_are_never_stored_plain_shown_or_returned(postgres, api):
    postgres.url = postgres.url.replace(postgres.password, "wr0ng-pa55")
    told = postgres.attach(api)
    scan = postgres.scan()
    assert "authentication failed" in scan["error"]
    source = Source.objects.get()
    pages = [api.page(path) for path in (f"/settings/sources/{source.id}/", "/sources/")]
    stored = serializers.serialize("json", [source, *Scan.objects.all(), *AuditEntry.objects.all()])
    assert "wr0ng" not in str([told, scan, pages, stored, api.get("sources")])


def test_only_an_admin_adds_a_source_or_lets_sql_run(duck, shop, api, signed_in):
    shop(duck).attach(api)
    duck.scan()
    editor = InProcessApi(create_token("editor", "editor", OPERATOR))
    assert b"Only an admin" in editor.try_apply(f"source: mine\nurl: {duck.url}").content
    definition = "dataset: orders\nchecks: [not_null: {column: id, where: 'id = %s', name: mine}]"
    editor.apply(definition % 1)
    assert duck.dataset("orders")["quality"] == "unknown"
    assert "approval" in duck.scan()["faults"][0]["message"]
    rule, admin = CheckRule.objects.get(), signed_in("admin")
    path = f"/settings/approvals/checks/{rule.id}/"
    assert admin.post(path, {"version": "an older one"}).status_code == 409
    admin.post(path, {"version": rule.defined_at.isoformat()})
    assert duck.sweep()["tally"] == {"pass": 1}
    editor.apply(definition % 2)
    assert duck.checks("orders") == {}
    assert duck.scan()["tally"] == {"error": 1}


def test_checks_follow_loads_and_schedules_and_an_overdue_one_is_not_green(
    duck, shop, api, time_machine
):
    checks = "---\ndataset: orders\nchecks: [not_null: id, row_count: {min: 1, every: 2h}]"
    shop(duck).attach(api, checks)
    assert duck.sweep()["tally"] == {"pass": 2}
    assert duck.sweep() is None

    def later(**span):
        time_machine.move_to(timezone.now() + timedelta(**span))
        api.settle()

    later(minutes=6)
    assert duck.sweep()["tally"] == {}
    duck.insert("orders", ROWS[:1])
    later(minutes=6)
    assert duck.sweep()["tally"] == {"pass": 1}
    assert duck.dataset("orders")["quality"] == "green"
    later(hours=2, minutes=17)
    assert duck.dataset("orders")["quality"] == "green"
    later(minutes=2)
    assert duck.dataset("orders")["quality"] == "unknown"
    assert duck.sweep()["tally"] == {"pass": 1}
    assert duck.dataset("orders")["quality"] == "green"


def test_removing_a_failing_check_ends_its_incident(duck, shop, api):
    shop(duck).attach(api, "---\ndataset: orders\nchecks: [unique: id, not_null: id]")
    duck.scan()
    assert len(api.incidents()) == 1
    api.apply("dataset: orders\nchecks: [not_null: id]")
    assert (api.incidents(), duck.dataset("orders")["quality"]) == ([], "green")
    assert list(duck.checks("orders")) == ["id is never null"]
    assert CheckResult.objects.count() == 2


@pytest.mark.parametrize(
    ("check", "advice"),
    [
        ("not_nul: id", "Did you mean not_null?"),
        ("between: {column: id}", "Give min, max or both"),
        ("between: {column: id, min: 2, max: 1}", "must not be above"),
        ("unique: {column: id, warn: lots}", "a share such as"),
        ("accepted_values: {column: id}", "values: This field is required"),
        ("sql: DROP TABLE orders", "one SELECT"),
        ("relationships: {column: id, to: nowhere}", "No dataset is named"),
    ],
)
def test_a_bad_check_is_refused_with_its_line(duck, shop, api, check, advice):
    shop(duck)
    text = f"source: warehouse\nurl: {duck.url}\n---\ndataset: orders\nchecks:\n  - {check}"
    detail = api.try_apply(text).json()["detail"]
    assert advice in detail and "line 6" in detail
    assert not Source.objects.exists() and not Event.objects.exists()


@pytest.mark.slow
def test_the_browser_adds_a_source_a_check_and_a_suggestion(duck, api, signed_in):
    duck.run("CREATE TABLE orders AS SELECT range AS id, range % 3 AS size FROM range(50)")
    admin, given = signed_in("admin"), {"name": "warehouse", "url": duck.url}
    tried = admin.post(
        "/settings/sources/new/", given | {"test": 1}, headers={"HX-Request": "true"}
    )
    assert b"It shows 1 table" in tried.content and not Source.objects.exists()
    admin.post("/settings/sources/new/", given)
    duck.sweep()
    page = f"/datasets/{duck.dataset('orders')['id']}/"
    assert "id is unique" in api.page(page, tab="checks")
    admin.post(f"{page}checks/accept/", {"suggestion": "unique id"})
    added = admin.post(f"{page}checks/new/?kind=between", {"columns": "size", "max": "1"})
    admin.post(f"{page}scan/edit/", {"drift": "size"})
    duck.sweep()
    assert duck.checks("orders") == {"id is unique": ("pass", 0), "size is at most 1": ("fail", 16)}
    admin.post(f"{added.url}edit/", {"columns": "size", "max": "2"})
    duck.scan()
    assert duck.checks("orders") == {"id is unique": ("pass", 0), "size is at most 2": ("pass", 0)}

    seen, waiting = set(), ["/sources/", page]
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            response = admin.get(path)
            assert response.status_code == 200, path
            for link in re.findall(r'href="([^"#]+)"', response.content.decode()):
                link = (path.partition("?")[0] * link.startswith("?") + link).replace("&amp;", "&")
                waiting += [link] * bool(re.search("sources|check|profile|drift|scan", link))
    assert len(seen) > 20
