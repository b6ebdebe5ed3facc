"""Events captured from real producers."""

import json
from collections import Counter

import pytest

from catalog.models import Event, Job, Run
from headwater.event_files import SUFFIXES, read_events
from headwater.files import find_files
from tests import needs

FOLDERS = [
    "airflow-compat",
    "dbt-postgres",
    "flink-rentgen",
    "marquez-edge-cases",
    "marquez-food-delivery",
    "spark-column-lineage",
    "spark-dataproc",
]
STATES = {"COMPLETE": "succeeded", "START": "running", "OTHER": "running"}


def events_in(folder):
    files = find_files([needs.shared(f"corpus/openlineage/{folder}")], SUFFIXES)
    return [
        json.loads(found.event) for file in files for found in read_events(file, lambda _: None)
    ]


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_event_loads_and_the_counts_agree(api, folder):
    expected = json.loads(needs.shared("corpus/expected.json").read_text())
    counts = expected["openlineage"][f"openlineage/{folder}"]["counts"]
    events = events_in(folder)
    api.send(*events)

    assert len(events) == Event.objects.count() == counts["events"]
    assert Job.objects.count() == counts["jobs"]
    states = Counter()
    for final, count in counts["runs_by_final_state"].items():
        states[STATES[final]] += count
    assert Counter(Run.objects.values_list("state", flat=True)) == states
    named = {
        (each["name"], each["namespace"])
        for event in events
        for each in [*event.get("inputs", []), *event.get("outputs", []), event.get("dataset")]
        if each
    }
    assert len(named) == counts["datasets"]
    ids = {api.id_of(*name) for name in named}
    assert api.get("datasets")["count"] == len(ids) == counts["datasets"]
    for run in Run.objects.all():
        assert run.activity.notes == []
        api.page(run.get_absolute_url())
        api.page(run.job.get_absolute_url())


def test_a_spark_table_goes_by_its_name_and_its_path(api):
    api.send(*events_in("spark-dataproc"))
    table = api.dataset("/user/hive/warehouse/t2", "hdfs://dataproc-producer-test-m")
    assert (table["name"], [column["name"] for column in table["columns"]]) == (
        "default.t2",
        ["a", "b"],
    )
    assert api.lineage("default.t2", "upstream", table["namespace"]) == ["default.t1"]


def test_dbt_column_lineage_and_assertions_are_read(api):
    api.send(*events_in("dbt-postgres"))
    namespace = "postgres://localhost:5432"
    analytics = api.id_of("dbt_test.main.customer_analytics", namespace)
    sources = api.get(
        f"datasets/{analytics}/lineage", direction="upstream", depth=1, column="total_revenue"
    )
    orders = api.id_of("dbt_test.main.stg_orders", namespace)
    assert sources["columns"] == [{"dataset": orders, "name": "completed_amount"}]
    checks = api.get(f"datasets/{api.id_of('dbt_test.main.raw_customers', namespace)}/checks")
    assert [check["result"] for check in checks] == ["pass"] * 4
