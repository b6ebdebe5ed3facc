import json

import pytest
from django.utils import timezone

from accounts.actors import OPERATOR
from accounts.models import AuditEntry
from accounts.tokens import create_token
from catalog.ingest.applying import apply_pending
from catalog.models import QueuedEvent
from catalog.warehouses import scheduling
from tests.api import InProcessApi
from tests.contracts import FINANCE, ORDERS, contract, orders_load
from tests.factories import assertions, check_run, dataset, load, minutes, run_event
from tests.warehouses import DuckDB


@pytest.fixture(autouse=True)
def _chain(api, clock):
    api.send(orders_load(), load("mart", inputs=["orders"]), load("other"))


def gate(api, name, **asked):
    found = api.get("gate", dataset=name, **asked)
    return found["answer"], *(reason["kind"] for reason in found["reasons"])


def hold(api, action, name="orders", status=200, **fields):
    path = f"/api/v1/datasets/{api.id_of(name)}/gate/{action}"
    response = api.request("POST", path, json.dumps({"reason": "Doubled rows"} | fields))
    assert response.status_code == status, response.content
    api.settle()


def test_a_failing_check_closes_it_there_and_downstream_until_it_passes(api, clock):
    assert gate(api, "mart") == ("yes",)
    clock(5)
    api.send(check_run("orders", minutes(1), order_id=False))
    assert gate(api, "orders") == gate(api, "mart") == ("no", "check_failed")
    assert gate(api, "other") == ("yes",)
    api.send(check_run("orders", minutes(2), order_id=True))
    assert gate(api, "mart") == ("yes",)


def test_red_freshness_closes_it_and_yellow_does_not(api, clock):
    api.apply("{dataset: orders, freshness: {warn_after: 1h, error_after: 2h}}")
    clock(90)
    assert gate(api, "mart") == ("yes",)
    clock(121)
    assert gate(api, "mart") == ("no", "late")


def test_a_breaking_schema_change_closes_it(api, clock):
    clock(5)
    api.send(orders_load(minutes(5), amount_cents="text"))
    assert gate(api, "mart") == ("no", "schema_changed")


@pytest.mark.parametrize(
    ("promised", "landed", "answer"),
    [
        ({}, {"amount_cents": "int16"}, "no"),
        ({"amount_cents": "int16"}, {"amount_cents": "int16"}, "yes"),
        ({"currency": None}, {"currency": "int32"}, "no"),  # Finance needs it, promised or not.
        ({"coupon": None}, {"coupon": "int32"}, "yes"),
        (dict.fromkeys(ORDERS), {"coupon": "int32"}, "no"),
    ],
)
def test_a_contract_excuses_only_the_changes_that_it_announced(
    api, clock, promised, landed, answer
):
    api.apply(contract(**promised))
    api.apply(FINANCE)
    clock(5)
    api.send(orders_load(minutes(5), **landed))
    assert gate(api, "mart")[0] == answer


def test_a_failure_that_is_stored_and_not_yet_judged_is_not_a_yes(api, clock):
    clock(5)
    api.post(check_run("orders", minutes(1), order_id=False))
    apply_pending()
    assert gate(api, "orders") == ("unknown", "not_judged")
    api.settle()
    assert gate(api, "orders") == ("no", "check_failed")


def test_quarantine_shows_everywhere_pages_nobody_and_outlasts_an_override(api, clock):
    api.apply("{report: Revenue, datasets: [mart]}")
    hold(api, "quarantine")
    hold(api, "override", "mart", duration="1h")
    assert gate(api, "mart") == ("no", "quarantined")
    orders = api.id_of("orders")
    for page in (
        api.page("/catalog/", q="orders"),
        api.page("/lineage/", focus=orders),
        api.page(f"/datasets/{orders}/"),
    ):
        assert "Quarantined" in page
    assert api.report("Revenue")["status"] in ("red", "yellow")
    clock(5)
    assert [each["level"] for each in api.incidents()] == ["ticket"]
    hold(api, "release")
    assert (gate(api, "mart"), api.incidents()) == (("yes",), [])
    assert "Quarantined" not in api.page("/catalog/", q="orders")


def test_a_quarantined_partition_closes_only_itself(api):
    hold(api, "quarantine", partition="dt=2026-03-01")
    assert gate(api, "orders", partition="dt=2026-03-02") == ("yes",)
    for asked in ("", "dt=2026-03-01", "dt=2026-03-01/hour=2", "country=fr"):
        assert gate(api, "orders", partition=asked) == ("no", "quarantined")


