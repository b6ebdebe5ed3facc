"""Events reach the server, now or later, and the job never notices."""

import signal
import socket
import subprocess

import pytest

from headwater.home import Home
from headwater.sdk import spool
from tests.client.jobs import finish, offline, online, python, unsent
from tests.servers import HEADWATER, Server, eventually

JOB = "with headwater.run('job') as run: print(run.id, flush=True)"


def states(server, run_ids):
    server.settle()
    return [server.get(f"runs/{run_id}")["state"] for run_id in run_ids.split()]


def test_a_short_job_delivers_before_it_exits(server, tmp_path):
    done = finish(python(JOB), online(tmp_path, server))
    assert (done.returncode, done.stderr) == (0, "")
    assert states(server, done.stdout) == ["succeeded"]
    assert unsent(tmp_path) == []


@pytest.mark.slow
def test_events_of_many_processes_and_a_killed_one_wait_for_the_server(tmp_path):
    later = Server(tmp_path)
    codes = [f"for _ in range(20):\n {JOB}"] * 3 + [f"{JOB}; os.kill(os.getpid(), 9)"]
    jobs = [
        subprocess.Popen(python(code), env=offline(later.home), stdout=subprocess.PIPE, text=True)
        for code in codes
    ]
    run_ids = "".join(job.communicate()[0] for job in jobs)
    assert [job.returncode for job in jobs] == [0, 0, 0, -signal.SIGKILL]
    assert later.run("flush").returncode == 2
    assert len(unsent(later.home)) == 121
    with later:
        flushes = [subprocess.Popen([HEADWATER, "flush"], env=later.environment) for _ in range(3)]
        assert [flush.wait() for flush in flushes] == [0, 0, 0]
        assert states(later, run_ids) == ["succeeded"] * 60 + ["running"]
    assert unsent(later.home) == []


def test_the_next_job_sends_what_an_earlier_one_could_not(server, tmp_path):
    first = finish(python(JOB), online(tmp_path, server, HEADWATER_TOKEN="expired"))
    assert (first.returncode, len(unsent(tmp_path))) == (0, 2)
    assert first.stderr.count("to be sent later") == 1
    second = finish(python(JOB), online(tmp_path, server))
    assert states(server, first.stdout + second.stdout) == ["succeeded"] * 2


def test_a_running_job_tries_again_by_itself(server, tmp_path):
    code = f"""
        from headwater.sdk import delivery
        from headwater.connection import Connection
        delivery.RETRY_SECONDS = 0.1
        real, Connection.send_events = Connection.send_events, None
        {JOB}
        assert not headwater.flush(30)
        Connection.send_events = real
        sys.stdin.read()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(python(code), env=online(tmp_path, server), **pipes) as job:
        run_id = job.stdout.readline()
        eventually(lambda: not list(tmp_path.glob("unsent/*/*.json")))
        assert states(server, run_id) == ["succeeded"]
    assert job.returncode == 0


def test_another_server_is_not_given_the_events(server, tmp_path):
    finish(python(JOB), offline(tmp_path))
    done = finish([HEADWATER, "flush"], online(tmp_path, server))
    assert (done.stdout, len(unsent(tmp_path))) == ("Sent 0 waiting events.\n", 2)


def test_a_server_that_never_answers_does_not_hold_the_job(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        done = finish(python(JOB), offline(tmp_path, HEADWATER_URL=url, HEADWATER_TOKEN="t"))
    assert (done.returncode, len(unsent(tmp_path))) == (0, 2)
    assert "slow to answer" in done.stderr


def test_without_a_writable_folder_events_still_arrive(server, tmp_path):
    (tmp_path / "file").touch()
    done = finish(python(JOB), online(tmp_path / "file" / "home", server))
    assert "wait in memory" in done.stderr
    assert states(server, done.stdout) == ["succeeded"]


def test_a_damaged_or_refused_event_holds_up_no_other(server, tmp_path):
    code = f"headwater.emit_run_start(''); headwater.emit_run_start('cut')\n{JOB}"
    done = finish(python(code), online(tmp_path, server, HEADWATER_TOKEN="expired"))
    sorted(tmp_path.glob("unsent/*/*"))[1].write_text('{"eventTi')
    flushed = finish([HEADWATER, "flush"], online(tmp_path, server))
    assert flushed.stdout == "Sent 2 waiting events.\n"
    assert "damaged" in flushed.stderr
    assert "job.name" in flushed.stderr
    assert (states(server, done.stdout), unsent(tmp_path)) == (["succeeded"], [])


def test_a_forked_child_reports_its_own_runs_and_does_not_end_its_parents(server, tmp_path):
    code = f"""
        with headwater.run("parent") as parent:
            if os.fork() == 0:
                {JOB}
                sys.exit(1)
            os.wait()
            print(parent.id)
    """
    done = finish(python(code), online(tmp_path, server))
    child, parent = done.stdout.split()
    assert states(server, done.stdout) == ["succeeded"] * 2
    assert server.get(f"runs/{child}")["parent"] == parent


def test_waiting_events_are_private_and_hold_no_secret(tmp_path):
    home = tmp_path / "home"
    finish(python(f"{JOB}; raise OSError('password=hunter2')"), offline(home), umask=0)
    assert [event["eventType"] for event in unsent(home)] == ["START", "FAIL"]
    assert "hunter2" not in str(unsent(home))
    assert {path.stat().st_mode & 0o077 for path in [home, *home.rglob("*")]} == {0}


@pytest.mark.parametrize(("limit", "value"), [("MAX_EVENTS", 3), ("MAX_BYTES", 6)])
def test_a_full_folder_drops_its_oldest_events(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(spool, limit, value)
    waiting = spool.Spool(Home(tmp_path), "local")
    for number in range(10, 15):
        waiting.add(b"%d" % number)
    waiting.trim()
    assert unsent(tmp_path) == [12, 13, 14]
