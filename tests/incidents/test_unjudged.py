"""A monitor that breaks on one history holds up no other."""

import pytest
from django.db import OperationalError
from django.utils import timezone

from catalog import sql
from catalog.models import Status
from incidents.monitors import datasets, jobs
from tests.factories import load, minutes
from tests.incidents.histories import DAY, daily, runs, said, timed


def health(api, name):
    dataset = api.dataset(name)
    return dataset["timeliness"], dataset["quality"]


@pytest.mark.parametrize("fail", [lambda: 1 / 0, lambda: sql.query("SELECT 1 / 0")])
@pytest.mark.slow
def test_a_dataset_is_unknown_until_its_monitors_work(api, clock, monkeypatch, caplog, fail):
    api.send(*daily(days=10), *daily("odd", days=10), *daily("fees", days=10))
    tracks = datasets.volume_tracks

    def break_on_seven(loads, *rest):
        return fail() if 7 in loads.rows["rows"] else tracks(loads, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(datasets, "volume_tracks", break_on_seven)
        clock(DAY - 360, settle=False)
        now = timezone.now()
        api.send(load("odd", now, rows=7), load("orders", now, rows=990), load("fees", now, rows=9))
        for _ in range(2):
            assert health(api, "odd") == ("unknown", "unknown")
            assert (health(api, "orders")[0], health(api, "fees")[1]) == ("green", "yellow")
            clock(DAY)  # Past its old deadline, and its next try.
    assert "Its monitors failed with" in Status.objects.get(asset__name="odd").quality_reason
    assert f"dataset {api.id_of('odd')} failed" in caplog.text
    clock(DAY + 5)
    assert health(api, "odd") == ("green", "yellow")


def test_what_a_broken_job_writes_is_unknown(api, clock, monkeypatch):
    api.send(*runs(days=10), *daily("fees", days=10))
    durations = jobs._duration_band

    def break_on_long_runs(runs, took, *rest):
        return 1 / 0 if (took > 60).any() else durations(runs, took, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_duration_band", break_on_long_runs)
        api.send(*timed(-5, 4), *timed(0, None))
        api.send(load("orders", minutes(0)))
        assert (health(api, "orders")[0], health(api, "fees")[0]) == ("unknown", "green")
    clock(5)
    assert (health(api, "orders")[0], said(api)[0][0]) == ("green", "run_fast")


def test_a_lost_database_is_no_datasets_fault(api, clock, monkeypatch):
    def time_out(*_):
        raise OperationalError

    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(datasets, "volume_tracks", time_out)
        api.send(*daily(days=10))
    api.settle()
    assert health(api, "orders")[0] == "green"
