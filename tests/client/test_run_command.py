"""`headwater run`, around real commands."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from headwater.home import Home
from headwater.sdk.spool import Spool
from tests.client.jobs import assert_valid, finish, offline, online, python, unsent
from tests.dbt_artifacts import manifest, node, result, run_results
from tests.servers import HEADWATER, eventually

RUN = [HEADWATER, "run", "--job", "nightly/load"]
PIPES = {"stdout": subprocess.PIPE, "start_new_session": True}


def shell(script, *options):
    return [*RUN, *options, "--", "sh", "-c", script]


def ending(home):
    event = unsent(home)[-1]
    return event["eventType"], event["run"]["facets"]


def test_a_failure_reaches_the_server_with_its_cause_and_lineage(server, tmp_path):
    script = "echo $OPENLINEAGE_PARENT_ID; echo connecting >&2; echo no such table >&2; exit 3"
    names = ["--reads", "s3://wrapped/raw", "--writes", "t", "--namespace", "wrapped"]
    done = finish(shell(script, *names), online(tmp_path, server))
    assert (done.returncode, done.stderr) == (3, "connecting\nno such table\n")
    server.settle()
    _namespace, _job, run_id = done.stdout.strip().split("/")
    run = server.get(f"runs/{run_id}")
    assert (run["state"], run["job"]["name"]) == ("failed", "nightly/load")
    assert run["error"].startswith("sh exited with 3. no such table\n")
    assert "connecting" in run["error"]
    assert run["started_at"] < run["ended_at"]
    assert server.lineage("t", "upstream", "wrapped") == ["raw"]


def test_with_the_server_down_bytes_pass_through_and_the_events_wait(tmp_path):
    data = bytes(range(256)) * 8000
    done = subprocess.run([*RUN, "cat"], input=data, env=offline(tmp_path), capture_output=True)
    assert (done.returncode, done.stdout == data) == (0, True)
    assert [event["eventType"] for event in unsent(tmp_path)] == ["START", "COMPLETE"]
    assert_valid(unsent(tmp_path))


def test_a_child_process_is_part_of_the_run(tmp_path):
    finish([*RUN, "--", *python("with headwater.run('inner'): pass")], offline(tmp_path))
    outer, inner = unsent(tmp_path)[:2]
    parent = inner["run"]["facets"]["parent"]
    assert (parent["run"]["runId"], parent["job"]["name"]) == (
        outer["run"]["runId"],
        "nightly/load",
    )


def test_secrets_pass_through_but_are_not_reported(tmp_path):
    script = r"printf 'a $1 %s\npassword=\033[1mhunter2\033[0m\n' $API_TOKEN; exit 1"
    command = [*shell(script.replace("hunter2", "hun''ter2")), "--password", "opensesame"]
    done = finish(command, offline(tmp_path, API_TOKEN="unlabelled"))
    assert "unlabelled" in done.stdout
    assert ending(tmp_path)[1]["headwater_process"]["lastLines"] == {
        "stdout": "a $1 ***\npassword=***"
    }
    assert not any(word in str(unsent(tmp_path)) for word in ("hunter2", "unlabelled", "sesame"))


@pytest.mark.parametrize(("lines", "kept"), [("2", {"stdout": "99999\n100000"}), ("0", None)])
def test_only_the_last_lines_are_kept(tmp_path, lines, kept):
    finish(shell("seq 100000", "--lines", lines), offline(tmp_path))
    assert ending(tmp_path)[1]["headwater_process"].get("lastLines") == kept


def test_joined_streams_keep_their_order(tmp_path):
    command = shell("for n in 1 2 3; do echo o$n; echo e$n >&2; done")
    done = subprocess.run(command, env=offline(tmp_path), stderr=subprocess.STDOUT, **PIPES)
    assert b"o1\ne1\no2\ne2\no3\ne3\n" in done.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_ends_the_wrapper_the_same_way(tmp_path, number):
    with subprocess.Popen(shell("echo; exec sleep 100"), env=offline(tmp_path), **PIPES) as wrapper:
        wrapper.stdout.readline()
        wrapper.send_signal(number)
    event_type, facets = ending(tmp_path)
    assert (wrapper.returncode, event_type) == (-number, "ABORT")
    assert facets["headwater_process"]["signal"] == number.name


def test_a_command_may_handle_the_signal(tmp_path):
    script = "trap 'echo tidy; exit 0' TERM; echo; while :; do sleep 0.05; done"
    with subprocess.Popen(shell(script), env=offline(tmp_path), **PIPES) as wrapper:
        wrapper.stdout.readline()
        wrapper.terminate()
        assert wrapper.stdout.read() == b"tidy\n"
    assert (wrapper.returncode, ending(tmp_path)[0]) == (0, "COMPLETE")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (["sh", "-c", "kill -9 $$"], -9, "sh was ended by SIGKILL."),
        (["no-such-program"], 127, "Cannot run no-such-program: No such file or directory."),
        (["/"], 126, "Cannot run /: Permission denied."),
    ],
)
def test_a_command_that_is_killed_or_cannot_start_has_failed(tmp_path, command, status, message):
    assert finish([*RUN, "--", *command], offline(tmp_path)).returncode == status
    event_type, facets = ending(tmp_path)
    assert (event_type, facets["errorMessage"]["message"]) == ("FAIL", message)
    assert_valid(unsent(tmp_path))


def test_a_reader_that_leaves_stops_the_command(tmp_path):
    with subprocess.Popen([*RUN, "yes"], env=offline(tmp_path), **PIPES) as wrapper:
        wrapper.stdout.readline()
    assert wrapper.returncode == -signal.SIGPIPE


def test_closed_streams_do_not_stop_the_command(tmp_path):
    command = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *shell("echo hello; exit 4")]
    assert finish(command, offline(tmp_path)).returncode == 4


def test_a_process_left_behind_is_not_waited_for_and_can_still_write(tmp_path):
    script = "(until [ -e go ]; do sleep 0.05; done; echo late) &"
    with subprocess.Popen(shell(script), env=offline(tmp_path), cwd=tmp_path, **PIPES) as wrapper:
        try:
            assert wrapper.wait(60) == 0
        finally:
            (tmp_path / "go").touch()
        assert wrapper.stdout.read() == b"late\n"


def test_on_a_terminal_the_command_has_one_and_gets_ctrl_c_once(tmp_path):
    code = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print(os.isatty(1), flush=True)
        signal.sigwait([signal.SIGINT])
        sys.exit(9 if signal.sigtimedwait([signal.SIGINT], 0.5) else 5)
    """
    ours, theirs = os.openpty()
    on_terminal = python("os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])")
    command = [*on_terminal, *RUN, "--", *python(code)]
    with subprocess.Popen(command, env=offline(tmp_path), stdin=theirs) as wrapper:
        eventually(lambda: b"True" in os.read(ours, 4096))
        os.write(ours, b"\x03")
    os.close(ours)
    os.close(theirs)
    assert wrapper.returncode == 5


