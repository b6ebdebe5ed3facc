"""Policies in a started server: with a real Airflow, with killed workers, and with several."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

import httpx
import psutil
import pytest

from metadata_app.operations.database import free_port
from metadata_app.operations.supervisor import BEAT, WORKER
from tests import needs
from tests.airflow import Airflow
from tests.factories import assertions, dataset, failure, run_event
from tests.peer_runs import PEERS
from tests.servers import Server, eventually

pytestmark = pytest.mark.slow
PATIENCE_SECONDS = 400


@pytest.fixture(scope="module")
def headwater(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("policies")) as running:
        yield running


@contextmanager
def started(command, environment, log):
    with log.open("a") as output:
        process = subprocess.Popen(
            command, env=environment, cwd=log.parent, stdout=output, stderr=output, process_group=0
        )
    try:
        yield
    finally:
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def go_live(server, text):
    server.apply(text)
    for each in server.get("policies", mode="dry_run")["results"]:
        body = json.dumps({"mode": "live", "version": each["version"]})
        server.request("POST", f"/api/v1/policies/{each['id']}", body).raise_for_status()


def actions(server, verb, word):
    decisions = server.get("decisions", action=verb)["results"]
    return [each for d in decisions if word in d["headline"] for each in d["actions"]]


def ending_of(server, verb, word):
    def ended():
        return next((each for each in actions(server, verb, word) if each["ended_at"]), None)

    return eventually(ended, PATIENCE_SECONDS, pause=0.5)["result"]


def test_airflow_is_retried_skips_a_task_and_is_backfilled_after_approval(headwater, tmp_path):
    programs, port = needs.peer("airflow"), free_port()
    url, airflow = f"http://127.0.0.1:{port}", programs / "airflow"
    auth = {"type": "api_key", "apiKey": headwater.token}
    (passwords := tmp_path / "passwords.json").write_text('{"headwater": "a test password"}')
    settings = {
        "CORE__DAGS_FOLDER": PEERS / "airflow_policy_dags",
        "CORE__LOAD_EXAMPLES": False,
        "CORE__PARALLELISM": 2,
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "headwater:user",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": passwords,
        "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "CORE__DAGBAG_IMPORT_TIMEOUT": PATIENCE_SECONDS,
        "API__BASE_URL": url,
        "API_AUTH__JWT_SECRET": "s" * 64,
        "OPENLINEAGE__NAMESPACE": "tills",
        "OPENLINEAGE__EXECUTION_TIMEOUT": PATIENCE_SECONDS,
        "OPENLINEAGE__TRANSPORT": json.dumps({"type": "http", "url": headwater.url, "auth": auth}),
    }
    environment = headwater.environment | {f"AIRFLOW__{k}": str(v) for k, v in settings.items()}
    environment |= {"AIRFLOW_HOME": str(tmp_path), "PATH": f"{programs}:{os.environ['PATH']}"}
    go_live(
        headwater,
        f"""
        - {{airflow: tills, url: '{url}', namespace: tills, username: headwater,
            password: a test password}}
        - {{policy: retry, template: retry}}
        - {{policy: redo, trigger: check_failed, actions: [backfill: 1d]}}
        """,
    )

    def run(*arguments):
        done = subprocess.run([airflow, *arguments], env=environment, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def built():
        return (tmp_path / "built.txt").read_text().splitlines()

    run("db", "migrate")
    with ExitStack() as stack:
        serving = [airflow, "api-server", "--host", "127.0.0.1", "--port", str(port)]
        stack.enter_context(started(serving, environment, tmp_path / "api.log"))
        run("dags", "reserialize")
        eventually(lambda: httpx.get(f"{url}/api/v2/version").is_success, PATIENCE_SECONDS, 0.5)
        scheduling = [airflow, "scheduler", "--skip-serve-logs"]
        stack.enter_context(started(scheduling, environment, tmp_path / "scheduler.log"))

        assert ending_of(headwater, "retry", "daily_sales") == "The retry succeeded."
        [decision] = headwater.get("decisions", action="retry", outcome="acted")["results"]
        incident = f"incidents/{decision['incident']}"
        assert headwater.get(incident)["title"] == "daily_sales.sales failed"
        eventually(lambda: headwater.get(incident)["state"] == "resolved", PATIENCE_SECONDS, 0.5)
        # The task that the failure stopped has run too, and Headwater has heard of it.
        eventually(lambda: len(built()) == 6, PATIENCE_SECONDS, 0.5)

        def has_heard_of_the_totals():
            loaded = [headwater.dataset(n, "tills")["last_loaded_at"] for n in ("sales", "totals")]
            return loaded == sorted(loaded)

        eventually(has_heard_of_the_totals, PATIENCE_SECONDS, 0.5)

        def is_the_skip_known():
            runs = headwater.get("runs", job="no_returns.returns")["results"]
            return [run["state"] for run in runs] == ["skipped"]

        eventually(is_the_skip_known, PATIENCE_SECONDS, 0.5)
        assert headwater.dataset("returns", "tills")["last_loaded_at"] is None

        def are_both_shops_known():
            runs = headwater.get("runs", job="no_returns.by_shop")["results"]
            return sorted(run["state"] for run in runs) == ["skipped", "succeeded"]

        eventually(are_both_shops_known, PATIENCE_SECONDS, 0.5)
        assert headwater.dataset("shut", "tills")["last_loaded_at"] is None
        assert headwater.dataset("open", "tills")["last_loaded_at"]

        tested = dataset("sales", "tills", dataQualityAssertions=assertions(price=False))
        headwater.send(run_event(at=datetime.now(UTC), job="test_sales", inputs=[tested]))
        [asked] = eventually(lambda: actions(headwater, "backfill", "sales"), pause=0.5)
        assert (asked["state"], len(built())) == ("awaiting", 6)
        headwater.request("POST", f"/api/v1/actions/{asked['id']}/approve").raise_for_status()
        assert ending_of(headwater, "backfill", "sales") == "Published sales, totals, by 4 runs."
        rebuilt = built()[6:]
        assert sorted(rebuilt[:2]) + sorted(rebuilt[2:]) == [
            f"{task} 2026-01-0{day}" for task in ("sales", "totals") for day in (2, 3)
        ]


def test_a_worker_killed_before_or_while_it_acts_gives_one_action(headwater):
    with Airflow() as airflow:
        go_live(headwater, f"[{airflow.definition}, {{policy: retry, template: retry}}]")
        answer, kills = airflow.answer, []

        def kill_the_caller(path, *request):
            is_first_look = "taskInstances/" in path and not kills
            reply = answer(path, *request)
            if is_first_look or path.endswith("clearTaskInstances"):
                kills.append(len(airflow.cleared))
                headwater.part("worker").kill()
            return reply

        airflow.answer = kill_the_caller
        headwater.post(airflow.run("killed", "FAIL", datetime.now(UTC)))
        eventually(lambda: airflow.cleared, PATIENCE_SECONDS)
        airflow.tasks["day+-1", "killed"] = ["failed", 1]
        headwater.post(airflow.run("killed", "COMPLETE", datetime.now(UTC)))
        assert ending_of(headwater, "retry", "killed") == "The retry succeeded."
        assert (kills, airflow.cleared) == ([0, 1], [("day+-1", "killed")])


def test_several_workers_and_two_beats_act_once(headwater, tmp_path):
    with Airflow() as airflow, ExitStack() as stack:
        for number, part in enumerate((WORKER, WORKER, BEAT)):
            command, log = [sys.executable, "-m", *part], tmp_path / f"{number}.log"
            stack.enter_context(started(command, headwater.environment, log))
        go_live(headwater, f"[{airflow.definition}, {{policy: retry, template: retry, limit: 99}}]")
        eventually(lambda: workers_of(headwater) == 3, PATIENCE_SECONDS, 0.5)
        names = [f"many{number}" for number in range(30)]
        headwater.post(*(airflow.run(name, "FAIL", datetime.now(UTC)) for name in names))

        def are_all_asked_for():
            runs = [each["runs"][0] for each in actions(headwater, "retry", "many")]
            return len(runs) == len(names) and all(run["asked_at"] for run in runs)

        eventually(are_all_asked_for, PATIENCE_SECONDS, 0.5)
        assert sorted(task for _, task in airflow.cleared) == sorted(names)


def workers_of(server):
    """Those that have connected to its database."""
    port, children = int(server.database["port"]), psutil.Process().children(recursive=True)
    found = 0
    for each in children:
        with suppress(psutil.Error):
            is_connected = any(c.raddr and c.raddr.port == port for c in each.net_connections())
            found += is_connected and WORKER[0] in each.cmdline()
    return found


def test_the_commands_simulate_drill_and_report_conflicts(headwater, tmp_path):
    (rules := tmp_path / "rules.yml").write_text("""
    - {dataset: drilled, namespace: drills}
    - {policy: hold, trigger: run_ended, actions: [quarantine], scope: {dataset: drilled}}
    """)
    assert headwater.run("apply", rules).returncode == 0
    rules.write_text("{policy: free, trigger: run_ended, actions: [release]}")
    checked = headwater.run("apply", rules, "--dry-run")
    assert (checked.returncode, "Conflict: free and hold" in checked.stdout) == (1, True)

    event = failure("drilled") | {"outputs": [dataset("drilled", "drills")]}
    (events := tmp_path / "events.json").write_text(json.dumps(event))
    assert "Would quarantine drilled." in headwater.run("simulate", "--events", events).stdout
    drilled = headwater.run("drill", "failed-run", "drilled")
    assert "hold: Would quarantine drilled." in drilled.stdout
    assert (drilled.returncode, "Nobody." in drilled.stdout) == (1, True)
