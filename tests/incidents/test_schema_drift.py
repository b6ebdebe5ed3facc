import pytest

from catalog.models import SchemaChange
from catalog.parsing.facts import Column
from catalog.schemas.diffing import compare
from incidents.models import Finding
from incidents.monitors.charts import finding_chart
from tests.contracts import check, contract, orders_load
from tests.factories import dataset, minutes, run_event, run_id
from tests.incidents.histories import DAY, findings, said

BASE = "id int, amount numeric(10,2), city varchar(20), note text"


def columns(text):
    return [Column(*column.split(" ", 1)) for column in text.split(", ")]


def writes(text, minute, job="build", kind="COMPLETE"):
    fields = [{"name": column.name, "type": column.type} for column in columns(text)]
    return run_event(kind, minutes(minute), job, outputs=[dataset("t", schema={"fields": fields})])


def versions(api):
    return api.get(f"datasets/{api.id_of('t')}/schemas")["results"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a int", "a int, b text", [("added", False)]),
        ("a int, b text", "a int", [("removed", True)]),
        ("a int", "a bigint", [("retyped", False)]),
        ("a bigint", "a int", [("retyped", True)]),
        ("a int", "a text", [("retyped", True)]),
        ("a varchar(10)", "a varchar(20)", [("retyped", False)]),
        ("a numeric(10,2)", "a numeric(10,0)", [("retyped", True)]),
        ("a text", "a varchar(5)", [("retyped", True)]),
        ("a varchar(5)", "a text", [("retyped", False)]),
        ("a VARCHAR, b NUMBER", "a VARCHAR(16777216), b NUMBER(38,0)", []),
        ("a timestamptz", "a timestamp", [("retyped", True)]),
        ("a array<int>", "a array<string>", [("retyped", True)]),
        ("a int[]", "a _int8", [("retyped", False)]),
        ("a map<string,int>", "a map<string,string>", [("retyped", True)]),
        ("a int not null", "a int null", [("nullability", True)]),
        ("a Nullable(Int32)", "a int NOT NULL", [("nullability", False)]),
        ("a int, user_id int", "a int, customer_id int", [("renamed", True)]),
        ("a int, city text", "a int, born date", [("removed", True), ("added", False)]),
        ("a int4, b character varying, c float8", "C double, B STRING, A IntegerType", []),
        ("a timestamp with time zone, b text[]", "a TIMESTAMP_TZ(9), b array<string>", []),
    ],
)
def test_each_difference_is_safe_or_breaking(before, after, expected):
    found = compare(columns(before), columns(after))
    assert [(each.kind, each.is_breaking) for each in found] == expected


@pytest.mark.parametrize(
    ("namespace", "before", "after", "is_change"),
    [
        ("bigquery", "INT64", "INTEGER", False),
        ("bigquery", "ARRAY<BIGINT>", "ARRAY<SMALLINT>", False),
        ("bigquery", "INT64", "STRING", True),
        ("snowflake://acme-eu", "NUMBER(38,0)", "INT", False),
        ("snowflake://acme-eu", "DOUBLE", "REAL", False),
        ("snowflake://acme-eu", "NUMBER(38,2)", "INT", True),
        ("postgres://db:5432", "BIGINT", "INTEGER", True),
    ],
)
def test_a_platforms_names_for_one_type_are_no_change(api, namespace, before, after, is_change):
    for minute, type_ in enumerate((before, after)):
        api.send(orders_load(minutes(minute), namespace=namespace, amount_cents=type_))
    changes = SchemaChange.objects.values_list("is_breaking", flat=True)
    assert list(changes) == [True] * is_change
    api.apply(contract(amount_cents=before))
    proposed = contract(version="2.0.0", amount_cents=after)
    assert bool(check(api, contract=proposed)["changes"]) == is_change


