from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from django.core import serializers
from django.utils import timezone
from scipy.stats import ks_2samp

from catalog.models import Asset, DriftMeasure, Event, Profile, SourceTable
from catalog.warehouses.samples import against_a_week_before

TABLE = "CREATE TABLE sales (amount double precision, kind varchar(20), sold timestamp NULL)"
HOUR = datetime.now(UTC).replace(minute=0, second=0, microsecond=0, tzinfo=None)


def sell(engine, amounts, kinds=None, hours_ago=5):
    kinds = ["plain"] * len(amounts) if kinds is None else kinds
    at = HOUR - timedelta(hours=hours_ago)
    engine.insert("sales", [(*row, at) for row in zip(amounts, kinds, strict=True)])


def drift(engine):
    return {each["column"]: each for each in engine.get("sales", "drift")}


def numpy_psi(reference, current):
    def shares(counts):
        return np.where(counts, counts / counts.sum(), 1e-4)

    old, new = shares(np.array(reference)), shares(np.array(current))
    return float(np.sum((new - old) * np.log(new / old)))


def everything_stored():
    rows = [*Profile.objects.all(), *DriftMeasure.objects.all()]
    return serializers.serialize("json", rows) + str([bytes(e.body) for e in Event.objects.all()])


def test_a_profile_equals_numpy(engine, api):
    amounts = np.random.default_rng(1).lognormal(3, 1, 1_501)
    engine.run(
        TABLE, "CREATE TABLE few (n int)", "INSERT INTO few VALUES (1), (1), (2), (9), (NULL)"
    )
    sell(engine, [*amounts, None], ["a"] * 1_000 + ["A"] * 500 + [None] * 2)
    engine.attach(api, "---\ndataset: sales\nsensitivity: internal")
    engine.scan()
    [profile] = engine.get("sales", "profiles")["results"]
    amount, kind, sold = profile["columns"]
    assert (profile["row_count"], amount["nulls"], amount["distinct"]) == (1_502, 1, 1_501)
    assert [amount[key] for key in ("min", "max", "mean")] == pytest.approx(
        [amounts.min(), amounts.max(), amounts.mean()]
    )
    for percent, value in amount["quantiles"]:
        assert value == pytest.approx(np.percentile(amounts, percent, method="inverted_cdf"))
    assert amount["histogram"] == np.histogram(amounts, 20)[0].tolist()
    assert [each[1:] for each in kind["top"]] == [["a", 1_000], ["A", 500]]
    assert sold["max"] == (HOUR - timedelta(hours=5)).replace(tzinfo=UTC).timestamp()
    [few] = engine.get("few", "profiles")["results"][0]["columns"]
    assert (few["nulls"], few["distinct"], few["mean"], dict(few["quantiles"])[50]) == (
        1,
        3,
        3.25,
        1,
    )


def test_psi_equals_numpy_and_ks_is_within_a_percent_of_scipy(engine, api):
    random = np.random.default_rng(2)
    old, new = random.lognormal(3, 1, 2_001), random.lognormal(3.7, 1, 1_000)
    engine.run(TABLE)
    sell(engine, old, ["a"] * 1_500 + ["b"] * 501)
    engine.attach(api, "---\ndataset: sales\ntime_column: sold\ndrift: [amount, kind]")
    engine.scan()
    assert drift(engine)["amount"]["psi"] is None and engine.checks("sales") == {}
    sell(engine, [*new, *[None] * 20], ["a"] * 580 + ["b"] * 440, hours_ago=4)
    engine.scan()
    edges = np.quantile(old, np.arange(1, 10) / 10, method="inverted_cdf")
    counts = [np.bincount(np.searchsorted(edges, each), minlength=10) for each in (old, new)]
    found = drift(engine)
    assert found["amount"]["psi"] == pytest.approx(numpy_psi([*counts[0], 0], [*counts[1], 20]))
    assert 0 <= ks_2samp(old, new).statistic - found["amount"]["ks"] + 1e-9 <= 0.01
    assert found["kind"]["psi"] == pytest.approx(numpy_psi([1_500, 501], [580, 440]))
    assert [found[name]["level"] for name in ("amount", "kind")] == ["high", "moderate"]
    assert engine.dataset("sales")["quality"] == "yellow"
    assert "Reference, 2,001 rows" in api.page(
        f"/datasets/{engine.dataset('sales')['id']}/", tab="drift"
    )
    engine.scan()  # No new rows: the warning stands.
    assert engine.checks("sales")["amount does not drift"] == ("warn", None)


