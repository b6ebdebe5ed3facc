import json
import textwrap

import pytest
import yaml
from django.utils import timezone

from catalog.contracts.applying import bind_waiting
from catalog.models import Contract
from catalog.parsing.odcs import read_contract
from tests import needs
from tests.contracts import FINANCE, check, contract, orders_load
from tests.dbt_artifacts import catalog, manifest, node, result, run_results, send
from tests.factories import minutes

DAILY = {"slaProperties": [{"property": "latency", "value": 1, "unit": "d"}]}


@pytest.fixture
def orders(api, clock):
    api.send(orders_load())
    api.apply(contract())
    api.apply(FINANCE)


def summary(answer):
    changes = [
        (c["change"], c["risk"], [w["name"] for w in c["consumers"]]) for c in answer["changes"]
    ]
    return answer["result"], changes


def test_every_public_contract_imports_and_comes_back_whole(api):
    refused = []
    for path in sorted(needs.shared("corpus/odcs").rglob("*.y*ml")):
        text = path.read_text()
        if api.try_apply(text).status_code != 200:
            refused.append(path.stem)
            continue
        stored = Contract.objects.get()
        assert api.page(f"{stored.get_absolute_url()}odcs.yaml") == text, path
        assert api.page(stored.get_absolute_url())
        assert api.apply(text)[0].endswith("unchanged"), path
        stored.delete()
    assert refused
    assert all("invalid" in name or "extra_top_level" in name for name in refused), refused


def test_a_broken_contract_gets_each_error_with_its_line(api):
    text = contract(mode="SIDEWAYS", coupon={"logicalType": "words"}).replace("status", "state")
    response = api.try_apply(text)
    assert response.status_code == 400
    lines = text.splitlines()
    for key, at in (("state", "state:"), ("logicalType", "words"), ("customProperties", "customP")):
        number = next(n for n, line in enumerate(lines, 1) if at in line)
        assert f"defs.yml, line {number}: {key}:" in response.content.decode()
    assert "status: It is required" in response.content.decode()


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, ("pass", [])),
        (
            {"amount_cents": "int64"},
            ("pass", [("amount_cents widens from int32 to int64", "low", ["Finance"])]),
        ),
        (
            {"amount_cents": "int16"},
            ("fail", [("amount_cents narrows from int32 to int16", "high", ["Finance"])]),
        ),
        ({"currency": None}, ("fail", [("currency is removed", "high", ["Finance"])])),
        ({"coupon": None}, ("pass", [("coupon is removed", "high", [])])),
        ({"note": "text"}, ("pass", [("note is added", "low", [])])),
        (
            {"coupon": "int32", "mode": "NONE"},
            ("fail", [("coupon changes from text to int32", "high", [])]),
        ),
    ],
)
def test_a_check_names_each_change_and_who_needs_it(api, orders, changed, expected):
    assert summary(check(api, contract=contract(**changed))) == expected


def test_a_changed_unit_is_for_a_person_to_judge(api, orders):
    def in_unit(unit):
        return contract(
            amount_cents={
                "physicalType": "int32",
                "customProperties": [{"property": "unit", "value": unit}],
            }
        )

    api.apply(in_unit("cents"))
    said = "amount_cents means 'euros', and meant 'cents'"
    assert summary(check(api, contract=in_unit("euros"))) == (
        "pass",
        [(said, "review", ["Finance"])],
    )


@pytest.mark.parametrize(
    ("mode", "answer"), [("BACKWARD", "pass"), ("BACKWARD_TRANSITIVE", "fail")]
)
def test_a_transitive_mode_holds_against_every_version(api, mode, answer):
    api.apply(contract(mode))
    api.apply(contract(mode, "2.0.0", coupon=None))
    assert check(api, contract=contract(mode, "3.0.0", coupon="int32"))["result"] == answer


def test_its_freshness_is_monitored_once_its_dataset_comes(api, clock):
    assert "not bound yet" in api.apply(contract(more=DAILY))[0]
    api.send(orders_load())
    bind_waiting(timezone.now())
    clock(23 * 60)
    assert api.dataset("orders")["timeliness"] == "green"
    clock(25 * 60)
    assert api.dataset("orders")["timeliness"] == "red"


def test_a_rule_that_cannot_run_says_why(api, orders):
    api.apply(
        contract(coupon={"quality": [{"type": "custom", "engine": "soda", "implementation": "x"}]})
    )
    assert "It is written for soda." in api.page(Contract.objects.get().get_absolute_url())


def test_a_schema_that_departs_is_a_finding_until_the_contract_agrees(api, orders, clock):
    clock(10)
    api.send(orders_load(minutes(10), amount_cents="text"))
    assert api.dataset("orders")["quality"] == "red"
    [incident] = api.incidents()
    assert "departs from its contract" in json.dumps(api.get(f"incidents/{incident['id']}"))
    clock(20)
    api.apply(contract(version="2.0.0", amount_cents="text"))
    assert api.get("gate", dataset="orders")["answer"] == "yes"


