import math
from datetime import timedelta

import pytest
from django.utils import timezone

from catalog.models import Asset, MetricSample
from catalog.warehouses.samples import record_samples
from incidents.models import Finding
from incidents.monitors.charts import finding_chart
from tests.factories import dataset, load, minutes, run_event
from tests.incidents.histories import DAY, daily, findings, said

TOMORROW = DAY - 360


@pytest.fixture(autouse=True)
def _orders(api, clock):
    api.send(*daily())


@pytest.fixture
def loads(api, clock):
    """Sends one load a morning, and says whether each left a finding standing."""

    def send(*counts, first=0):
        standing = []
        for day, rows in enumerate(counts, first):
            clock(TOMORROW + day * DAY, settle=False)
            api.send(load("orders", timezone.now(), rows=rows))
            standing.append(bool(said(api, kind="volume")))
        return standing

    return send


def post(api, path, **body):
    response = api.client.post(f"/api/v1/{path}", body, "application/json")
    assert response.status_code < 300, response.content
    api.settle()
    return response.json() if response.content else None


@pytest.mark.parametrize(
    ("rows", "health", "words"),
    [(0, "red", "loaded no rows, usually"), (450, "yellow", "% below"), (2_000, "yellow", "times")],
)
def test_a_bad_load_is_explained_charted_and_mended(api, loads, rows, health, words):
    assert findings(api) == []
    loads(rows)
    finding = Finding.objects.get(kind="volume")
    assert (api.dataset("orders")["quality"], finding.observed) == (health, rows)
    assert words in finding.summary
    assert finding.expected == pytest.approx(1_000, rel=0.05)
    band, _, flagged = finding_chart(finding)["data"]
    assert (band["name"], flagged["y"]) == ("Expected", [rows])
    assert loads(1_000, first=1) == [False]


def test_small_changes_are_not_worth_telling(loads):
    assert loads(850, 1_300) == [False, False]


@pytest.mark.slow
@pytest.mark.parametrize("rows", [0, 550, 2_000])
def test_a_fault_that_lasts_stays_one_finding(api, loads, rows):
    assert loads(*[rows] * 5, 1_000) == [True] * 5 + [False]
    assert len(findings(api, kind="volume")) == 1


@pytest.mark.slow
def test_a_fault_does_not_excuse_its_like_a_week_later(loads):
    assert loads(400, *[1_000] * 6, 400) == [True, *[False] * 6, True]


@pytest.mark.parametrize("rest", [1_000, 600])
@pytest.mark.slow
def test_a_rerun_or_the_rest_of_a_partial_load_mends_it(api, clock, loads, rest):
    loads(400)
    clock(TOMORROW + 30)
    api.send(load("orders", timezone.now(), rows=rest))
    assert said(api) == []


def test_a_catch_up_and_a_backfill_are_no_fault(api, clock):
    def interval(day):
        return {"nominalTime": {"nominalStartTime": minutes(day * DAY - 720).isoformat()}}

    api.send(
        *(load("fees", minutes(d * DAY - 360), rows=500, **interval(d)) for d in range(-20, 1))
    )
    api.send(load("fees", minutes(-5), rows=90_000, **interval(-300)))
    clock(TOMORROW + 2 * DAY, settle=False)
    api.send(load("orders", timezone.now(), rows=3_000))
    assert findings(api, kind="volume") == []


def test_two_jobs_that_load_one_dataset_have_a_band_each(api):
    def fix(day, rows):
        output = dataset("orders", outputStatistics={"rowCount": rows})
        return run_event(at=minutes(-day * DAY), job="fix", outputs=[output])

    api.send(*(fix(day, 50_000) for day in range(1, 20)))
    assert said(api, kind="volume") == []
    api.send(fix(0, 1_000))
    assert len(said(api, kind="volume")) == 1


def test_declared_limits_win(api, loads):
    api.apply("{dataset: orders, monitors: {min_value: 100, max_value: '1,200'}}")
    assert loads(100, 1_200, 1_201) == [False, False, True]
    assert said(api) == [("volume", "loaded 1,201 rows, over its limit of 1,200")]


@pytest.mark.slow
def test_this_was_normal_clears_it_lets_its_like_pass_and_can_be_undone(api, loads):
    loads(500)
    [finding] = findings(api)
    assert post(api, f"findings/{finding['id']}/normal")["dismissed_at"]
    assert (api.dataset("orders")["quality"], api.incidents()) == ("unknown", [])
    [lesson] = api.get(f"datasets/{api.id_of('orders')}/monitors")["lessons"]
    post(api, f"lessons/{lesson['id']}/remove")
    assert [each["id"] for each in findings(api, state="open")] == [finding["id"]]
    post(api, f"findings/{finding['id']}/normal")
    assert loads(1_000, 520, 1_000, 200, first=1) == [False, False, False, True]


def test_the_new_normal_moves_the_band_at_once(api, loads):
    loads(400)
    post(api, f"findings/{findings(api)[0]['id']}/new-normal")
    assert loads(410, 390, 150, first=1) == [False, False, True]


def test_an_excluded_period_withdraws_its_findings(api, loads):
    loads(300, 300, 1_000)
    text = "{dataset: orders, monitors: {exclude: [{from: 2026-03-03, to: 2026-03-04}]}}"
    assert api.apply(text) == ["dataset orders: applied"]
    assert (findings(api), api.apply(text)) == ([], ["dataset orders: unchanged"])
    api.apply("{dataset: orders}")
    assert len(findings(api)) == 1