def test_a_breaking_change_has_a_version_an_author_and_a_finding_for_a_day(api, clock):
    change = writes("id int, amount numeric(10,2), city varchar(20)", 0)
    api.send(change)
    api.send(writes(BASE, -60), writes(BASE, -120))  # The past may come second.
    new, first = versions(api)
    assert (new["number"], new["run_id"], new["author"]) == (2, run_id(change), "token tests")
    assert (new["is_breaking"], first["differences"], first["column_count"]) == (True, [], 4)
    assert "Removed" in api.page(f"/datasets/{api.id_of('t')}/", tab="schema")
    clock(DAY - 0.02)
    assert said(api) == [("schema_changed", "note was removed")]
    assert api.dataset("t")["quality"] == "yellow"
    clock(DAY)
    assert (said(api), len(findings(api))) == ([], 1)


def test_a_safe_change_is_a_version_and_no_finding(api, clock):
    api.send(writes(BASE, -60), writes(f"{BASE}, extra date", 0))
    assert (len(versions(api)), findings(api)) == (2, [])


def test_undoing_a_change_ends_its_finding(api, clock):
    api.send(writes("id int", -60), writes("id text", -30), writes("id int", 0))
    assert (len(versions(api)), len(findings(api)), said(api)) == (3, 1, [])


@pytest.mark.slow
def test_other_spellings_and_partial_lists_are_not_drift(api, clock):
    other = "ID NUMBER(38,0), AMOUNT double, CITY STRING, NOTE STRING"
    for hour in (-300, -200):
        api.send(writes(BASE, hour), writes(other, hour + 1, "spark"))
        api.send(writes("id int", hour + 2, "merge"), writes("id int", hour + 3, kind="FAIL"))
    api.send(writes("id int", 0, kind="START"))
    assert (len(versions(api)), findings(api, kind="schema_changed")) == (1, [])


def test_a_change_that_two_tools_report_is_one(api, clock):
    for minute, text in ((-60, BASE), (-30, "id int, amount numeric(10,2), city varchar(20)")):
        api.send(writes(text, minute), writes(text.upper(), minute + 1, "crawl"))
    assert (len(versions(api)), len(findings(api))) == (2, 1)


LESS = "id int, amount numeric(10,2), city varchar(20)"
HALF = "id int, note text"
MERGE_CITY, MERGE_NOTE = ("id int, city varchar(20)", "merge"), (HALF, "merge")


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([BASE, HALF], []),
        (
            [BASE, HALF, HALF],
            ["amount was removed, city was removed"],
        ),
        ([BASE, MERGE_CITY, MERGE_NOTE], []),
        ([BASE, MERGE_CITY, BASE, ("id int", "merge")], []),
        (
            [BASE, (LESS, "renamed"), ("id int, city varchar(20)", "renamed")],
            ["amount was removed"],
        ),
        ([BASE, LESS, BASE, LESS, LESS], []),
        ([BASE, LESS, BASE, LESS, LESS, LESS], ["note was removed"]),
        ([BASE, LESS, BASE, LESS, BASE, LESS, LESS, LESS], []),
        (["a int", "a text", "a int", "a text"], ["a changed from int to text"]),
        ([BASE, LESS, f"{LESS}, note int"], ["note was removed"]),
        ([BASE, (LESS, "other"), LESS], ["note was removed"]),
    ],
)
@pytest.mark.slow
def test_a_partial_list_is_told_from_a_change_that_stands(api, clock, history, expected):
    steps = [(each, "build") if isinstance(each, str) else each for each in history]
    *earlier, last = (writes(text, at - 20, job) for at, (text, job) in enumerate(steps))
    api.send(*earlier)
    api.send(last)
    assert [summary for _, summary in said(api, kind="schema_changed")] == expected


def test_a_column_that_once_came_back_can_be_removed_again(api, clock):
    history = ((BASE, -60), (LESS, -50), (BASE, -49), (LESS, 0))
    api.send(*(writes(text, day * DAY) for text, day in history))
    assert said(api) == [("schema_changed", "note was removed")]
    columns, flagged = finding_chart(Finding.objects.get(ended_at=None))["data"]
    assert (columns["y"], flagged["y"]) == ([4, 3, 4, 3], [3])
