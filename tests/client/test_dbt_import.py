"""`headwater import target/`, against a running server."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from headwater.dbt.profiles import NoProfile, namespace_in_profile
from metadata_app.operations import database
from tests import needs
from tests.dbt_artifacts import manifest, node
from tests.factories import dataset, run_event


def namespace_of(folder, output, **arguments):
    (folder / "dbt_project.yml").write_text("profile: shop")
    outputs = {"dev": output, "prod": output | {"host": "live"}}
    profiles = {"shop": {"target": "dev", "outputs": outputs}}
    (folder / "profiles.yml").write_text(yaml.safe_dump(profiles))
    return namespace_in_profile(folder / "target", arguments, output["type"], {"shop"})[0]


POSTGRES = {"type": "postgres", "host": "db", "port": 5432, "password": "{{ env_var('UNSET') }}"}


@pytest.mark.parametrize(
    ("output", "namespace"),
    [
        (POSTGRES, "postgres://db:5432"),
        (POSTGRES | {"port": "{{ env_var('UNSET', 6543) | as_number }}"}, "postgres://db:6543"),
        ({"type": "duckdb", "path": "data/shop.duckdb"}, "duckdb://data/shop.duckdb"),
        ({"type": "snowflake", "account": "org-shop.eu"}, "snowflake://org-shop"),
        ({"type": "snowflake", "account": "xy1"}, "snowflake://xy1.us-west-1.aws"),
        ({"type": "snowflake", "account": "xy1.eu-west-1"}, "snowflake://xy1.eu-west-1.aws"),
        ({"type": "snowflake", "account": "xy1.west.azure"}, "snowflake://xy1.west.azure"),
    ],
)
def test_a_profile_gives_the_namespace_that_dbt_ol_uses(tmp_path, output, namespace):
    assert namespace_of(tmp_path, output) == namespace


def test_the_commands_target_wins_over_the_default(tmp_path):
    assert namespace_of(tmp_path, POSTGRES, target="prod") == "postgres://live:5432"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"host": "{{ env_var('UNSET') }}"}, "UNSET is not set"),
        ({"host": "{{ var('host') }}"}, "host uses more Jinja"),
        ({"host": None}, "has no host"),
        ({"dbname": "scratch"}, "not the manifest's database"),
    ],
)
def test_a_profile_is_not_guessed_at(tmp_path, change, why):
    with pytest.raises(NoProfile, match=why):
        namespace_of(tmp_path, POSTGRES | change)


@pytest.mark.slow
def test_a_folder_may_hold_artifacts_dbts_other_files_and_events(server, tmp_path):
    namespace = "postgres://mixed:5432"
    (tmp_path / "manifest.json").write_text(json.dumps(manifest(node("model.mixed"))))
    (tmp_path / "graph_summary.json").write_text('{"linked": {}}')
    (tmp_path / "events.json").write_text(json.dumps(run_event(outputs=[dataset("a", namespace)])))
    refused = server.run("import", tmp_path / "manifest.json")
    assert refused.returncode == 2
    assert "--namespace postgres://HOST:5432. The profile was not used" in refused.stderr

    (tmp_path / "run_results.json").write_text('{"metadata": ')
    cut = server.run("import", tmp_path, "--namespace", namespace)
    assert (cut.returncode, f"{tmp_path}: run_results.json: not JSON" in cut.stderr) == (2, True)
    assert server.get("datasets", namespace=namespace)["count"] == 1

    (tmp_path / "run_results.json").unlink()
    done = server.run("import", tmp_path, "--namespace", namespace)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"Namespace: {namespace}, from --namespace.\nImported 1 event from 1 file" in done.stdout
    assert server.get("datasets", namespace=namespace)["count"] == 2
    again = server.run("import", tmp_path).stdout
    assert again.startswith("Already imported manifest of shop")
    assert f"Namespace: {namespace}, from what the server knows." in again


@pytest.mark.slow
def test_real_dbt(server, tmp_path):
    programs = needs.peer("dbt")
    project = shutil.copytree(needs.CHECKOUT / "tests/peers/dbt_shop", tmp_path / "shop")
    with database.connect(server.database) as connection:
        connection.execute("CREATE DATABASE imported")
    settings = {
        f"SHOP_{key.upper()}": str(server.database[key]) for key in ("port", "user", "password")
    }
    settings |= {
        "SHOP_DATABASE": "imported",
        "DO_NOT_TRACK": "1",
        "OPENLINEAGE_NAMESPACE": "imported",
    }
    namespace = f"postgres://localhost:{server.database['port']}"

    def run(command):
        environment = os.environ | settings | {"PATH": f"{programs}:{os.environ['PATH']}"}
        environment |= {"OPENLINEAGE_URL": server.url, "OPENLINEAGE_API_KEY": server.token}
        return subprocess.run(
            command.split(), cwd=project, env=environment, capture_output=True, text=True
        ).stdout

    def import_after(command):
        output = run(command)
        done = server.run("import", project / "target", environment=settings)
        assert (done.returncode, done.stderr) == (0, ""), output
        assert f"Namespace: {namespace}, from the target prod in" in done.stdout
        assert "left out" not in done.stdout

    def table(name):
        return server.dataset(f"imported.public.{name}", namespace)

    def checks():
        found = server.get(f"datasets/{table('stg_orders')['id']}/checks")
        return sorted((check["kind"], check["column"], check["result"]) for check in found)

    def incidents_at(name):
        return [each for each in server.incidents() if table(name)["id"] in each["datasets"]]

    run("git init")
    run("git -c user.name=A -c user.email=a@example.com commit --allow-empty -m First")
    import_after("dbt build")
    assert run("git rev-parse HEAD").strip() in server.page("/releases/")
    assert server.lineage("imported.public.fct_revenue", "upstream", namespace) == [
        "imported.public.raw_orders",
        "imported.public.stg_orders",
    ]
    assert checks() == [
        ("not_null", "currency", "warn"),
        ("not_null", "order_id", "pass"),
        ("unique", "order_id", "pass"),
    ]
    assert [len(incidents_at(name)) for name in ("fct_revenue", "fct_fees")] == [1, 1]
    assert (table("fct_revenue")["quality"], table("fct_fees")["last_loaded_at"]) == ("red", None)

    loaded_at = table("stg_orders")["last_loaded_at"]
    import_after("dbt docs generate")
    assert table("stg_orders")["last_loaded_at"] == loaded_at
    assert table("fct_revenue")["quality"] == "red"

    seed = project / "seeds/raw_orders.csv"
    seed.write_text(seed.read_text().replace("450,", "450,EUR"))
    (project / "models/fct_fees.sql").unlink()
    (project / "target/catalog.json").unlink()
    import_after("dbt build")
    assert (incidents_at("fct_revenue"), table("fct_fees")["is_removed"]) == ([], True)
    assert [(column["name"], column["type"]) for column in table("stg_orders")["columns"]] == [
        ("order_id", "integer"),
        ("amount_cents", "integer"),
        ("currency", "text"),
    ]

    # dbt-ol reports the same datasets, jobs and checks.
    def everything():
        listed = server.get("datasets", namespace=namespace)["results"]
        jobs = server.page("/jobs/", q="model.shop.")
        tables = {each["id"] for each in listed if each["name"].startswith("imported.public.")}
        return tables, len(re.findall(r">model\.shop\.\w+</span></a></td>\s*<td.*>imported<", jobs))

    before, checked, loaded_at = everything(), checks(), table("stg_orders")["last_loaded_at"]
    assert (len(before[0]), before[1]) == (4, 3)
    run("dbt-ol build --consume-structured-logs")
    server.settle()
    assert table("stg_orders")["last_loaded_at"] > loaded_at
    assert (everything(), checks()) == (before, checked)
