from datetime import timedelta

import pytest
from django.utils import timezone

from catalog.warehouses import scanning
from incidents.models import Finding
from tests.factories import load

TABLES = ("orders", "fees", "refunds")
WATCHED = "freshness: {error_after: 1h}\nchecks: [unique: id]"


@pytest.fixture
def shop(duck, api):
    duck.run(*(f"CREATE TABLE {name} (id int)" for name in TABLES))
    duck.attach(api, "".join(f"---\ndataset: {name}\n{WATCHED}\n" for name in TABLES))
    duck.scan()
    duck.run(*(f"INSERT INTO {name} VALUES (1)" for name in TABLES))
    duck.scan()
    duck.away = duck.path.with_suffix(".away")
    return duck


def titles(api):
    return sorted(incident["title"] for incident in api.incidents())


def test_an_unreachable_source_is_one_incident(shop, api, time_machine):
    shop.path.rename(shop.away)
    shop.scan()
    assert titles(api) == ["The source warehouse cannot be scanned"]
    assert {shop.dataset(name)["timeliness"] for name in TABLES} == {"unknown"}
    assert {shop.dataset(name)["quality"] for name in TABLES} == {"yellow"}
    for _ in range(2):
        time_machine.move_to(timezone.now() + timedelta(minutes=35))
        shop.sweep()
    [incident] = api.incidents()
    assert Finding.objects.filter(kind="late", incident=incident["id"]).count() == 3
    assert "Cannot connect" in api.page(f"/incidents/{incident['id']}/")

    shop.away.rename(shop.path)
    shop.run(*(f"INSERT INTO {name} VALUES (2)" for name in TABLES), "INSERT INTO fees VALUES (2)")
    shop.scan()
    failed = Finding.objects.get(summary="unique on id failed")
    assert failed.incident_id != incident["id"]
    assert Finding.objects.get(kind="source_down").ended_at


@pytest.mark.slow
def test_a_source_that_comes_and_goes_stays_one_incident(shop, api):
    seen = set()
    for _ in range(2):
        shop.path.rename(shop.away)
        shop.scan()
        seen |= {incident["id"] for incident in api.incidents()}
        shop.away.rename(shop.path)
        shop.scan()
        assert titles(api) == []
    assert len(seen) == 1


@pytest.mark.slow
def test_a_source_that_is_lost_after_its_crawl_is_one_incident(shop, api, monkeypatch):
    run_rules = scanning.run_rules
    monkeypatch.setattr(
        scanning, "run_rules", lambda *given: shop.path.rename(shop.away) and run_rules(*given)
    )
    assert shop.scan()["tally"] == {"error": 3}
    assert titles(api) == ["The source warehouse cannot be scanned"]


@pytest.mark.slow
def test_a_table_whose_pipeline_reports_its_loads_is_late_by_itself(shop, api, time_machine):
    event = load("x") | {"eventTime": timezone.now().isoformat()}
    event["outputs"] = [{"namespace": shop.namespace, "name": f"{shop.prefix}fees"}]
    api.send(event)
    shop.path.rename(shop.away)
    shop.scan()
    time_machine.move_to(timezone.now() + timedelta(minutes=70))
    shop.sweep()
    source, late = titles(api)
    assert source.startswith("The source") and late.startswith("shop.main.fees is")


@pytest.mark.slow
def test_a_real_failure_before_or_after_is_kept_apart_and_red(shop, api):
    shop.run("INSERT INTO fees VALUES (1)")
    shop.scan()
    shop.path.rename(shop.away)
    shop.scan()
    fees = "shop.main.fees: unique on id failed"
    assert titles(api) == ["The source warehouse cannot be scanned", fees]
    assert shop.dataset("fees")["quality"] == "red"
    shop.away.rename(shop.path)
    shop.run("INSERT INTO orders VALUES (1)")
    shop.scan()
    assert titles(api) == [fees, "shop.main.orders: unique on id failed"]
