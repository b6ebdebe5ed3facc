from datetime import timedelta

import pytest

from catalog.models import Job
from incidents.models import Finding
from incidents.monitors.charts import finding_chart
from incidents.monitors.jobs import usual_durations
from tests.factories import dataset, minutes, run_event, run_id
from tests.incidents.histories import DAY, findings, runs, said, timed

pytestmark = pytest.mark.usefixtures("clock")


def of_jobs(api):
    return [(kind, words) for kind, words in said(api) if kind not in ("late", "run_failed")]


@pytest.mark.parametrize(
    ("took", "expected"),
    [
        (4, [("run_fast", "took only 4 min, usually 25 min")]),
        (15, []),
        (50, []),
        (51, [("run_slow", "took 51 min, usually 25 min")]),
    ],
)
def test_a_runs_length_is_held_to_the_jobs_own(api, clock, took, expected):
    clock(took, settle=False)
    api.send(*runs(), *timed(0, took))
    assert of_jobs(api) == expected
    for finding in Finding.objects.exclude(job=None):
        assert (finding.dataset.name, finding.observed) == ("orders", took * 60)
        assert finding_chart(finding)["data"][2]["y"] == [took]
    [usual] = usual_durations([Job.objects.get().key], before=minutes(0)).values()
    assert usual == (timedelta(minutes=25), timedelta(minutes=26))


def test_a_run_is_flagged_while_it_runs_and_keeps_its_finding_when_it_ends(api, clock):
    [start] = timed(0, None)
    api.send(*runs(), start)
    clock(49.98)
    assert of_jobs(api) == []
    clock(50)
    [stuck] = findings(api, kind="run_stuck")
    assert (stuck["run_id"], stuck["dataset"]) == (run_id(start), api.id_of("orders"))
    clock(70)
    api.send(run_event(at=minutes(70), outputs=["orders"], run_id=run_id(start)))
    assert [each["id"] for each in findings(api, kind="run_slow")] == [stuck["id"]]
    clock(DAY + 25)
    api.send(*timed(DAY, 25))
    assert of_jobs(api) == []


@pytest.mark.parametrize("lesson", ["normal", "new-normal"])
@pytest.mark.slow
def test_a_long_run_called_normal_while_it_runs_is_not_flagged_again(api, clock, lesson):
    [start] = timed(0, None)
    api.send(*runs(), start)
    clock(60)
    [stuck] = findings(api, kind="run_stuck")
    assert api.request("POST", f"/api/v1/findings/{stuck['id']}/{lesson}").status_code == 200
    clock(70)
    assert of_jobs(api) == []
    api.send(run_event(at=minutes(70), outputs=["orders"], run_id=run_id(start)))
    assert of_jobs(api) == []


def test_a_weekly_long_run_and_a_short_jobs_swings_are_usual(api):
    weekly = [e for d in range(1, 50) for e in timed(-d * DAY, 120 if d % 7 == 1 else 10)]
    quick = [e for h in range(1, 30) for e in timed(-h * 60, 2 if h == 1 else 0.1, "q", ())]
    api.send(*weekly, *quick)
    assert of_jobs(api) == []


def test_a_declared_length_needs_no_history(api, clock):
    api.send(*timed(0, None))
    api.apply("{job: build, monitors: {max_duration: 10m}}")
    clock(9.98)
    assert of_jobs(api) == []
    clock(10)
    assert of_jobs(api) == [
        ("run_stuck", "was still running after 10 min, over its limit of 10 min")
    ]


@pytest.mark.parametrize(("failing", "is_found"), [((2, 5, 8, 11, 14), True), (range(2, 9), False)])
@pytest.mark.slow
def test_a_job_that_fails_on_and_off_has_a_low_success_rate(api, failing, is_found):
    endings = {hour: "FAIL" if hour in failing else "COMPLETE" for hour in range(1, 70)}
    api.send(*(e for hour, ending in endings.items() for e in timed(-hour * 60, 1, ending=ending)))
    found = [("success_rate", "succeeded in 75% of its last 20 runs, usually 100%")]
    assert of_jobs(api) == (found if is_found else [])


def reporting(day, rejected=2, revenue=50_000.5):
    usage = {"headwater_usage": {"rejectedRows": rejected}}
    output = dataset("orders", outputStatistics={"rowCount": 1_000 - rejected}, **usage)
    metrics = {"metrics": [{"name": "revenue", "value": revenue, "unit": "EUR"}]}
    return run_event(at=minutes(day * DAY), outputs=[output], headwater_measures=metrics)


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ({"rejected": 6, "revenue": 47_000}, []),
        ({"rejected": 80}, [("rejected_rows", "rejected 80 rows of orders (8%), usually 0.2%")]),
        (
            {"revenue": 20_000},
            [("metric", "reported revenue of 20,000 EUR, usually 50,000 (60% below)")],
        ),
    ],
)
@pytest.mark.slow
def test_what_runs_report_is_held_to_its_history(api, today, expected):
    api.send(*(reporting(day) for day in range(-20, 0)), reporting(0, **today))
    assert said(api) == expected
    assert api.dataset("orders")["quality"] == ("yellow" if expected else "unknown")


def test_a_declared_share_of_rejected_rows_wins(api):
    api.send(reporting(0, rejected=11))
    api.apply("{job: build, monitors: {max_rejected: 1%}}")
    assert api.dataset("orders")["quality"] == "red"


def test_a_streams_lag_delays_its_output_until_it_catches_up(api, clock):
    def beat(minute, lag):
        topic = dataset("topic", headwater_usage={"lagSeconds": lag})
        streaming = {"jobType": {"processingType": "STREAMING"}}
        return run_event("RUNNING", minutes(minute), "s", [topic], ["orders"], run, streaming)

    run = run_id(run_event())
    api.send(*(beat(minute, 5) for minute in range(-200, -90)))
    api.send(*(beat(minute, 1_800) for minute in range(-90, 0)))
    assert said(api) == [("lag", "is 30 min behind on topic, usually 5 s")]
    assert api.dataset("orders")["timeliness"] == "yellow"
    api.send(beat(0, 6))
    assert said(api) == []


def test_a_failed_reconciliation_gives_both_totals(api):
    outcome = {"assertion": "reconciliation", "success": False, "expected": "1000", "actual": "940"}
    api.send(
        run_event(outputs=[dataset("orders", dataQualityAssertions={"assertions": [outcome]})])
    )
    finding = Finding.objects.get()
    assert (finding.kind, finding.detail) == (
        "reconciliation",
        "Expected 1,000 and found 940: 60 short.",
    )
    assert (api.dataset("orders")["quality"], len(finding_chart(finding)["data"])) == ("red", 3)
