import pytest

from tests.factories import minutes, run_event, run_id


def is_lost(api, event):
    run = api.get(f"runs/{run_id(event)}")
    return run["is_lost"] and run["state"] == "running"


@pytest.mark.parametrize(("usual", "bound"), [([10, 20, 10], 60), ([1, 1, 1], 15), ([10], 1440)])
def test_a_run_is_lost_after_three_times_the_usual_and_a_late_ending_corrects_it(
    api, clock, usual, bound
):
    for day, duration in enumerate(usual, 1):
        start = run_event("START", minutes(-1440 * day))
        api.send(start, run_event(at=minutes(duration - 1440 * day), run_id=run_id(start)))
    silent = run_event("START")
    api.send(silent)
    clock(bound - 0.1)
    assert not is_lost(api, silent)
    clock(bound)
    assert is_lost(api, silent)
    assert "Lost runs" in api.page("/")
    api.send(run_event(at=minutes(5), run_id=run_id(silent)))
    assert not api.get(f"runs/{run_id(silent)}")["is_lost"]


def test_only_stopped_heartbeats_make_a_stream_lost(api, clock):
    stream = run_event(
        "START", minutes(-9000), job_facets={"jobType": {"processingType": "STREAMING"}}
    )
    api.send(
        stream, *(run_event("RUNNING", minutes(-10 * n), run_id=run_id(stream)) for n in range(5))
    )
    clock(29)
    assert not is_lost(api, stream)
    clock(30)
    assert is_lost(api, stream)
    api.send(run_event("RUNNING", minutes(30), run_id=run_id(stream)))
    assert not is_lost(api, stream)
