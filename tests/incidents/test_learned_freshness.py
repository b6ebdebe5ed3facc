import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone

from catalog.models import Status
from incidents.models import Finding, Liveness
from incidents.monitors.charts import finding_chart
from incidents.monitors.outages import note_alive, ping
from incidents.monitors.producers import explained_by
from incidents.monitors.timetables import parse_by
from tests.factories import NOON, dataset, load, minutes, run_event
from tests.incidents.histories import DAY, daily, findings, said

pytestmark = pytest.mark.usefixtures("clock")


def timeliness(api, name="orders"):
    return api.dataset(name)["timeliness"]


def due(api, name="orders"):
    """When the next load will be late, in minutes past noon."""
    return (Status.objects.get(asset=api.id_of(name)).due_at - NOON) / timedelta(minutes=1)


def test_a_schedule_is_learned_said_and_kept_on_both_sides_of_each_deadline(api, clock):
    api.send(*daily())
    status, deadline = Status.objects.get(), due(api)
    assert (status.cadence, status.schedule) == (
        timedelta(1),
        "Usually lands by 06:05 UTC each day",
    )
    assert 18 * 60 + 25 < deadline < 18 * 60 + 40
    for minute, health in [(-0.02, "green"), (0, "yellow"), (DAY - 0.02, "yellow"), (DAY, "red")]:
        clock(deadline + minute)
        assert timeliness(api) == health
    [late] = findings(api)
    assert (late["kind"], late["is_learned"]) == ("late", True)
    assert "No load came between Mon 2 Mar 06:0" in late["detail"]
    assert "Wait for a load" in api.page(f"/findings/{late['id']}/")
    api.send(load("orders", timezone.now(), rows=1_000))
    assert (timeliness(api), said(api), len(findings(api))) == ("green", [], 1)


def test_too_little_history_is_learning_and_never_green(api):
    api.send(*daily(days=5))
    assert timeliness(api) == "unknown"
    assert "Learning" in api.page(f"/datasets/{api.id_of('orders')}/")


def test_a_missed_load_in_imported_history_is_recorded(api):
    loads = daily()
    del loads[5]
    api.send(*loads)
    [missed] = findings(api)
    assert (missed["started_at"][:15], missed["ended_at"][:15]) == (
        "2026-02-25T06:2",
        "2026-02-26T06:0",
    )


def test_a_declared_rule_wins_over_the_schedule(api, clock):
    api.send(*daily())
    api.apply("{dataset: orders, freshness: {error_after: 3d}}")
    clock(2 * DAY)
    assert (timeliness(api), findings(api)) == ("green", [])


@pytest.mark.parametrize(("days_ago", "health", "count"), [(5, "red", 1), (60, "unknown", 0)])
@pytest.mark.slow
def test_long_silent_when_first_seen_is_dormant(api, days_ago, health, count):
    api.send(*daily(at=-days_ago * DAY))
    assert (timeliness(api), len(findings(api))) == (health, count)


def test_a_dormant_dataset_that_wakes_was_never_late(api, clock):
    api.send(*daily(at=-60 * DAY))
    clock(10)
    api.send(load("orders", minutes(10)))
    assert (timeliness(api), findings(api)) == ("green", [])


def test_a_view_without_a_rule_follows_its_worst_table(api, clock):
    view = dataset("both", datasetType={"datasetType": "VIEW"})
    hourly = [load("clicks", minutes(-60 * hour)) for hour in range(80)]
    api.send(*daily(), *hourly, run_event(inputs=["orders", "clicks"], outputs=[view]))
    assert timeliness(api, "both") == "green"
    clock(90)
    assert (timeliness(api, "both"), len(findings(api))) == ("yellow", 1)


