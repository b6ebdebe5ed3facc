"""What the SDK reports."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pytest

import headwater
from headwater import Partition, Version
from headwater.sdk.datasets import name_of
from headwater.sdk.git import checkout_of
from headwater.testing import capture
from tests.client.jobs import assert_valid, is_read_by_the_sdk
from tests.factories import WAREHOUSE


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch, tmp_path):
    for name in filter(is_read_by_the_sdk, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HEADWATER_HOME", str(tmp_path))


@pytest.fixture
def emitted():
    with capture() as captured:
        yield captured


def said(facet):
    return {key: value for key, value in facet.items() if not key.startswith("_")}


def record_everything():
    interval = (date(2026, 1, 20), datetime.fromisoformat("2026-01-21T00:00"))
    with headwater.run("load", namespace=WAREHOUSE, interval=interval, owner="team:data") as run:
        with run.stage("extract"):
            run.reads("kafka://broker:9092/orders", rows=10, offsets={0: (5, 15)}, lag_records=3)
            run.reads("kafka://broker:9092/orders", lag=timedelta(minutes=1))
            run.reads("s3://lake/rates", version=Version("c0ffee", "lakefs", branch="main"))
        run.writes("orders", rows=9, rejected_rows=1, size_bytes=900, version=42)
        run.writes("orders", schema={"id": "bigint", "note": None}, schema_version="v3")
        run.writes(
            "orders", partitions=[Partition("dt=1/h=2", "2026-01-20", "2026-01-21", "ab", 4)]
        )
        run.writes("orders", partitions=[Partition("rest")])
        run.reconcile("orders", expected=10, actual=9)
        headwater.emit_quality_check("orders", "not_null", False, column="id", failure_count=2)
        run.metric("revenue", Decimal("12.5"), "EUR")
        run.link(logs="https://logs.example/1", trace_id="ab" * 16)
    return run


def test_a_run_tells_its_config_without_secrets(emitted, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONFIG_RELEASE", "v7")
    with headwater.run("load", config={"batch": 500, "db_password": "hunter2hunter2"}):
        pass
    context = emitted.runs[0].facets["headwater_context"]
    assert (context["configRelease"], context["config"]["batch"]) == ("v7", "500")
    assert "hunter2" not in json.dumps(emitted.events)
    assert_valid(emitted.events)


def test_a_run_records_everything(emitted):
    record_everything()
    [run] = emitted.runs
    assert [event["eventType"] for event in emitted.events] == ["START", "COMPLETE"]
    assert said(run.facets["nominalTime"]) == {
        "nominalStartTime": "2026-01-20T00:00:00+00:00",
        "nominalEndTime": "2026-01-21T00:00:00+00:00",
    }
    measures = run.facets["headwater_measures"]
    assert measures["metrics"] == [{"name": "revenue", "value": 12.5, "unit": "EUR"}]
    assert [stage["name"] for stage in measures["stages"]] == ["extract"]
    assert run.facets["headwater_links"]["traceId"] == "ab" * 16
    assert said(run.inputs["orders"]["headwater_usage"]) == {
        "offsets": [{"partition": "0", "start": "5", "end": "15"}],
        "lagRecords": 3,
        "lagSeconds": 60,
    }
    assert run.inputs["rates"]["headwater_usage"]["version"]["branch"] == "main"
    written = run.outputs["orders"]
    assert said(written["outputStatistics"]) == {"rowCount": 9, "size": 900}
    assert written["version"]["datasetVersion"] == "42"
    usage = written["headwater_usage"]
    assert (usage["rejectedRows"], usage["schemaVersion"]) == (1, "v3")
    assert [each.get("checksum") for each in usage["partitions"]] == ["ab", None]
    assert written["subset"]["outputCondition"]["partitions"][0]["dimensions"] == {
        "dt": "1",
        "h": "2",
    }


def test_events_and_facets_agree_with_their_schemas(emitted, monkeypatch):
    monkeypatch.setenv("HEADWATER_ENVIRONMENT", "dev")
    monkeypatch.setenv("HEADWATER_GIT_REVISION", "abc")
    with pytest.raises(KeyError), headwater.run("outer", streaming=True, writes="t") as outer:
        record_everything()
        outer.progress()
        outer.check("t", "unique", True)
        raise KeyError
    assert_valid(emitted.events)


def test_the_server_understands_a_run(api, emitted):
    run = record_everything()
    api.send(*emitted.events)
    assert api.get(f"runs/{run.id}")["state"] == "succeeded"
    assert api.get(f"runs/{run.id}")["notes"] == []
    orders = api.dataset("orders")
    assert [column["name"] for column in orders["columns"]] == ["id", "note"]
    assert orders["last_loaded_at"]
    assert api.lineage("orders", "upstream") == ["orders", "rates"]
    checks = api.get(f"datasets/{orders['id']}/checks")
    assert {(each["kind"], each["result"], each["failure_count"]) for each in checks} == {
        ("not_null", "fail", 2),
        ("reconciliation", "fail", None),
    }


@pytest.mark.parametrize(
    ("passed", "severity", "result"),
    [(True, "error", "pass"), (False, "error", "fail"), (False, "warn", "warn")],
)
def test_a_check_outside_a_run_is_a_result_and_no_load(api, emitted, passed, severity, result):
    headwater.emit_quality_check("t", "unique", passed, namespace=WAREHOUSE, severity=severity)
    api.send(*emitted.events)
    assert [each["result"] for each in api.get(f"datasets/{api.id_of('t')}/checks")] == [result]
    assert api.dataset("t")["last_loaded_at"] is None


def test_only_progress_is_a_streams_load(api, emitted):
    options = {"streaming": True, "namespace": WAREHOUSE, "heartbeat_every": timedelta(0)}
    with headwater.run("idle", writes="quiet", **options) as run:
        run.heartbeat()
    busy = headwater.emit_run_start("busy", reads="topic", writes="lively", **options)
    busy.progress()
    api.send(*emitted.events)
    assert api.dataset("quiet")["last_loaded_at"] is None
    assert api.dataset("lively")["last_loaded_at"]
    assert api.lineage("lively", "upstream") == ["topic"]
    assert api.get(f"runs/{busy.id}")["state"] == "running"


def test_heartbeats_are_spaced_and_the_last_progress_is_not_lost(emitted):
    with headwater.run("stream", streaming=True, heartbeat_every=timedelta(days=1)) as run:
        for _ in range(100):
            run.progress()
    assert [e["eventType"] for e in emitted.events] == ["START", "RUNNING", "RUNNING", "ABORT"]


@pytest.mark.parametrize(
    ("error", "state", "message"),
    [
        (ValueError("bad row"), "failed", "ValueError: bad row"),
        (ValueError("\udcff"), "failed", "ValueError: \udcff"),
        (SystemExit(3), "failed", "Exited with 3."),
        (SystemExit(0), "succeeded", None),
        (KeyboardInterrupt(), "aborted", "KeyboardInterrupt"),
    ],
)
def test_the_jobs_own_error_passes_through(emitted, error, state, message):
    with pytest.raises(type(error)) as raised, headwater.run("job"):
        raise error
    [run] = emitted.runs
    assert raised.value is error
    assert (run.state, run.facets.get("errorMessage", {}).get("message")) == (state, message)


def test_secrets_are_in_no_event(emitted, monkeypatch):
    secret = uuid4().hex
    monkeypatch.setenv("DB_PASSWORD", secret)
    with pytest.raises(OSError), headwater.run("job") as run:
        run.reads("postgres://me:hunter2/x@db/shop.public.t")
        run.link(logs="https://logs.example/1?token=hunter2")
        raise OSError(f"refused {secret}")
    assert "hunter2" not in json.dumps(emitted.events)
    assert secret not in json.dumps(emitted.events)
    assert emitted.runs[0].facets["errorMessage"]["message"] == "OSError: refused ***"


def plain():
    headwater.current_run().metric("m", 1)
    raise LookupError


async def coroutine():
    await asyncio.sleep(0)
    plain()


def generator():
    yield 1
    plain()


async def async_generator():
    yield 1
    plain()


async def drain(items):
    return [item async for item in items]


@pytest.mark.parametrize(
    ("function", "consume"),
    [
        (plain, None),
        (coroutine, asyncio.run),
        (generator, list),
        (async_generator, lambda items: asyncio.run(drain(items))),
    ],
)
def test_each_call_of_a_decorated_function_is_a_run_that_spans_its_work(emitted, function, consume):
    decorated = headwater.run("job")(function)
    for _ in range(2):
        with pytest.raises(LookupError):
            consume(decorated())
    assert [run.state for run in emitted.runs] == ["failed", "failed"]
    assert all("headwater_measures" in run.facets for run in emitted.runs)


def test_the_bare_decorator_names_the_job_after_the_function(emitted):
    @headwater.run
    def double(number):
        return number * 2

    assert double(2) == 4
    assert [run.job for run in emitted.runs] == ["double"]


def test_a_run_ends_once_and_can_be_ended_by_its_id(emitted):
    started = headwater.emit_run_start("job")
    elsewhere = headwater.Run("job", run_id=started.id)
    headwater.emit_run_end(elsewhere, "no input")
    headwater.emit_run_end(elsewhere)
    assert [(run.id, run.state) for run in emitted.runs] == [(started.id, "failed")]


@pytest.mark.parametrize(
    ("mistake", "problem"),
    [
        (lambda run: run.writes("t", rows="many"), "`rows`"),
        (lambda run: run.writes("t", row=1), "`row`"),
        (lambda run: run.writes("t", partitions=[Partition("p", "noon")]), "`partitions`"),
        (lambda run: run.writes("t", version=Version("1", "tag")), "`version`"),
        (lambda run: run.writes(None), "writes()"),
        (lambda run: run.reads(), "reads()"),
        (lambda run: run.metric("m", float("nan")), "finite"),
        (lambda run: run.check("t", "unique", "failed"), "True or False"),
        (lambda run: run.reconcile("t", expected=None, actual=1), "reconcile()"),
        (lambda run: headwater.emit_run_end(None), "emit_run_end()"),
        (lambda run: headwater.Run("j", interval="today"), "`interval`"),
        (lambda run: headwater.Run("j", reads=7), "`reads`"),
        (lambda run: headwater.Run("j", write="t"), "`write`"),
    ],
)
def test_a_mistake_is_named_and_costs_neither_the_job_nor_its_run(mistake, problem):
    with capture(strict=False) as emitted, headwater.run("job") as run:
        mistake(run)
    assert [run.state for run in emitted.runs] == ["succeeded"]
    [told] = emitted.problems
    assert problem in told


def test_outside_a_run_the_current_run_invents_none():
    with capture(strict=False) as emitted:
        headwater.current_run().progress()
    assert emitted.events == []
    assert "outside a run" in emitted.problems[0]


def test_the_test_helper_fails_on_a_mistake():
    with pytest.raises(AssertionError, match="`rows`"), capture(), headwater.run("job") as run:
        run.writes("t", rows=1.5)


@pytest.mark.parametrize(
    ("dataset", "namespace", "expected"),
    [
        ("orders", None, ("default", "orders")),
        ("p.d.orders", "bigquery", ("bigquery", "p.d.orders")),
        ("postgres://db:5432/shop.public.t", "other", ("postgres://db:5432", "shop.public.t")),
        ("s3://lake/raw/orders", None, ("s3://lake", "raw/orders")),
        ("/data/../t.csv", "other", ("file", "/t.csv")),
        ("file:///data/t.csv", None, ("file", "/data/t.csv")),
        (Path("t.csv"), None, ("file", str(Path.cwd() / "t.csv"))),
    ],
)
def test_names_follow_openlineage(dataset, namespace, expected):
    assert name_of(dataset, namespace) == expected


def test_a_developers_bare_name_is_not_productions(api, emitted, monkeypatch):
    for environment in ("prod", "dev", "prod-eu"):
        monkeypatch.setenv("HEADWATER_ENVIRONMENT", environment)
        with headwater.run("job", reads=f"{WAREHOUSE}/shared", writes="orders"):
            pass
    api.send(*emitted.events)
    assert api.dataset("orders", "default")["environment"] == "production"
    assert api.dataset("orders", "default-dev")["environment"] == "development"
    assert api.dataset("orders", "default-prod-eu")["environment"] == "production"
    assert api.dataset("shared")["environment"] == "production"


def test_a_run_attaches_its_surroundings(emitted, monkeypatch):
    parent_id = str(uuid4())
    for name, value in {
        "HEADWATER_OWNER": "team:data",
        "HEADWATER_ENVIRONMENT": "Staging",
        "AIRFLOW_CTX_TRY_NUMBER": "3",
        "OPENLINEAGE_PARENT_ID": f"airflow/dag.task/{parent_id}",
        "TRACEPARENT": f"00-{'ab' * 16}-{'cd' * 8}-01",
    }.items():
        monkeypatch.setenv(name, value)
    with headwater.run("outer"), headwater.run("inner"):
        pass
    outer, inner = emitted.runs
    context = outer.facets["headwater_context"]
    assert (context["environment"], context["retryCount"]) == ("staging", 2)
    assert context["host"] == socket.gethostname()
    assert outer.facets["ownership"]["owners"] == [{"name": "team:data"}]
    assert outer.facets["headwater_links"]["traceId"] == "ab" * 16
    assert outer.facets["parent"]["run"]["runId"] == parent_id
    assert inner.facets["parent"]["run"]["runId"] == outer.id
    assert inner.facets["parent"]["root"]["run"]["runId"] == parent_id


@pytest.mark.parametrize(
    "step", ["status", "pack-refs --all", "checkout --detach", "worktree add -b other ../other"]
)
def test_the_revision_is_the_one_that_git_gives(emitted, tmp_path, step):
    def git(words, folder=tmp_path / "code"):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words.split()]
        return subprocess.check_output(command, cwd=folder, text=True).strip()

    git("init code", tmp_path)
    git("remote add origin git@example.com:data/jobs.git")
    git("commit --allow-empty -m first")
    git(step)
    folder = tmp_path / ("other" if "worktree" in step else "code")
    (folder / "job.py").touch()
    job = compile("with headwater.run('job'): pass", folder / "job.py", "exec")
    exec(job, {"headwater": headwater})
    code = emitted.runs[0].facets["sourceCodeLocation"]
    assert (code["version"], code["path"]) == (git("rev-parse HEAD", folder), "job.py")
    assert code["url"] == "ssh://example.com/data/jobs.git"
    assert checkout_of(tmp_path) is None


def test_importing_is_light():
    code = (
        "import sys, headwater; assert 'headwater.sdk' not in sys.modules\n"
        "import headwater.commands.run; assert not {'httpx', 'django'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_schedulers_own_id_names_one_run():
    first, again, other = (headwater.Run("job", run_id=given).id for given in ("7", "7", "8"))
    assert first == again != other


@pytest.mark.parametrize(
    ("record", "quality"),
    [
        (lambda run: run.check("t", "reconciliation", False, failure_count=3.0), "red"),
        (lambda run: run.check("t", "reconciliation", False, failure_count="many"), "red"),
        (lambda run: run.check("t", "reconciliation", "failed"), "yellow"),
        (lambda run: run.reconcile("t", expected=5, actual=None), "yellow"),
    ],
)
def test_an_odd_detail_does_not_leave_the_last_pass_standing(api, record, quality):
    with capture(strict=False) as emitted:
        with headwater.run("job") as run:
            run.reconcile("t", expected=5, actual=5)
        with headwater.run("job") as run:
            record(run)
    api.send(*emitted.events)
    assert api.dataset("t", "default")["quality"] == quality


def test_a_run_outside_production_neither_opens_nor_closes_an_incident(api, monkeypatch):
    def run_in(environment, error):
        monkeypatch.setenv("HEADWATER_ENVIRONMENT", environment)
        with capture() as emitted:
            headwater.emit_run_end(headwater.emit_run_start("job", job_namespace="jobs"), error)
        api.send(*emitted.events)
        return len(api.incidents())

    runs = [("ci", "broken"), ("prod", "broken"), ("dev", None), ("prod", None)]
    runs += [("pre-prod", "broken"), ("prod_qa", "broken"), ("Production_EU2", "broken")]
    assert [run_in(*each) for each in runs] == [0, 1, 1, 0, 0, 0, 1]