def test_a_new_version_has_until_the_next_load(api, orders, clock):
    clock(10)
    api.apply(contract(version="1.1.0", note="text"))
    clock(15)
    assert (api.incidents(), api.get("gate", dataset="orders")["answer"]) == ([], "yes")
    api.send(orders_load(minutes(15)))
    assert api.get("gate", dataset="orders")["answer"] == "no"


def test_a_consumer_may_expect_an_older_version(api, orders, clock):
    api.apply(FINANCE + "version: 1.0.0")
    api.apply(contract(version="2.0.0", amount_cents="text"))
    clock(10)
    api.send(orders_load(minutes(10), amount_cents="text"))
    [reason] = api.get("gate", dataset="orders")["reasons"]
    assert "version 1.0.0, which Finance expects" in reason["text"]


def test_a_table_that_is_renamed_fails_for_its_consumers(api, orders):
    def named(table):
        return contract().replace("- name: orders", f"- name: orders\n  physicalName: {table}")

    assert summary(check(api, contract=named("public.orders"))) == ("pass", [])
    assert check(api, contract=named("orders_v2"))["result"] == "fail"
    assert "not bound yet" in api.apply(named("orders_v2"))[0]


def test_a_promise_that_ends_is_for_a_person_to_judge(api, orders):
    api.apply(contract(more=DAILY))
    assert check(api, contract=contract(more=DAILY))["notes"] == []
    [note] = check(api, contract=contract())["notes"]
    assert "A load at least every" in note
    [note] = check(api, contract=contract(more=DAILY | {"status": "retired"}))["notes"]
    assert "retired" in note


DOCUMENT = dict(reversed(yaml.safe_load(contract()).items()))
SAVED = {
    "bom and crlf": "\ufeff" + contract().replace("\n", "\r\n"),
    "comments": f"# Ours\n\n---\n{contract()}...\n",
    "indented": textwrap.indent(contract(), "    "),
    "json on a line": json.dumps(DOCUMENT),
    "json with spaces": json.dumps(DOCUMENT, indent=4),
    "json with tabs": json.dumps(DOCUMENT, indent="\t"),
}


@pytest.mark.parametrize("style", SAVED)
def test_a_contract_is_the_same_however_it_was_saved(api, orders, style):
    api.apply(SAVED[style])
    assert Contract.objects.get().versions.count() == 2
    assert summary(check(api, contract=SAVED[style])) == ("pass", [])


def test_a_definition_that_speaks_of_a_contract_is_not_one(api, orders):
    api.apply("dataset: orders\ndescription: |\n  apiVersion: v3.1.0\n  kind: DataContract\n")
    assert "DataContract" in api.dataset("orders")["description"]


RAW = node("source.raw", identifier="raw", source_name="shop")


def project(orders="select order_id, currency, coupon from shop.public.raw", **fields):
    checksum = {"name": "sha256", "checksum": str(orders)}
    paid = "select order_id, currency from shop.public.orders"
    return manifest(
        RAW,
        node("model.orders", "source.raw", compiled_code=orders, checksum=checksum, **fields),
        node(
            "model.paid",
            "model.orders",
            compiled_code=paid,
            checksum={"name": "sha256", "checksum": "p"},
        ),
    )


@pytest.fixture
def production(api, clock):
    built = run_results(result("model.orders"), result("model.paid"))
    types = dict.fromkeys(("order_id", "currency", "coupon"), "text")
    send(api, project(), run_results=built, catalog=catalog("model.orders", **types))
    api.apply("{consumer: Finance, reads: orders, fields: [currency], contact: f@example.com}")


def test_a_manifest_is_judged_by_its_compiled_sql_whatever_schema_it_builds_in(api, production):
    assert summary(check(api, manifest=project(schema="pr_12"))) == ("pass", [])
    answer = check(
        api, manifest=project("select order_id, coupon from shop.public.raw", schema="pr_12")
    )
    assert summary(answer) == ("fail", [("currency is removed", "high", ["Finance"])])
    assert answer["changes"][0]["models"] == ["shop.public.paid"]
    answer = check(api, manifest=project("select order_id, currency from shop.public.raw"))
    assert summary(answer) == ("pass", [("coupon is removed", "high", [])])


@pytest.mark.parametrize("sql", ["select * from shop.public.raw", "selec oops from", None])
def test_a_model_whose_columns_cannot_be_told_is_not_a_pass(api, production, sql):
    answer = check(api, manifest=project(sql))
    assert answer["result"] == "unknown"
    assert answer["undetermined"][0].startswith("model.orders: ")


def test_a_removed_model_fails_for_its_consumers(api, production):
    assert check(api, manifest=manifest(RAW))["result"] == "fail"


def test_a_project_that_production_has_not_seen_is_not_a_pass(api):
    assert check(api, manifest=project())["result"] == "unknown"


def test_a_property_takes_what_it_merges_from_several_others():
    text = contract().partition("schema:")[0] + (
        "schema: [{name: t, properties: [&a {name: a, required: true, physicalType: text},"
        " &b {name: b, physicalType: int, description: Both.}, {<<: [*a, *b], name: c}]}]"
    )
    assert read_contract("c.yaml", text).objects[0].properties["c"] == {
        "name": "c",
        "required": "true",
        "physicalType": "text",
        "description": "Both.",
    }