@pytest.mark.parametrize(
    ("rule", "loaded", "deadline"),
    [
        ("by: 07:00 Europe/Paris on business days", -7 * 60, 18 * 60),
        # Today's late load is not tomorrow's, but this evening's is.
        ("by: 07:00 Europe/Paris on business days", 0, 18 * 60),
        ("by: 07:00 Europe/Paris on business days", 8 * 60, DAY + 18 * 60),
        ("by: 7am on weekdays, timezone: europe/paris", 4 * DAY, 6 * DAY + 18 * 60),
        # Paris is on summer time from 29 March, and rests on Easter Monday, 6 April.
        ("by: 07:00 Europe/Paris on business days", 25 * DAY, 27 * DAY + 17 * 60),
        ("by: 07:00 Europe/Paris on business days, holidays: fr", 32 * DAY, 35 * DAY + 17 * 60),
        ("cron: 0 */6 * * *, grace: 45m", 10, 6 * 60 + 45),
    ],
)
@pytest.mark.slow
def test_declared_times_turn_red_at_their_deadline(api, clock, rule, loaded, deadline):
    clock(max(loaded, 0))
    api.send(load("orders", minutes(loaded)))
    api.apply(f"{{dataset: orders, freshness: {{{rule}}}}}")
    clock(deadline - 0.02)
    assert timeliness(api) == "green"
    clock(deadline)
    assert (timeliness(api), findings(api)[0]["is_learned"]) == ("red", False)


def test_a_deadline_inside_an_outage_is_unknown_until_the_next_load_is_due(api, clock):
    api.send(*daily(), *daily("fees"), *daily("rates", at=-60))
    deadline = due(api)
    note_alive(minutes(deadline - 60))
    note_alive(minutes(deadline + 60))
    clock(deadline + 60)
    assert [timeliness(api, name) for name in ("orders", "rates")] == ["unknown", "green"]
    assert [each["summary"] for each in findings(api)] == ["Headwater was down for 2 h"]
    assert finding_chart(Finding.objects.get())["data"][-1]["y"] == [120]
    clock(deadline + DAY - 0.02)
    assert timeliness(api) == "unknown"
    clock(deadline + DAY)
    assert timeliness(api) == "yellow"
    assert len(findings(api, kind="outage")) == 1


def test_a_short_restart_is_no_outage(api, clock):
    note_alive(NOON)
    note_alive(minutes(1))
    clock(1)
    assert findings(api) == []


@pytest.mark.slow
def test_a_silent_producer_is_one_finding_that_explains_its_datasets(api, clock):
    names = [f"table_{number}" for number in range(6)]
    other = [event | {"producer": "other"} for event in daily("other", days=8)]
    api.send(*(event for name in names for event in daily(name, days=8)), *other)
    clock(DAY)
    [silent] = findings(api, kind="producer_silent")
    assert "6 datasets" in silent["detail"]
    assert finding_chart(Finding.objects.get(id=silent["id"]))["data"][-1]["name"] == "Flagged"
    explained = Finding.objects.filter(id__in=explained_by(Finding.objects.all()))
    assert sorted(finding.dataset.name for finding in explained) == names
    api.send(load(names[0], minutes(DAY)))
    assert said(api, kind="producer_silent") == []


@pytest.mark.slow
def test_history_imported_in_parts_leaves_no_silence_behind(api):
    events = [event for number in range(6) for event in daily(f"table_{number}", days=12)]
    events.sort(key=lambda event: event["eventTime"])
    for start in range(0, len(events), 4):
        api.send(*events[start : start + 4])
    assert findings(api) == []


@pytest.mark.slow
def test_a_producer_that_still_reports_is_not_silent(api, clock):
    api.send(*(event for number in range(6) for event in daily(f"table_{number}", days=8)))
    clock(DAY, settle=False)
    api.send(load("other", minutes(DAY)))
    assert {kind for kind, _ in said(api)} == {"late"}


@pytest.mark.parametrize(("status", "error"), [(200, ""), (302, "It answered 302.")])
def test_the_heartbeat_is_pinged_only_while_judging_keeps_up(api, clock, status, error):
    calls = []

    class Watcher(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Watcher) as watcher:
        threading.Thread(target=watcher.serve_forever, args=[0.01]).start()
        note_alive(NOON)
        for minute in (0.5, 5):
            ping(f"http://127.0.0.1:{watcher.server_port}/alive", minutes(minute))
        watcher.shutdown()
    assert (calls, Liveness.objects.get().ping_error) == (["/alive"], error)


@pytest.mark.parametrize(
    ("text", "days", "zone"),
    [
        ("07:00 Mon-Fri", "1,2,3,4,5", ""),
        ("7am UTC, Saturday to Monday", "6,0,1", "UTC"),
        ("by 07:00 on business days (Europe/Paris)", "1-5", "Europe/Paris"),
        ("07:00 on mon, thu America/New_York", "1,4", "America/New_York"),
    ],
)
def test_a_due_time_is_read_as_people_write_it(text, days, zone):
    assert parse_by(text) == (f"0 7 * * {days}", zone)