def test_a_dataset_can_be_tuned_after_it_was_taught(api):
    path = f"datasets/{api.id_of('orders')}/monitors"
    post(api, f"{path}/periods", kind="paused", ends_at=minutes(DAY).isoformat())
    post(api, path, sensitivity="low")
    assert api.get(path)["settings"]["sensitivity"] == "low"


def test_a_pause_is_unknown_and_ends_by_itself(api, clock, loads):
    path, end = f"datasets/{api.id_of('orders')}/monitors/periods", 3 * DAY
    loads(0)
    clock(DAY)
    post(api, path, kind="paused", ends_at=minutes(end).isoformat())
    clock(end - 1)
    assert (api.dataset("orders")["timeliness"], said(api)) == ("unknown", [])
    clock(end + DAY)
    assert said(api) == [("late", "delayed")]


def test_a_retired_dataset_is_never_late_until_it_is_resumed(api, clock):
    clock(2 * DAY)
    api.apply("{dataset: orders, monitors: {retired: true}}")
    clock(30 * DAY)
    assert (api.dataset("orders")["timeliness"], said(api)) == ("unknown", [])
    api.apply("{dataset: orders}")
    clock(31 * DAY)
    assert said(api) == [("late", "delayed")]


def test_a_late_load_called_normal_turns_green_until_the_next_is_due(api, clock):
    clock(DAY)
    post(api, f"findings/{findings(api)[0]['id']}/normal")
    assert api.dataset("orders")["timeliness"] == "green"
    clock(2 * DAY + 60)
    assert said(api) == [("late", "delayed")]


@pytest.mark.slow
def test_a_preview_shows_what_would_have_fired_and_saves_nothing(api, loads, signed_in):
    loads(800, 1_000, 620, 1_000)
    path = f"datasets/{api.id_of('orders')}/monitors"
    changes = {
        level: [f["change"] for f in post(api, f"{path}/preview", sensitivity=level)["findings"]]
        for level in ("high", "normal")
    }
    assert changes == {"high": ["kept", "new"], "normal": ["kept"]}
    assert post(api, f"{path}/preview", min_value=10)["findings"][0]["change"] == "gone"
    assert post(api, f"{path}/preview", warn_after="20h")["count"] > 25
    assert api.get(path)["settings"]["sensitivity"] == "normal"

    browser, form = signed_in("editor"), {"sensitivity": "high"}
    page = browser.post(f"/{path}/edit/", form | {"action": "preview"}).content.decode()
    assert "<strong>2 findings</strong>, against 1" in page
    browser.post(f"/{path}/edit/", form | {"action": "save"})
    assert api.get(path)["settings"]["sensitivity"] == "high"


@pytest.mark.slow
def test_what_yaml_set_is_read_only_until_released(api, signed_in):
    api.apply("{dataset: orders, monitors: {sensitivity: Low}, freshness: {by: '07:00'}}")
    path = f"datasets/{api.id_of('orders')}/monitors"
    refused = api.client.post(f"/api/v1/{path}", {"sensitivity": "high"}, "application/json")
    assert (refused.status_code, b"set by YAML" in refused.content) == (400, True)
    signed_in("editor").post(f"/{path}/edit/", {"action": "release"})
    settings = post(api, path, sensitivity="high")["settings"]
    assert (settings["sensitivity"], settings["by"]) == ("high", "07:00")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("freshness: {by: 25:00}", "Write it like 07:00"),
        ("freshness: {by: 07:00 Europe/Pariss}", "not a time zone"),
        ("freshness: {cron: 0 6 * * *}", "needs a grace period"),
        ("freshness: {cron: 0 6 31 2 *, grace: 1h}", "Write it like 0 6"),
        ("freshness: {by: 07:00, holidays: Narnia}", "country's code"),
        ("monitors: {min_value: 5, max_value: 1}", "not be more than"),
        ("monitors: {sensitivty: low}", "Did you mean sensitivity"),
        ("monitors: {exclude: [{from: 2026-03-05, to: 2026-03-01}]}", "must end after"),
        ("monitors: {pause_until: 2040-01-01}", "within a year"),
    ],
)
@pytest.mark.slow
def test_a_bad_setting_gets_advice(api, text, advice):
    response = api.try_apply(f"{{dataset: orders, {text}}}")
    assert (response.status_code, advice in response.content.decode()) == (400, True)


@pytest.mark.slow
def test_a_metric_that_drops_for_three_hours_overnight_is_one_finding(api):
    def sample(hour):
        value = 5_000 * (1.2 + math.sin(hour / 24 * math.tau)) * (1 + hour % 7 / 100)
        value *= 0.4 if -10 <= hour <= -8 else 1
        return MetricSample(metric=revenue, period_start=minutes(60 * hour), value=value)

    revenue = Asset.objects.create(kind="metric", name="revenue")
    record_samples(revenue.id, [sample(hour) for hour in range(-24 * 22, 0)], timezone.now())
    api.settle()
    finding = Finding.objects.get()
    assert (finding.kind, finding.started_at) == ("metric", minutes(-600))
    assert finding.ended_at - finding.started_at == timedelta(hours=3)
    assert len(finding_chart(finding)["data"][2]["x"]) == 3
