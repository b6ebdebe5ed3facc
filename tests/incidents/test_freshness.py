from datetime import timedelta

import pytest
from django.utils import timezone

from catalog.ingest.applying import apply_pending, replay_log
from incidents.judging import judge
from incidents.models import Finding, StatusPeriod
from tests.factories import dataset, failure, load, minutes, run_event, run_id

RULE = "{dataset: orders, freshness: {warn_after: 2h, error_after: 4h}}"


@pytest.fixture(autouse=True)
def _orders(api, clock):
    api.send(load("orders"))
    api.apply(RULE)


def timeliness(api, name="orders"):
    return api.dataset(name)["timeliness"]


@pytest.mark.parametrize(
    ("minute", "health"), [(119, "green"), (120, "yellow"), (239, "yellow"), (240, "red")]
)
def test_timeliness_turns_at_each_deadline(api, clock, minute, health):
    clock(minute)
    assert timeliness(api) == health
    assert [i["severity"] for i in api.incidents()] == ([] if health == "green" else [health])


def test_one_incident_opens_worsens_and_closes(api, clock):
    clock(130)
    [opened] = api.incidents()
    clock(300)
    api.send(load("orders", minutes(299)))
    [closed] = api.incidents("resolved")
    assert (timeliness(api), api.incidents()) == ("green", [])
    assert (closed["id"], closed["root_dataset"]) == (opened["id"], api.id_of("orders"))
    assert (closed["opened_at"], closed["resolved_at"]) == (
        "2026-03-02T14:00:00Z",
        "2026-03-02T16:59:00Z",
    )
    periods = StatusPeriod.objects.order_by("id").values_list("timeliness", "ended_at")
    assert list(periods) == [
        ("green", minutes(130)),
        ("yellow", minutes(300)),
        ("red", minutes(300)),
        ("green", None),
    ]


def test_a_load_reported_late_withdraws_the_incident(api, clock):
    clock(130)
    api.send(load("orders", minutes(100)))
    assert (timeliness(api), api.incidents(), api.incidents("resolved")) == ("green", [], [])


def test_a_past_gap_is_recorded_and_a_late_event_corrects_it(api, clock):
    clock(600, settle=False)
    api.send(load("orders", minutes(500)), load("orders", minutes(590)))
    assert [i["severity"] for i in api.incidents("resolved")] == ["red"]
    api.send(load("orders", minutes(200)), load("orders", minutes(320)))
    spans = Finding.objects.order_by("started_at").values_list("started_at", "ended_at", "severity")
    assert list(spans) == [
        (minutes(120), minutes(200), "yellow"),
        (minutes(440), minutes(500), "yellow"),
    ]


def test_a_deadline_waits_for_the_events_received_before_it(api, clock, time_machine):
    clock(119.9)
    api.post(load("orders", minutes(119)))
    time_machine.shift(timedelta(seconds=20))
    judge(timezone.now())
    assert (timeliness(api), api.incidents()) == ("unknown", [])
    apply_pending()
    judge(timezone.now())
    assert (timeliness(api), Finding.objects.count()) == ("green", 0)


def test_a_stopped_worker_gives_unknown(api, clock):
    clock(0.9, settle=False)
    assert timeliness(api) == "green"
    clock(1, settle=False)
    assert timeliness(api) == "unknown"
    assert "The worker has stopped" in api.page("/")


def test_no_rule_or_no_load_is_never_green(api):
    api.send(load("other", inputs=["never_loaded"]))
    api.apply("{dataset: never_loaded, freshness: {error_after: 1h}}")
    assert timeliness(api, "other") == timeliness(api, "never_loaded") == "unknown"


def test_a_failed_run_renews_nothing(api, clock):
    clock(250)
    api.send(failure("orders", minutes(249)))
    assert (timeliness(api), len(api.incidents())) == ("red", 1)


def test_a_looser_rule_withdraws_the_incident(api, clock):
    clock(130)
    api.apply("{dataset: orders, freshness: {error_after: 1d}}")
    assert (timeliness(api), api.incidents()) == ("green", [])


def test_a_streams_progress_is_a_load(api, clock):
    streaming = {"jobType": {"processingType": "STREAMING"}}
    start = run_event("START", job="stream", outputs=["orders"], job_facets=streaming)
    api.send(start)
    for minute in (100, 200, 400, 450):
        clock(minute)
        api.send(run_event("RUNNING", minutes(minute), "stream", run_id=run_id(start)))
    assert timeliness(api) == "green"
    assert list(Finding.objects.values_list("started_at", "ended_at")) == [
        (minutes(320), minutes(400))
    ]


def test_a_dropped_dataset_is_not_on_time(api):
    dropped = dataset("orders", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    api.send(run_event(at=minutes(1), outputs=[dropped]))
    assert (timeliness(api), api.incidents()) == ("unknown", [])


def test_stopping_a_stream_or_another_jobs_backfill_renews_nothing(api, clock):
    streaming = {"jobType": {"processingType": "STREAMING"}}
    beat = run_event("RUNNING", job="stream", outputs=["orders"], job_facets=streaming)
    api.send(beat, load("orders", nominalTime={"nominalStartTime": minutes(-60).isoformat()}))
    clock(250)
    old = {"nominalStartTime": minutes(-9000).isoformat()}
    api.send(run_event(at=minutes(249), job="backfill", outputs=["orders"], nominalTime=old))
    api.send(run_event(at=minutes(249), job="stream", run_id=run_id(beat)))
    assert timeliness(api) == "red"


def test_a_replay_does_not_carry_a_rule_into_the_past(api):
    api.send(load("other", minutes(-900)), load("other", minutes(-2)))
    api.apply(RULE.replace("orders", "other"))
    list(replay_log())
    api.settle()
    assert api.incidents("resolved") == []


def test_a_view_follows_its_stalest_input(api, clock):
    def create_view(name, inputs, minute):
        view = dataset(name, datasetType={"datasetType": "VIEW"})
        return run_event(at=minutes(minute), job=name, inputs=inputs, outputs=[view])

    api.send(load("fees"), create_view("inner", ["fees", "rates"], 0))
    api.send(load("rates"), create_view("outer", ["inner"], 0))
    api.apply(RULE.replace("orders", "outer"))
    clock(250)
    api.send(load("rates", minutes(249)), create_view("outer", ["inner"], 249))
    assert timeliness(api, "outer") == "red"
    assert "outer is late" in [incident["title"] for incident in api.incidents()]
    api.send(load("fees", minutes(248)))
    assert timeliness(api, "outer") == "green"
    assert "outer was late" in [incident["title"] for incident in api.incidents("resolved")]


@pytest.mark.parametrize("failed", ["orders", "never_loaded", "inner"])
def test_a_view_is_delayed_while_the_load_of_an_input_has_failed(api, clock, failed):
    def create_view(name, inputs):
        view = dataset(name, datasetType={"datasetType": "VIEW"})
        return run_event(job=f"create_{name}", inputs=inputs, outputs=[view])

    def run(ending, minute):
        return run_event(ending, minutes(minute), "loader", outputs=[failed])

    api.send(create_view("inner", ["orders", "never_loaded"]), create_view("outer", ["inner"]))
    clock(10)
    assert timeliness(api, "outer") == "green"
    api.send(run("FAIL", 5))
    assert (timeliness(api, "outer"), len(api.incidents())) == ("yellow", 1)
    api.send(run("COMPLETE", 6))
    assert timeliness(api, "outer") == "green"
