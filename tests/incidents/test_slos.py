"""Budgets, against figures worked out by hand."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from incidents.detection.budgets import Budget, window_at
from incidents.detection.intervals import length, union, within, without
from incidents.models import Outage
from incidents.status.telling import tell_of_reports_and_objectives
from outbox.delivery import deliver_due
from outbox.models import Site
from tests.factories import NOON, WAREHOUSE, check_run, failure, load, minutes

HOUR = 3_600


def utc(*parts):
    return datetime(2026, *parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("now", "zone", "hours"),
    [
        (utc(3, 15), "Europe/Paris", 743),
        (utc(10, 15), "Europe/Paris", 745),
        (utc(2, 28, 23, 30), "UTC", 672),
        (utc(2, 28, 23, 30), "Europe/Paris", 743),
        (utc(12, 1, 2), "America/New_York", 721),
        (utc(12, 31, 12), "UTC", 744),
    ],
)
def test_a_calendar_month_has_the_hours_that_pass_in_it(now, zone, hours):
    start, end = window_at(now, None, ZoneInfo(zone))
    assert (start <= now < end, end - start) == (True, timedelta(hours=hours))


@given(st.integers(1, 10**7), st.integers(0, 10**5), st.decimals("1", "100", places=3))
def test_rounding_never_turns_a_miss_into_a_hit(good, bad, target):
    budget = Budget(target, good, bad)
    assert (Decimal(budget.attained_percent[:-1]) >= target) == budget.is_met
    assert budget.is_met == (Fraction(good, good + bad) * 100 >= Fraction(target))


spans = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=5)


@given(spans, spans)
def test_sets_of_time_agree_with_sets_of_minutes(ours, theirs):
    a, b = ([(minutes(start), minutes(end)) for start, end in each] for each in (ours, theirs))
    x, y = ({n for start, end in each for n in range(start, end)} for each in (ours, theirs))
    found = (union(a, b), without(union(a), b), within(a, minutes(10), minutes(20)))
    expected = (x | y, x - y, x & set(range(10, 20)))
    assert [length(each) for each in found] == [timedelta(minutes=len(each)) for each in expected]


@pytest.fixture
def at_time(api, time_machine):
    def move_to(moment):
        time_machine.move_to(moment, tick=False)
        api.settle()

    return move_to


def standings(api):
    return {each["name"]: each for each in api.get("slos")["results"]}


def test_a_fault_across_a_month_end_and_a_clock_change_is_split_by_the_sites_calendar(api, at_time):
    Site(id=1, time_zone="Europe/Paris").save()
    at_time(utc(3, 31, 23))  # One hour into April, in Paris.
    api.apply(
        f"""
        - {{dataset: orders, namespace: '{WAREHOUSE}', freshness: {{warn_after: 25h}}}}
        - {{report: Revenue, datasets: orders, target: 99%}}
        - {{slo: Rolling, dataset: orders, target: 99.5%, window: 7d}}
        """
    )
    # Daily at 19:00. That of the 28th comes at 03:00 on the 29th, and that of the 31st never.
    days = [utc(2, 20, 19) + timedelta(days=day) for day in range(39)]
    api.send(*(load("orders", utc(3, 29, 3) if at == utc(3, 28, 19) else at) for at in days))
    april, rolling = (standings(api)[name] for name in ("Revenue", "Rolling"))
    assert (april["good"], april["bad"], april["attained"]) == (0, HOUR, "0.0%")
    assert april["budget_left"] == pytest.approx(1 - 1 / 7.2)
    assert (rolling["bad"], rolling["unknown"], rolling["attained"]) == (10 * HOUR, 0, "94.0%")
    assert "Below target" in api.page(f"/slos/{april['id']}/")
    # March had 743 hours, of which 7 and 2 were late.
    march = api.page(f"/slos/{april['id']}/", earlier=1)
    assert all(text in march for text in ("98.7%", "<strong>9 h<", "<strong>7 h 25 min<", "Missed"))


@pytest.fixture
def watched(api, clock):
    api.send(load("raw"), load("orders", inputs=["raw"]))
    api.apply(
        """
        - {dataset: orders, owner: Sales, freshness: {warn_after: 1h}}
        - {report: Revenue, datasets: orders}
        - {slo: Timely, report: Revenue, target: 90%, window: 1d}
        """
    )


def parts(api, name="Timely"):
    found = standings(api)[name]
    return [found[key] // 60 for key in ("good", "bad", "unknown")]


def test_faults_that_overlap_count_once_and_time_before_monitoring_is_unknown(api, clock, watched):
    clock(120)
    api.send(failure("raw", minutes(30)), failure("orders", minutes(45)))
    assert parts(api) == [30, 90, 1_320]


def test_a_late_event_corrects_the_past(api, clock, watched):
    clock(100)
    api.send(load("orders", minutes(100)))
    assert parts(api)[:2] == [60, 40]
    api.send(load("orders", minutes(50)))
    assert parts(api)[:2] == [100, 0]


def test_an_outage_and_a_stopped_worker_are_unknown_and_never_good(api, clock, watched):
    Outage.objects.create(started_at=minutes(10), ended_at=minutes(20))
    clock(30)
    clock(50, settle=False)
    assert parts(api) == [20, 0, 1_420]


def test_a_false_alarm_spends_nothing(api, clock, watched, act):
    api.send(failure("orders"))
    clock(30)
    assert parts(api)[1] == 30
    act("resolve", cause="false_alarm")
    assert parts(api)[:2] == [30, 0]


def test_quality_counts_from_the_first_check_and_job_success_by_last_attempts(api, clock, watched):
    api.apply(
        """
        - {slo: Right, dataset: orders, signal: quality, target: 99%, window: 1d}
        - {slo: Runs, report: Revenue, signal: job success, target: 75%, window: 1d}
        """
    )
    for minute, passes in ((10, True), (20, False), (25, True)):
        clock(minute)
        api.send(check_run("orders", minutes(minute), id=passes))
    clock(40)
    assert parts(api, "Right") == [25, 5, 1_410]
    interval = {"nominalTime": {"nominalStartTime": NOON.isoformat()}}
    api.send(failure("orders", minutes(1), **interval), load("orders", minutes(2), **interval))
    api.send(failure("orders", minutes(30)), load("orders", minutes(35)))
    runs = standings(api)["Runs"]
    assert (runs["good"], runs["bad"], runs["is_met"], runs["budget_left"]) == (3, 1, True, 0)


def test_a_burn_is_told_once_and_pages_nobody(api, clock, watched, hook):
    chat = hook("chat", default=True)
    for minute in range(0, 130, 10):
        clock(minute)
        tell_of_reports_and_objectives(timezone.now())
        deliver_due()
        assert len(chat.received) == (minute > 60)
    assert (chat.types, chat.received[0]["data"]["is_page"]) == (["slo.fast_burn"], False)


def test_small_faults_that_keep_coming_are_a_slow_burn(api, clock, hook):
    chat = hook("chat", default=True)
    api.apply(
        f"""
        - {{dataset: orders, namespace: '{WAREHOUSE}', freshness: {{warn_after: 1h}}}}
        - {{slo: Timely, dataset: orders, target: 99%, window: 30d}}
        """
    )
    # A minute late each time for three days, of a budget of 432.
    times = [-61 * n for n in range(70)] + [-61 * 70 - 60 * n for n in range(700)]
    api.send(*(load("orders", minutes(minute)) for minute in times))
    tell_of_reports_and_objectives(timezone.now())
    deliver_due()
    assert chat.types == ["slo.slow_burn"]


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ("{slo: a, target: 99%}", "either `dataset` or `report`"),
        ("{slo: a, report: Revenu, target: 99%}", "Did you mean Revenue?"),
        ("{slo: a, report: Revenue}", "It needs `target`"),
        ("{slo: a, report: Revenue, target: 0.99}", "as a percentage"),
        ("{slo: a, report: Revenue, target: 99%, window: 1h}", "window: Give month"),
        ("{slo: a, report: Revenue, target: 99%, signal: speed}", "signal: Select a valid"),
        ("{report: b, datasets: orders, due: soon}", "due: Write it like 07:00"),
    ],
)
def test_a_bad_definition_names_its_key(api, watched, document, problem):
    assert problem in api.try_apply(document).json()["detail"]
