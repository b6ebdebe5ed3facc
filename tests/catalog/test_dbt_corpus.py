"""Every public set of dbt artifacts, against the counts that were made of it independently."""

import json
from collections import Counter

import msgspec
import pytest

from catalog.assets.refreshing import details_of
from catalog.models import Asset, CheckResult, Job, Run
from catalog.parsing.facts import value_of
from headwater.dbt.targets import split_off_targets
from tests import needs
from tests.dbt_artifacts import send

SETS = [
    *("bouncer-v12-dbt2-duckdb", "bouncer-v12-duckdb", "cosmos-v10-postgres"),
    *("dbt-docs-v9-snowflake", "metabase-v12-postgres", "openlineage-v2-failing-tests"),
    *("openlineage-v7-postgres", "parser-v11-bigquery", "parser-v12-duckdb"),
    *("parser-v8-bigquery", "tuva-large", "whyline-v12-errors", "whyline-v12-freshness"),
]


def expected_sets():
    return json.loads(needs.shared("corpus/expected.json").read_text())["dbt"]


def import_set(api, name):
    [target], _ = split_off_targets(list(needs.shared(f"corpus/dbt/{name}").iterdir()))
    artifacts = {kind: msgspec.json.decode(raw) for kind, raw in target.read().items()}
    adapter = artifacts["manifest"]["metadata"]["adapter_type"]
    return artifacts, send(api, namespace=f"{adapter}://warehouse", **artifacts)


def is_test_of_a_table(manifest, node_id):
    """A test of an ephemeral model, or of nothing, is only a run."""
    nodes = manifest["nodes"] | manifest["sources"]
    return node_id.startswith("test.") and any(
        nodes[parent]["config"].get("materialized") != "ephemeral"
        for parent in nodes[node_id]["depends_on"]["nodes"]
    )


def test_no_set_is_left_out():
    assert {f"dbt/{name}" for name in SETS} == expected_sets().keys()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("large" in name)) for name in SETS]
)
def test_a_set_gives_the_expected_counts(api, name):
    expected = expected_sets()[f"dbt/{name}"]["counts"]
    artifacts, answer = import_set(api, name)
    manifest = artifacts["manifest"]
    assert not [note for note in answer["notes"] if "left out" in note]
    assert answer["project"] in {node["package_name"] for node in manifest["nodes"].values()}

    jobs = Counter(job.partition(".")[0] for job in Job.objects.values_list("name", flat=True))
    for kind in ("model", "seed", "snapshot"):
        assert jobs[kind] == expected[f"{kind}s"]
    assets = list(Asset.objects.datasets().select_related("schema"))
    kinds = Counter(asset.kind for asset in assets)
    exposures = kinds["dashboard"] + kinds["ml_model"] + kinds["api"]
    assert (exposures, kinds["metric"]) == (expected["exposures"], expected["metrics"])
    assert sum(asset.is_temporary for asset in assets) == expected["ephemeral_models"]
    # Two projects declare their own seeds as sources.
    seeds = [n for n in manifest["nodes"].values() if n["resource_type"] == "seed"]
    seeded = {(seed["schema"], seed["alias"]) for seed in seeds}
    twice = sum((s["schema"], s["identifier"]) in seeded for s in manifest["sources"].values())
    tables = sum(expected[kind] for kind in ("models", "seeds", "snapshots", "sources"))
    assert kinds["dataset"] == tables - twice

    all_tests = [key for key, node in manifest["nodes"].items() if node["resource_type"] == "test"]
    of_no_table = sum(not is_test_of_a_table(manifest, key) for key in all_tests)
    details = (details_of([name.details for name in asset.names.all()]) for asset in assets)
    declared = sum(len(value_of(each.declared_checks) or ()) for each in details)
    assert declared + of_no_table == expected["tests"]

    has_run = expected.get("run_results_command") not in (None, "generate")
    statuses = Counter(expected["results_by_status"] if has_run else {})
    assert Counter(Run.objects.exclude(parent_id=None).values_list("state", flat=True)) == Counter(
        succeeded=statuses["success"] + statuses["pass"],
        failed=statuses["error"] + statuses["fail"],
    )
    results = artifacts["run_results"]["results"] if has_run else []
    tests = Counter(r["status"] for r in results if is_test_of_a_table(manifest, r["unique_id"]))
    del tests["skipped"]
    assert Counter(CheckResult.objects.values_list("result", flat=True)) == tests
    if not has_run:
        loads = sum(asset.last_loaded_at is not None for asset in assets)
        assert loads == expected.get("freshness_by_status", {}).get("pass", 0)

    if catalog := artifacts.get("catalog"):
        by_name = {asset.name.lower(): asset for asset in assets}
        columns = 0
        for table in (catalog["nodes"] | catalog["sources"]).values():
            name = "{database}.{schema}.{name}".format(**table["metadata"]).lower()
            assert all(column.type for column in by_name[name].columns)
            columns += len(by_name[name].columns)
        assert columns == expected["catalog_columns"]


def test_a_run_with_errors_shows_each_error_and_its_pages(api):
    import_set(api, "whyline-v12-errors")
    run = Run.objects.get(job__name="model.whylinedenver_dbt.stg_acs_geo")
    assert "Binder Error" in api.get(f"runs/{run.id}")["error"]
    assert "Binder Error" in api.page(f"/runs/{run.id}/")
    assert "stg_acs_geo" in api.page(f"/runs/{run.parent_id}/")
    assert "stg_acs_geo" in api.page(run.job.get_absolute_url())