@pytest.mark.slow
def test_ids_growing_columns_and_small_samples_raise_no_alarm(duck, api):
    rows = (
        "SELECT range AS order_id, range * 1.5 AS total, md5(range::text) AS token, "
        "to_timestamp(range) AS at FROM range({}, {})"
    )
    duck.run(f"CREATE TABLE sales AS {rows.format(0, 3_000)}", "CREATE TABLE few AS SELECT 1 AS n")
    watched = (
        "---\ndataset: sales\ndrift: [order_id, total, token, at]\n---\ndataset: few\ndrift: n"
    )
    duck.attach(api, watched)
    duck.scan()
    duck.run(f"INSERT INTO sales {rows.format(3_000, 9_000)}", "INSERT INTO few VALUES (7), (8)")
    assert duck.scan()["tally"] == {"pass": 4}
    assert drift(duck)["total"]["psi"] > 0.25
    duck.run("UPDATE sales SET order_id = NULL WHERE order_id % 10 = 0")
    assert duck.scan()["faults"][0]["message"] == "Nulls went from 0.0% to 10.0%."


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([5] * 400, [4] * 400),
        ([0] * 380 + [9] * 20, [1] * 380 + [9] * 20),
        ([None] * 400, [1] * 400),
    ],
)
def test_a_shift_from_one_dominant_value_is_seen(duck, api, old, new):
    duck.run(TABLE)
    sell(duck, old)
    duck.attach(api, "---\ndataset: sales\ntime_column: sold\ndrift: amount")
    duck.scan()
    sell(duck, new, hours_ago=4)
    assert duck.scan()["tally"] == {"warn": 1}


@pytest.mark.slow
def test_the_reference_trails_unless_it_is_pinned(duck, api, time_machine):
    random, began_at = np.random.default_rng(3), timezone.now()
    duck.run(TABLE)
    definition = "---\ndataset: sales\ntime_column: sold\ndrift: amount\n"
    duck.attach(api, definition)
    for step in range(12):
        time_machine.move_to(began_at + timedelta(days=7 * step))
        sell(duck, random.normal(step / 12, 1, 2_000), hours_ago=1 - step * 168)
        duck.scan()
    latest = drift(duck)["amount"]
    assert (latest["reference"], latest["level"]) == ("the last 28 days", "low")
    period = f"{{from: {began_at - timedelta(1):%F}, to: {began_at + timedelta(1):%F}}}"
    duck.attach(api, f"{definition}reference: {period}")
    sell(duck, random.normal(1, 1, 2_000), hours_ago=-11 * 168)
    duck.scan()
    latest = drift(duck)["amount"]
    assert (latest["reference"], latest["level"]) == ("the pinned period", "high")


def test_values_are_kept_only_as_far_as_their_class_allows(duck, api):
    duck.run(TABLE)
    sell(duck, [987654.25] * 300, ["ann@example.com"] * 300)

    def scan_as(sensitivity):
        duck.attach(api, f"---\ndataset: sales\ndrift: [amount, kind]\n{sensitivity}")
        purged = everything_stored()
        SourceTable.objects.update(profiled_at=None)
        duck.scan()
        duck.scan()
        return purged, everything_stored()

    _, stored = scan_as("")
    assert "987654" in stored and "ann@" not in stored
    _, stored = scan_as("sensitivity: internal")
    assert "ann@" in stored
    for stored in scan_as("sensitivity: confidential"):
        assert "987654" not in stored and "ann@" not in stored
    assert duck.get("sales", "profiles")["results"][0]["columns"][0]["distinct"] == 1


def test_a_metric_is_sampled_hourly_and_compared_with_a_week_before(engine, api):
    engine.run(TABLE)
    for hours_ago, amounts in {174: [60, 40], 173: [100], 6: [50], 4: [7], 3: [1]}.items():
        sell(engine, amounts, hours_ago=hours_ago)
    sell(engine, [999], ["test"], hours_ago=6)
    engine.attach(
        api,
        """---
metric: Revenue
dataset: sales
expression: sum(amount)
time_column: sold
filter: kind <> 'test'
parts: {Orders: count(*), Average order: avg(amount)}
""",
    )
    assert engine.scan()["problems"] == []
    metric = Asset.objects.get(kind="metric")
    samples = api.get(f"datasets/{metric.id}/samples", limit=3)["results"]
    # The newest row's hour may be half loaded, and those after it are not zero but unknown.
    assert [(each["value"], each["parts"]["Average order"]) for each in samples] == [
        (7, 7),
        (0, None),
        (50, 50),
    ]
    sell(engine, [114], hours_ago=5)
    engine.scan()
    since = (HOUR - timedelta(hours=6)).replace(tzinfo=UTC)
    revenue, orders, _ = against_a_week_before(metric, since, since + timedelta(hours=2))
    assert (revenue.in_words, orders.values) == ("18% below a week before", [1, 1])
    assert "Average order" in api.page(f"/datasets/{metric.id}/")
