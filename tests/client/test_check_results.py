"""Great Expectations, Soda, spreadsheets and a wrapped dbt, through the command line."""

import json
import shutil
from collections import Counter

import pytest

from catalog.models import CheckResult
from headwater.event_files import read_events
from tests import needs
from tests.factories import dataset, run_event
from tests.peer_runs import PEERS, create_warehouse, run_peer

SODA_SCRIPT = """
from soda_core.contracts import verify_contract_locally
from headwater.soda import save_results

save_results(verify_contract_locally("source.yml", contract_file_path="contract.yml"), "soda.json")
"""
SODA_SOURCE = """
type: postgres
name: shop
connection: {{host: {host}, port: {port}, user: {user}, password: "{password}", database: soda}}
"""
SODA_CONTRACT = """
dataset: shop/soda/public/tickets
columns:
  - name: id
    checks: [duplicate: ]
  - name: currency
    checks: [missing: , invalid: {valid_values: [EUR], threshold: {level: warn}}]
"""


@pytest.mark.parametrize(
    ("file", "passed", "failed", "raised"),
    [
        ("gx-metaphor/postgres db-taxi data.json", 1, 1, 0),
        ("gx-metaphor/ACME_BERLIN_BICYCLES_CYCLE_HIRE-source-asset.json", 3, 1, 1),
        ("gx-metaphor/ACME_BERLIN_BICYCLES_CYCLE_STATIONS-source-asset.json", 2, 2, 1),
        ("gx-metaphor/ACME_RIDE_SHARE_CLEANED_BIKE_RIDES-source-asset.json", 1, 1, 0),
        ("gx-ydata/taxi_long.json", 9, 10, 0),
        # It holds one validation twice, which counts once.
        ("gx-upstream/ValidationOperatorResult_with_multiple_validation_results.json", 9, 2, 0),
        ("gx-upstream/BasicDatasetProfiler_evrs_with_exception.json", 42, 9, 1),
        ("gx-upstream/titanic_expected_data_asset_validate_results_with_exceptions.json", 6, 4, 4),
    ],
)
def test_each_validation_in_the_corpus_is_read(api, file, passed, failed, raised):
    found = read_events(needs.shared(f"corpus/checks/{file}"), lambda _: None)
    api.send(*(json.loads(each.event) for each in found))
    results = Counter(CheckResult.objects.values_list("result", flat=True))
    assert results == Counter({"pass": passed, "fail": failed - raised, "error": raised})


def test_a_validation_finds_its_table_and_leaves_its_samples_behind(server):
    file = needs.shared(
        "corpus/checks/gx-metaphor/ACME_RIDE_SHARE_CLEANED_BIKE_RIDES-source-asset.json"
    )
    name, namespace = "ACME.RIDE_SHARE.CLEANED_BIKE_RIDES", "snowflake://acme-gx"
    server.send(run_event(outputs=[dataset(name, namespace)]))
    assert server.run("import", file, "--namespace", namespace).returncode == 0
    failing = server.get(f"datasets/{server.id_of(name, namespace)}/checks")[0]
    assert (failing["column"], failing["result"], failing["failure_count"]) == (
        "TOTAL_MINUTES",
        "fail",
        5121,
    )
    assert "497.0" in file.read_text()
    assert "497.0" not in server.page(f"/runs/{failing['run_id']}/")


def test_a_sheet_is_previewed_and_saved(server, tmp_path):
    server.send(run_event(outputs=[dataset("sheeted", "sheets")]))
    (tmp_path / "owners.csv").write_text("dataset;owner\nsheeted;Sales\n")
    assert (
        "sheeted: owner: '' -> 'Sales'"
        in server.run("import", tmp_path / "owners.csv", "--dry-run").stdout
    )
    assert server.dataset("sheeted", "sheets")["owner"] == ""
    assert server.run("import", tmp_path / "owners.csv").returncode == 0
    assert server.dataset("sheeted", "sheets")["owner"] == "Sales"


@pytest.mark.slow
def test_a_real_soda_run(server, tmp_path):
    rows = "(VALUES (1, 'EUR'), (2, NULL), (3, 'SAMPLE')) AS row (id, currency)"
    namespace = create_warehouse(server, "soda", f"CREATE TABLE tickets AS SELECT * FROM {rows}")
    server.send(run_event(outputs=[dataset("soda.public.tickets", namespace)]))
    (tmp_path / "source.yml").write_text(SODA_SOURCE.format(**server.database))
    (tmp_path / "contract.yml").write_text(SODA_CONTRACT)
    settings = {
        "SODA_CORE_TELEMETRY_ENABLED": "false",
        "PYTHONPATH": str(needs.CHECKOUT / "client"),
    }
    done = run_peer("soda", ["python", "-c", SODA_SCRIPT], server, tmp_path, **settings)
    assert done.returncode == 0, done.stderr
    assert "SAMPLE" not in (tmp_path / "soda.json").read_text()
    assert server.run("import", tmp_path / "soda.json").returncode == 0
    checks = server.get(f"datasets/{server.id_of('soda.public.tickets', namespace)}/checks")
    assert {(c["kind"], c["result"], c["failure_count"]) for c in checks} == {
        ("missing", "fail", 1),
        ("invalid", "warn", 1),
        ("duplicate", "pass", 0),
        ("contract_verified", "pass", None),
    }


@pytest.mark.slow
def test_run_around_dbt_imports_its_artifacts(server, tmp_path):
    namespace = create_warehouse(server, "wrapped")
    project = shutil.copytree(PEERS / "dbt_shop", tmp_path / "shop")
    settings = {f"SHOP_{key.upper()}": server.database[key] for key in ("port", "user", "password")}
    settings |= {"SHOP_DATABASE": "wrapped", "OPENLINEAGE_NAMESPACE": "wrapped"}
    command = [
        server.command,
        "run",
        "--job",
        "nightly",
        "--",
        "dbt",
        "build",
        "--project-dir",
        project,
    ]
    done = run_peer("dbt", [*command, "--profiles-dir", project], server, tmp_path, **settings)
    assert done.returncode == 1
    assert server.dataset("wrapped.public.fct_revenue", namespace)["quality"] == "red"
    assert "nightly failed" not in [incident["title"] for incident in server.incidents()]