def test_an_override_expires_and_is_audited(api, clock):
    api.send(check_run("orders", order_id=False))
    hold(api, "override", duration="30d", status=400)
    hold(api, "override", duration="1h", reason="", status=400)
    hold(api, "override", duration="1h")
    assert gate(api, "orders") == gate(api, "mart") == ("yes",)
    assert AuditEntry.objects.filter(action="gate.override").count() == 1
    clock(61)
    assert gate(api, "orders")[0] == "no"


def test_only_its_owner_or_an_admin_holds_it(api):
    api.apply("{dataset: orders, owner: Sales}")
    hold(InProcessApi(create_token("editor", "editor", OPERATOR)), "quarantine", status=400)
    assert gate(api, "orders") == ("yes",)


def test_no_answer_is_not_a_yes(api, clock):
    assert gate(api, "ordrs") == ("unknown", "no_dataset")
    api.send(check_run("other", id=True))
    clock(60, settle=False)
    assert gate(api, "orders") == ("unknown", "not_judged")
    clock(9 * 24 * 60)
    assert gate(api, "other") == ("unknown", "check_stale")

    api.post(orders_load(timezone.now()))
    waiting = api.get("gate", dataset="orders", after=timezone.now().isoformat())
    assert (waiting["answer"], waiting["is_settled"]) == ("unknown", False)
    QueuedEvent.objects.update(reason="It broke the parser.")
    assert gate(api, "orders") == gate(api, "mart") == ("unknown", "set_aside")
    assert api.get("gate", dataset="mart")["reasons"][0]["text"].startswith("Upstream: orders: ")
    assert "set_aside" not in gate(api, "other")


def test_a_partition_is_judged_by_its_own_load_and_checks(api, clock):
    clock(10)
    for day, is_sound in ((1, True), (2, False), (3, True)):
        said = assertions(id=is_sound)
        written = dataset(f"clicks/dt=2026-03-0{day}", "s3://lake", dataQualityAssertions=said)
        api.send(run_event(at=minutes(day), job="build_clicks", outputs=[written]))
    answers = [gate(api, "clicks", partition=f"dt=2026-03-0{day}")[0] for day in (1, 2, 3, 4)]
    assert answers == ["yes", "no", "yes", "unknown"]


def test_what_leaves_a_dataset_in_doubt_leaves_those_below_it_so(api, clock):
    clock(5)
    api.post(check_run("orders", minutes(1), order_id=False))
    apply_pending()
    assert gate(api, "mart") == ("unknown", "not_judged")
    api.send(check_run("orders", minutes(2), order_id=True))
    clock(9 * 24 * 60)
    assert gate(api, "mart") == ("unknown", "check_stale")
    hold(api, "override", duration="1h")
    assert gate(api, "mart") == ("yes",)


def test_it_waits_for_the_checks_of_what_it_was_built_from(api, clock, monkeypatch, tmp_path):
    monkeypatch.setattr(scheduling, "wake_scanner", lambda source_id: None)
    engine = DuckDB(tmp_path)
    engine.run("CREATE TABLE fees AS SELECT 1 AS id")
    engine.attach(api, "---\n{dataset: fees, checks: [{not_null: id}]}")
    fees = dataset(f"{engine.prefix}fees", engine.namespace)
    engine.scan()
    clock(5)
    api.send(run_event(at=minutes(1), job="fees", outputs=[fees]), load("sums", minutes(2), [fees]))
    waiting = api.get("gate", dataset="sums")
    assert (waiting["answer"], waiting["is_settled"]) == ("unknown", False)
    engine.scan()
    clock(7)
    api.send(run_event(at=minutes(6), job="fees", outputs=[fees]))  # Which it has not read.
    assert (gate(api, "fees"), gate(api, "sums")) == (("unknown", "check_stale"), ("yes",))


@pytest.mark.parametrize(
    ("rule", "is_open"),
    [
        ({"metric": "nullValues", "mustBe": 0}, False),  # No source reaches it.
        ({"metric": "kurtosis", "mustBe": 0}, False),
        ({"metric": "kurtosis", "mustBe": 0, "severity": "warning"}, True),
        ({"type": "text", "description": "Looks right"}, True),
        ({"type": "custom", "engine": "soda"}, True),
    ],
)
def test_a_contracts_rule_that_cannot_run_is_not_a_yes(api, rule, is_open):
    api.apply(contract(coupon={"physicalType": "text", "quality": [rule]}))
    expected = ("yes",) if is_open else ("unknown", "check_error")
    assert gate(api, "orders") == gate(api, "mart") == expected
