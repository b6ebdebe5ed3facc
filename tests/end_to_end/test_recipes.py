"""The recipes of the docs, as they are written there, on real tools."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests import needs
from tests.contracts import FINANCE, contract, orders_load
from tests.peer_runs import PEERS, create_warehouse, run_peer
from tests.servers import Server

pytestmark = pytest.mark.slow


def recipe(page, heading):
    text = (needs.CHECKOUT / "docs" / page).read_text()
    return re.search(rf"# {heading}\n.*?```\w+\n(.*?)```", text, re.DOTALL)[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its own, as the recipes name datasets by their endings."""
    with Server(tmp_path_factory.mktemp("recipes")) as running:
        programs = tmp_path_factory.mktemp("programs")
        (programs / "headwater").symlink_to(Path(sys.executable).with_name("headwater"))
        running.environment["PATH"] = f"{programs}:{running.environment['PATH']}"
        yield running


def test_github_actions(server, tmp_path):
    server.send(orders_load())
    server.apply(recipe("contracts.md", "A contract"))
    server.apply(contract())
    server.apply(FINANCE)
    step = yaml.safe_load(recipe("contracts.md", "GitHub Actions"))["jobs"]["check"]["steps"][-1]

    def run(text):
        (tmp_path / "orders.odcs.yaml").write_text(text)
        environment = server.environment | {"GITHUB_STEP_SUMMARY": "summary.md"}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, cwd=tmp_path, env=environment, check=False).returncode

    assert [run(contract()), run(contract(currency=None)), run("kind: [")] == [0, 1, 2]
    assert "| Fails | orders | currency is removed |" in (tmp_path / "summary.md").read_text()


def test_dbt_and_airflow_publish_only_through_an_open_gate(server, tmp_path):
    create_warehouse(server, "gated")
    project = shutil.copytree(PEERS / "dbt_shop", tmp_path / "shop")
    (project / "models/fct_fees.sql").write_text("select * from {{ ref('fct_revenue') }}")
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/publish.py").write_text(recipe("gate.md", "Airflow"))
    settings = {
        "SHOP_DATABASE": "gated",
        **{f"SHOP_{key.upper()}": server.database[key] for key in ("port", "user", "password")},
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }

    def run(peer, *command):
        return run_peer(peer, command, server, project, **settings)

    def published():
        by_dbt = run("dbt", "sh", "-c", recipe("gate.md", "dbt"))
        by_airflow = run("airflow", "airflow", "dags", "test", "publish_orders")
        return by_dbt.returncode == 0, by_airflow.returncode == 0

    run("airflow", "airflow", "db", "migrate").check_returncode()
    assert published() == (False, False)
    assert server.run("gate", "fct_revenue").returncode == 1
    (project / "seeds/raw_orders.csv").write_text("order_id,amount_cents,currency\n1,1200,EUR\n")
    assert published() == (True, True)

    # A real manifest: `revenue_cents` is not documented, and is found in the SQL.
    server.apply("{consumer: Tax, reads: fct_revenue, contact: tax@example.com}")
    (project / "models/fct_revenue.sql").write_text("select currency from {{ ref('stg_orders') }}")
    run("dbt", "dbt", "compile").check_returncode()
    checked = server.run("contract", "check", project / "target", "--format", "json")
    removed = {c["field"] for c in json.loads(checked.stdout)["changes"] if c["consumers"]}
    assert (checked.returncode, removed) == (1, {"revenue_cents"})


def test_the_gate_is_not_open_when_the_server_is_away(server):
    away = {"HEADWATER_URL": "http://127.0.0.1:1", "HEADWATER_TOKEN": "x"}
    done = server.run("gate", "orders", environment=away)
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot be vouched for" in done.stderr
