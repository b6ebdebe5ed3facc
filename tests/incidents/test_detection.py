"""The pure detectors, on series of kinds that they were not tuned on."""

import math
import random
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from incidents.detection.freshness import late_after
from incidents.detection.schedules import Hints, learn
from incidents.detection.series import DAY, HOUR, seconds
from incidents.detection.volume import expected_band, is_anomalous
from tests.needs import shared

MONDAY = datetime(2025, 9, 1, tzinfo=UTC)
NEW_YORK = ZoneInfo("America/New_York")


def at(days, hours, zone=UTC, weekdays=range(7), jitter=4):
    chance = random.Random(1)
    dates = (MONDAY.replace(tzinfo=zone) + timedelta(day) for day in days)
    starts = (d + timedelta(hours=h) for d in dates if d.weekday() in weekdays for h in hours)
    return [s.astimezone(UTC) + timedelta(minutes=chance.uniform(0, jitter)) for s in starts]


def after_waits(wait, count):
    chance = random.Random(2)
    return [MONDAY + timedelta(hours=h) for h in accumulate(wait(chance) for _ in range(count))]


MONTH_ENDS = [
    (datetime(2026 + m // 12, m % 12 + 1, 1, tzinfo=UTC) - MONDAY).days - 1 for m in range(20)
]
SCHEDULES = {
    "by 06:35 UTC on weekdays": (at(range(70), [6.5], weekdays=range(5)), 1),
    "by 09:05 UTC on Mon, Wed, Fri": (at(range(90), [9], weekdays=(0, 2, 4)), 1),
    "by 03:05 UTC every 2 days": (at(range(0, 100, 2), [3]), 1),
    "by 06:10 and 14:35 UTC each day": (at(range(40), [6, 14.5]), 1),
    "by 12:05 UTC each day, following daylight saving": (at(range(80), [7], NEW_YORK), 2),
    "by 22:10 UTC at the end of each month": (at(MONTH_ENDS, [22]), 6),
    "by 02:05 UTC on Sundays": (at(range(200), [2], weekdays=[6]), 3),
    "every 15 min": (at(range(9), np.arange(0, 24, 0.25), jitter=1), 0.3),
    "every hour from 09:01 to 17:01 UTC on weekdays": (
        at(range(30), range(9, 18), weekdays=range(5), jitter=2),
        0.3,
    ),
    "every 5 min in its active hours": (
        at(range(17), np.arange(8, 18, 1 / 12), weekdays=range(5), jitter=1),
        3,
    ),
    "about every 7 h at no fixed time": (after_waits(lambda c: c.gauss(7, 0.3), 60), 5),
    "at no fixed time": (after_waits(lambda c: c.expovariate(1 / 5), 300), 80),
}


@pytest.mark.parametrize("words", SCHEDULES)
def test_each_schedule_is_said_in_words_and_kept_without_needless_alarms(words):
    arrivals, hours_allowed = SCHEDULES[words]
    assert words in learn(seconds(arrivals), Hints()).in_words()
    later = range(len(arrivals) // 2, len(arrivals), len(arrivals) // 250 + 1)
    slack = sorted((late_after(arrivals[:n]) - arrivals[n]) / timedelta(hours=1) for n in later)
    assert slack[0] > 0
    assert slack[len(slack) // 2] < hours_allowed


def test_a_schedule_that_moves_is_late_once():
    arrivals = at(range(30), [6]) + at(range(30, 60), [9])
    assert [n for n in range(10, 60) if late_after(arrivals[:n]) < arrivals[n]] == [30]
    assert late_after(arrivals[:40]) - arrivals[40] < timedelta(hours=1)


def test_an_outage_teaches_a_schedule_nothing():
    arrivals = seconds(at([*range(8), 12, 13], range(24)))
    outage = (arrivals[0] + 8 * DAY - HOUR / 2, arrivals[0] + 12 * DAY - HOUR / 2)
    assert "every hour, by" in learn(arrivals, Hints(blind=[outage])).in_words()


def counts(shape, size, step):
    chance = np.random.default_rng(3)
    times = MONDAY.timestamp() + step * np.arange(size)
    return times, np.round([shape(n, chance) for n in range(size)]).astype(float)


SHAPES = {
    "a full copy that grows": (lambda n, c: 1e6 * 1.003**n, 110, DAY),
    "the same each time": (lambda n, c: 31, 110, DAY),
    "quiet weekends": (lambda n, c: (200 if n % 7 > 4 else 5_000) * c.normal(1, 0.05), 110, DAY),
    "empty weekends": (lambda n, c: (0 if n % 7 > 4 else 900) * c.normal(1, 0.05), 110, DAY),
    "empty nights": (lambda n, c: c.poisson(400) * (7 < n % 24 < 20), 1_000, HOUR),
    "day and night": (lambda n, c: c.poisson(600 + 500 * math.sin(n / 24 * math.tau)), 1_000, HOUR),
    "weekly": (lambda n, c: 8_000 * c.normal(1, 0.06), 16, 7 * DAY),
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_quiet_until_a_load_is_empty_partial_or_doubled(name):
    times, values = counts(*SHAPES[name])
    assert expected_band(times, values, 0).breached_by(values).mean() < 0.005
    last = max(np.flatnonzero(values > values.mean() * 0.9))
    moments = [datetime.fromtimestamp(t, UTC) for t in times[: last + 1]]
    for factor in (0, 0.5, 2):
        assert is_anomalous(moments, [*values[:last], round(values[last] * factor)]), factor


@pytest.mark.parametrize("mean", [0.5, 3, 12])
def test_a_trickle_of_rows_is_seldom_flagged(mean):
    times, values = counts(lambda n, c: c.poisson(mean), 1_500, HOUR)
    assert expected_band(times, values, 0).breached_by(values).mean() < 0.012


@pytest.mark.parametrize("factor", [0, 0.4, 2, 50])
def test_a_load_is_not_in_its_own_band_and_a_fault_does_not_widen_later_ones(factor):
    times, values = counts(lambda n, c: 1_000 * c.normal(1, 0.04), 60, DAY)
    clean = expected_band(times, values, 40)
    values[40] *= factor
    band = expected_band(times, values, 40)
    assert (band.low[0], band.high[0]) == (clean.low[0], clean.high[0])
    assert (band.low > 0.93 * clean.low).all()
    assert (band.high < 1.07 * clean.high).all()


@hypothesis_settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 60, 3_600, 86_400, 2_600_000]), st.floats(-1e9, 1e18)),
        min_size=1,
        max_size=60,
    )
)
def test_any_history_gets_an_answer(points):
    times = [MONDAY + timedelta(seconds=s) for s in accumulate(gap for gap, _ in points)]
    assert is_anomalous(times, [value for _, value in points]) in (True, False)
    assert (late_after(times) or datetime.max.replace(tzinfo=UTC)) > times[-1]


@pytest.mark.slow
def test_the_detectors_meet_their_goals_on_a_seed_that_they_were_not_tuned_on():
    script = shared("detection/score.py")
    detectors = ["--volume", "incidents.detection.volume:is_anomalous"]
    detectors += ["--freshness", "incidents.detection.freshness:late_after"]
    command = [sys.executable, script, "--no-baselines", "--seed", "0", *detectors]
    rows = re.findall(r"^\| incidents.*", subprocess.check_output(command, text=True), re.M)
    volume, freshness = ([float(n) for n in re.findall(r"\d+\.?\d*", row)] for row in rows)
    assert (volume[0] >= 80, volume[1] <= 12, volume[3] >= 99) == (True, True, True), rows
    assert (freshness[0] >= 95, freshness[1] <= 3, freshness[-1] <= 50) == (True, True, True), rows
