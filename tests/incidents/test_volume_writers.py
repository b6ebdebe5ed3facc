"""Volume where loads are run again, or several jobs write or report one dataset."""

import pytest

from tests.factories import dataset, minutes, run_event
from tests.incidents.histories import DAY, findings, said

OVERWRITE = {"lifecycleStateChange": {"lifecycleStateChange": "OVERWRITE"}}


def wrote(minute, rows, job="build", **facets):
    output = dataset("orders", outputStatistics={"rowCount": rows}, **facets)
    return run_event(at=minutes(minute), job=job, outputs=[output])


def mornings(days, job="build", at=-600, rows=1_000, swing=40):
    return [wrote(at - day * DAY, rows + swing * (day % 3), job) for day in days]


@pytest.mark.parametrize(
    ("swing", "extra", "is_fault"),
    [
        (40, [wrote(-540, 0), wrote(-500, 0)], False),
        (40, [wrote(-120, 300)], False),
        (40, [wrote(-10, 0, "vacuum"), wrote(-5, 900_000, "one_off")], False),
        (40, [wrote(-540, 0, **OVERWRITE)], True),
        (1, [wrote(-540, 0)], True),  # Counts that hardly differ are of a full copy.
        (40, [wrote(-540, 2_100)], True),
    ],
)
@pytest.mark.slow
def test_a_small_extra_load_is_a_fault_only_if_it_replaces_the_table(
    api, clock, swing, extra, is_fault
):
    api.send(*mornings(range(12), swing=swing), *extra)
    assert bool(findings(api, kind="volume")) == is_fault


def test_two_halves_of_a_days_rows_are_no_fault(api, clock):
    api.send(*mornings(range(1, 13)), wrote(-600 - DAY / 2, 500), wrote(-600, 500))
    assert findings(api, kind="volume") == []


def test_two_tools_are_one_writer_whichever_speaks_first(api, clock):
    days = [(day, 400 if day == 1 else 1_000) for day in range(20)]
    api.send(
        *(wrote(-600 - day * DAY + day % 2 * 4, rows, "dbt") for day, rows in days),
        *(wrote(-598 - day * DAY, rows, "airflow") for day, rows in days),
    )
    assert (len(findings(api, kind="volume")), said(api)) == (1, [])


def test_a_renamed_job_ends_the_old_ones_finding_and_keeps_its_band(api, clock):
    api.send(*mornings(range(11, 22), "old"), wrote(-600 - 10 * DAY, 300, "old"))
    api.send(*mornings(range(1, 10), "new"), wrote(-600, 700, "new"))
    standing, ended = findings(api, kind="volume")
    assert (standing["observed"], standing["ended_at"]) == (700, None)
    assert ended["ended_at"] == "2026-02-21T02:00:00Z"


def test_a_repair_mends_one_of_two_regular_jobs(api, clock):
    api.send(*mornings(range(1, 12)), *mornings(range(12), "big", -300, 50_000), wrote(-600, 0))
    assert len(said(api, kind="volume")) == 1
    api.send(wrote(-10, 1_000, "repair"))
    assert said(api, kind="volume") == []
    _, *bands = api.get(f"datasets/{api.id_of('orders')}/monitors")["monitors"]
    assert {band["name"] for band in bands} == {"Rows a load, by build", "Rows a load, by big"}


def test_a_job_that_stopped_does_not_keep_its_finding_for_ever(api, clock):
    gone = [*mornings(range(10, 21)), wrote(-600 - 9 * DAY, 0)]
    api.send(*gone, *mornings(range(21), "big", -300, 50_000))
    assert (len(findings(api, kind="volume")), said(api, kind="volume")) == (1, [])


@pytest.mark.parametrize("rows", [400, 2_500])
@pytest.mark.slow
def test_an_hourly_fault_stands_for_days_and_its_end_is_no_new_one(api, clock, rows):
    def hourly(hours, rows):
        return [wrote(-hour * 60, rows + hour % 17) for hour in hours]

    api.send(*hourly(range(40, 240), 1_000), *hourly(range(1, 40), rows))
    api.send(wrote(0, rows))
    [finding] = findings(api, kind="volume")
    assert finding["ended_at"] is None
    for minute in range(60, 300, 60):
        clock(minute, settle=False)
        api.send(wrote(minute, 1_000))
        assert said(api) == []
