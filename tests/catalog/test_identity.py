"""Aliases, merges and naming rules."""

import pytest

from accounts.actors import OPERATOR
from catalog.identity.suggesting import likely_pairs
from catalog.models import NamingRule
from catalog.parsing.names import environment_of
from tests.dbt_artifacts import manifest, node, send
from tests.factories import WAREHOUSE, dataset, failure, load, minutes, run_event

PROXY, DEV = "postgres://proxy.example:5432", "postgres://dev.example.com:5432"
ALIAS = f"{{alias: 'postgresql://Proxy.example', namespace: '{WAREHOUSE}'}}"


@pytest.mark.parametrize("alias_first", [True, False])
def test_an_alias_makes_one_dataset_whenever_it_comes(api, alias_first):
    if alias_first:
        api.apply(ALIAS)
    api.send(run_event(at=minutes(5), job="b", inputs=["b"], outputs=[dataset("orders", PROXY)]))
    api.send(load("orders", inputs=["a"]))
    assert api.apply(ALIAS) == [f"alias {PROXY}: {'unchanged' if alias_first else 'applied'}"]
    found = api.dataset("orders", PROXY)
    assert (found["namespace"], found["last_loaded_at"]) == (WAREHOUSE, "2026-03-02T12:05:00Z")
    assert api.lineage("orders", "upstream") == ["a", "b"]


def test_tables_at_two_addresses_are_pointed_out_until_they_are_one(api):
    def notes(**fields):
        return "".join(send(api, manifest(node("model.orders")), **fields)["notes"])

    api.send(
        run_event(outputs=[dataset("shop.public.orders", each) for each in (DEV, "mysql://a")])
    )
    assert notes() == ""
    assert f"also known at {WAREHOUSE}. If that is this warehouse" in notes(namespace=PROXY)
    assert "also known" not in notes(namespace=DEV)
    assert b"merge them under Settings" in api.try_apply("{dataset: orders, tier: 1}").content
    api.apply(ALIAS)
    assert notes() == notes(namespace=PROXY) == ""


def test_two_environments_never_merge(api, signed_in):
    link = {"identifiers": [{"namespace": WAREHOUSE, "name": "orders"}]}
    api.send(load("orders"), run_event(outputs=[dataset("orders", DEV, symlinks=link)]))
    assert (
        b"two environments"
        in api.try_apply(f"{{alias: '{DEV}', namespace: '{WAREHOUSE}'}}").content
    )
    both = {"first": f"{DEV}/orders", "second": f"{WAREHOUSE}/orders"}
    assert b"two environments" in signed_in("admin").post("/settings/naming/merge/", both).content
    assert api.id_of("orders") != api.id_of("orders", DEV)
    assert likely_pairs(OPERATOR) == []


def test_a_likely_pair_is_suggested_and_can_be_merged(api, signed_in):
    api.send(run_event(outputs=[dataset("users", "default")]))
    api.send(run_event(outputs=["shop.users", "shop.orders", dataset("shop.orders", PROXY)]))
    api.send(run_event(outputs=[dataset("shop.orders", "mysql://source.example")]))
    pairs = likely_pairs(OPERATOR)
    assert [{one.namespace, other.namespace} for one, other in pairs] == [
        {WAREHOUSE, PROXY},
        {WAREHOUSE, "default"},
    ]
    browser = signed_in("admin")
    assert b"Merge these" in browser.get("/settings/naming/").content
    for one, other in pairs:
        browser.post("/settings/naming/merge/", {"first": one.address, "second": other.address})
    assert api.id_of("shop.orders") == api.id_of("shop.orders", PROXY)
    assert api.dataset("users", "default")["name"] == "shop.users"
    assert likely_pairs(OPERATOR) == []


@pytest.mark.parametrize(
    ("schema", "environment"),
    [
        *(
            (name, "development")
            for name in ("dbt_cloud_pr_12_34", "PR_17", "dev_ana", "ana_dev", "ci")
        ),
        *(
            (name, "production")
            for name in ("staging", "dbt_marts", "devices", "cities", "pr_team")
        ),
    ],
)
def test_a_developers_or_ci_schema_is_not_production(schema, environment):
    assert environment_of(WAREHOUSE, f"shop.{schema}.orders") == environment


def test_a_rule_sets_the_environment_of_past_and_future_datasets(api, signed_in):
    api.send(failure("shop.dbt_ana.orders"))
    api.apply("{rule: people, match: '*.DBT_*.*', environment: dev}")
    api.send(failure("shop.dbt_bo.orders"))
    assert (api.get("datasets")["count"], api.incidents()) == (0, [])
    signed_in("admin").post(f"/settings/naming/rules/{NamingRule.objects.get().id}/remove/")
    api.settle()
    assert (api.get("datasets")["count"], len(api.incidents())) == (2, 2)


def test_rules_mark_temporary_tables_and_fold_shards(api):
    api.send(
        load("tmp_1", inputs=["events_07"]), load("totals", inputs=["tmp_1"]), load("events_07")
    )
    text = "- {rule: t, match: 'tmp_*', temporary: yes}\n- {rule: s, match: 'events_??', fold_into: all_events}"
    api.apply(text)
    assert api.apply(text) == ["rule t: unchanged", "rule s: unchanged"]
    api.send(load("events_08", minutes(9)))
    assert api.lineage("totals", "upstream", depth=1) == ["all_events"]
    assert api.dataset("events_07")["last_loaded_at"] == "2026-03-02T12:09:00Z"
