"""What explains what, and how the suspects rank."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

import headwater
from catalog.models import Asset, MetricSample
from catalog.warehouses.samples import record_samples
from headwater.testing import capture
from incidents.detection.offsets import HARMLESS, Gap, skipped, still_unread
from tests import simulation
from tests.catalog.lineage.bi_servers import SECRET, Metabase, serving
from tests.catalog.lineage.test_tools import TABLES, native, synced
from tests.factories import (
    NOON,
    check_run,
    dataset,
    failure,
    load,
    minutes,
    run_event,
    run_id,
    schema,
)

DAY = 1_440


def titles(api):
    return sorted(incident["title"] for incident in api.incidents())


def investigation(api):
    [incident] = api.incidents()
    return api.get(f"incidents/{incident['id']}")["investigation"]


def consume(hour, first, last, took=25, interval=None, **facets):
    """The START and COMPLETE of a load of the hour before."""
    offsets = [{"partition": "0", "start": str(first), "end": str(last)}]
    topic = dataset("topic", headwater_usage={"offsets": offsets})
    output = dataset("orders", outputStatistics={"rowCount": last - first + 1})
    covered = [minutes(each * 60).isoformat() for each in interval or (hour - 1, hour)]
    facets["nominalTime"] = dict(zip(("nominalStartTime", "nominalEndTime"), covered, strict=True))
    start = run_event("START", minutes(hour * 60), "load")
    end = run_event(
        "COMPLETE", minutes(hour * 60 + took), "load", [topic], [output], run_id(start), **facets
    )
    return start, end


def steady(hours):
    return [e for hour in hours for e in consume(hour, 50_000 + hour * 100, 50_099 + hour * 100)]


def test_a_fault_that_the_pipeline_has_passed_explains_nothing_later(api, clock):
    clock(0)
    api.send(check_run("raw", minutes(-3 * DAY), id=False))
    api.send(*(load("mart", minutes(-day * DAY), ["raw"]) for day in (1, 2, 3, 4)))
    api.apply("{dataset: mart, freshness: {error_after: 23h}}")
    assert titles(api) == ["mart is late", "raw: not_null on id failed"]


@pytest.mark.parametrize(
    ("message", "count"), [("sensor on raw_orders timed out", 1), ("disk full", 2)]
)
def test_a_failure_hours_later_joins_only_a_fault_that_it_names(api, clock, message, count):
    clock(300)
    api.send(load("raw_orders", minutes(-DAY)), load("mart", minutes(-1_200), ["raw_orders"]))
    api.send(failure("raw_orders"), failure("mart", minutes(240), message=message))
    assert len(titles(api)) == count


def test_skipped_offsets_stand_until_they_are_replayed(api, clock):
    clock(60)
    api.send(*steady(range(-3, 0)), *consume(0, 50_090, 50_099))
    assert titles(api) == ["load skipped 90 records of topic"]
    assert api.dataset("orders")["quality"] == "red"
    assert "Its job skipped 90 records of topic." in api.page("/")
    clock(240)
    api.send(*steady([1]), *consume(2, 50_000, 50_040, interval=(-1, 0)))
    assert len(titles(api)) == 1
    api.send(*consume(3, 50_041, 50_089, interval=(-1, 0)))
    assert titles(api) == []


def test_a_run_that_is_reported_late_closes_the_gap_that_it_left(api, clock):
    api.send(*steady([-3, -1]))
    assert len(titles(api)) == 1
    api.send(*steady([-2]))
    assert (titles(api), api.incidents("resolved")) == ([], [])


def test_a_run_that_reads_batch_by_batch_reports_its_whole_range():
    with capture() as sent, headwater.run("load", max_retries=2) as run:
        run.reads("topic", offsets={0: (0, 9), 1: (5, 6)})
        run.reads("topic", offsets={0: (10, 19)})
    offsets = sent.events[-1]["inputs"][0]["inputFacets"]["headwater_usage"]["offsets"]
    assert [(each["start"], each["end"]) for each in offsets] == [("0", "19"), ("5", "6")]
    assert sent.events[-1]["run"]["facets"]["headwater_context"]["maxRetries"] == 2


@given(st.lists(st.integers(0, 200), min_size=4, max_size=4))
def test_what_is_still_unread_is_the_gap_without_what_was_read(ends):
    (first, last), read = sorted(ends[:2]), sorted(ends[2:])
    gaps = skipped([{"0": (-9, first - 1)}], {"0": (last + 1, last + 9)})
    assert gaps == ([Gap("0", first, last)] if last - first >= HARMLESS else [])
    left = {n for gap in still_unread(gaps, {"0": read}) for n in range(gap.first, gap.last + 1)}
    unread = {
        n for gap in gaps for n in range(gap.first, gap.last + 1) if not read[0] <= n <= read[1]
    }
    assert left <= unread
    assert len(unread - left) <= 2 * HARMLESS


def test_new_code_upstream_outranks_the_check_that_noticed(api, clock):
    def built(minute, revision):
        code = {"sourceCodeLocation": {"url": "https://git.example/a", "version": revision}}
        return load("staging", minutes(minute), job_facets=code)

    changed = built(-20, "bbb")
    for minute in (-140, -80):
        api.post(built(minute, "aaa"), load("mart", minutes(minute + 5), ["staging"]))
        api.post(check_run("mart", minutes(minute + 6), id=True))
    api.send(
        changed, load("mart", minutes(-15), ["staging"]), check_run("mart", minutes(-14), id=False)
    )
    first, second = investigation(api)["suspects"]
    assert (first["run_id"], list(second["evidence"])) == (run_id(changed), ["check_failed"])
    assert first["evidence"] == {"code": "It is the first run of revision bbb, after aaa."}


@pytest.mark.parametrize(("queries", "is_suspect"), [("aab", True), ("abc", False), ("aaa", False)])
def test_changed_sql_is_a_suspect_unless_it_always_changes(api, clock, queries, is_suspect):
    for minute, column in zip((-140, -80, -20), queries, strict=True):
        sql = {"sql": {"query": f"select {column} from raw"}}
        api.post(built := load("staging", minutes(minute), job_facets=sql))
        api.post(load("mart", minutes(minute + 5), ["staging"]))
        api.send(check_run("mart", minutes(minute + 6), id=minute != -20))
    evidence = [list(each["evidence"]) for each in investigation(api)["suspects"]]
    assert evidence == [["sql"]] * is_suspect + [["check_failed"]]
    page = api.page(f"/incidents/{api.incidents()[0]['id']}/")
    assert (f"/runs/{run_id(built)}/compare/" in page) == is_suspect


@pytest.mark.parametrize("has_rule", [True, False])
def test_a_late_source_is_the_first_suspect(api, clock, has_rule):
    for hour in range(-4, 1):
        api.post(load("raw", minutes(hour * 60 - 10)))
        api.send(load("mart", minutes(hour * 60 - 5), ["raw"]))
    for name in ("raw", "mart") if has_rule else ("mart",):
        api.apply(f"{{dataset: {name}, freshness: {{error_after: 90m}}}}")
    clock(120)
    [suspect] = investigation(api)["suspects"]
    assert (suspect["title"], list(suspect["evidence"])) == ("raw", ["late"])


@pytest.mark.parametrize(("column", "is_suspect"), [("fee", True), ("amount", False)])
def test_a_dashboard_query_is_a_suspect_if_a_save_changed_it(api, clock, column, is_suspect):
    api.send(*TABLES)
    with serving(Metabase()) as tool:
        api.apply(f"{{metabase: BI, url: '{tool.url}', api_key: {SECRET}}}")
        for selected, saved_at in (("amount", minutes(-9 * DAY)), (column, minutes(-60))):
            query = native(f"select sum({selected}) from s.fct_revenue")
            tool.card(1, "Total", query, saved_at.isoformat())
            tool.dashboard(1, "Board", 1)
            synced(api)
    api.send(check_run("shop.s.fct_revenue", id=False))
    said = [each["evidence"].get("query") for each in investigation(api)["suspects"]]
    assert ("Its query Total was edited by Ana Ruiz." in said) == is_suspect


@pytest.mark.parametrize(("bad_hours", "explained"), [(1, 1), (3, 1 / 3)])
def test_a_load_explains_only_the_hours_that_it_held(api, clock, bad_hours, explained):
    clock(200)
    log = {"command": "load", "lastLines": {"stdout": "ok\nConsumer restarted\ndone"}}
    stages = {"stages": [{"name": "poll the topic", "seconds": 61}]}
    short = consume(0, 50_080, 50_099, took=4, headwater_process=log, headwater_measures=stages)
    api.send(*steady(range(-12, 0)), *short, *steady([1, 2]))
    api.apply(
        "{metric: Revenue, dataset: orders, expression: sum(amount), time_column: at,"
        " parts: {orders: count(*), average_order: avg(amount)}}"
    )
    metric, samples = Asset.objects.get(name="Revenue"), []
    for hour in range(-24 * 21, 3):
        orders = 20 if -1 <= hour < bad_hours - 1 else 100
        parts = {"orders": orders, "average_order": 50}
        at = NOON + timedelta(hours=hour)
        samples.append(MetricSample(metric=metric, period_start=at, value=orders * 50, parts=parts))
    record_samples(metric.id, samples, timezone.now())
    api.settle()

    found = investigation(api)
    said = " ".join(found["what_changed"])
    assert f"Revenue is {bad_hours * 80 / 2_400:.0%} below the same 24 hours a week before" in said
    assert "orders fell by 80% and average order held steady" in said
    assert "a step" in said
    assert found["suspects"][0]["run_id"] == run_id(short[0])
    assert found["suspects"][0]["evidence"].keys() == {
        "skipped_offsets",
        "run_fast",
        "volume",
        "log",
    }
    assert found["explained"] == pytest.approx(explained)
    assert found["to_replay"] == ["2026-03-02T11:00:00Z", "2026-03-02T12:00:00Z"]
    page = api.page(f"/incidents/{api.incidents()[0]['id']}/")
    assert ("look for a second cause" in page) == (explained < 1)
    assert "poll the topic" in page


@pytest.mark.slow
def test_drills_give_one_incident_a_fault_with_its_root_first(api, time_machine, hook):
    def move_to(moment):
        time_machine.move_to(moment, tick=False)

    chance = random.Random(7)
    pipelines = simulation.Pipelines(simulation.estate(50, chance), 7)
    simulation.begin(api, move_to, pipelines, 24, chance)
    hook("on-call", default=True)
    for _ in range(6):
        drill = simulation.drill(api, move_to, pipelines, 24, chance)
        assert (drill.is_one_a_fault, drill.roots_found) == (True, len(drill.faults)), drill


def scanned(minute, *columns):
    table = dataset("staged", schema=schema(*columns))
    return {"eventTime": minutes(minute).isoformat(), "producer": "crawl", "dataset": table}


@pytest.mark.parametrize(("error", "count"), [('no column "amount"', 1), ("no amount_due", 2)])
def test_a_rename_that_a_scan_sees_late_explains_the_failure_that_names_it(
    api, clock, error, count
):
    def built(minute):
        return load("staged", minutes(minute)), load("mart", minutes(minute + 1), ["staged"])

    api.send(*built(-30), scanned(-20, "id", "amount"), check_run("mart", minutes(-19), id=True))
    api.apply("{report: Mart, datasets: mart}")
    api.send(load("staged", minutes(-2)), failure("mart", minutes(-1), ["staged"], error))
    clock(90)
    api.send(scanned(90, "id", "amt"))
    assert len(titles(api)) == count
    assert all("It amount" not in api.page(f"/incidents/{i['id']}/") for i in api.incidents())
    clock(110)
    api.send(*built(100))
    api.send(scanned(110, "id", "amount"))
    clock(111)
    assert (titles(api), api.report("Mart")["status"]) == ([], "green")