def dbt(folder, status, **artifacts):
    """A command that leaves these in `target/`, as dbt would."""
    lines = [f"echo '{json.dumps(each)}' >target/{kind}.json" for kind, each in artifacts.items()]
    program = folder / "dbt"
    program.write_text("\n".join(["#!/bin/sh", "mkdir -p target", *lines, f"exit {status}"]))
    program.chmod(0o755)
    return [*RUN, "--namespace", f"postgres://{folder.name}:5432", "--", program]


def test_dbts_results_wait_for_the_server_though_dbt_overwrites_them(server, tmp_path):
    model = node("model.kept", description="From postgres://me:hunter2@db/x")
    ran = {"manifest": manifest(model), "run_results": run_results(result("model.kept"))}
    away = online(tmp_path, server, HEADWATER_TOKEN="expired")
    assert "results wait in" in finish(dbt(tmp_path, 0, **ran), away, cwd=tmp_path).stderr
    assert "hunter2" not in json.dumps(unsent(tmp_path))
    Spool(Home(tmp_path), next(tmp_path.glob("unsent/*-dbt")).name).add(b"{}")
    shutil.rmtree(tmp_path / "target")
    flushed = finish([HEADWATER, "flush"], online(tmp_path, server))
    assert (flushed.stdout, unsent(tmp_path)) == ("Sent 3 waiting events.\n", [])
    assert "was refused" in flushed.stderr
    server.settle()
    assert server.dataset("shop.public.kept", f"postgres://{tmp_path.name}")["last_loaded_at"]


def test_a_dbt_that_could_not_connect_adds_no_tables_at_that_address(tmp_path):
    command = dbt(tmp_path, 2, manifest=manifest(node("model.orders")))
    assert finish(command, offline(tmp_path), cwd=tmp_path).returncode == 2
    assert [event.get("eventType") for event in unsent(tmp_path)] == ["START", "FAIL"]
