"""Three days of two tasks. The last day's load fails at its first try, with no retries left."""

import os
from datetime import UTC, datetime
from pathlib import Path

from airflow.sdk import DAG, BaseOperator


class Build(BaseOperator):
    def __init__(self, reads=(), **options):
        super().__init__(**options)
        self.reads = reads

    def execute(self, context):
        day = context["ds"]
        if (self.task_id, day, context["ti"].try_number) == ("sales", "2026-01-03", 1):
            raise ConnectionError("the till did not answer")
        with (Path(os.environ["AIRFLOW_HOME"]) / "built.txt").open("a") as built:
            built.write(f"{self.task_id} {day}\n")

    def get_openlineage_facets_on_start(self):
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        inputs = [Dataset("tills", name) for name in self.reads]
        return OperatorLineage(inputs=inputs, outputs=[Dataset("tills", self.task_id)])


with DAG(
    "daily_sales",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    end_date=datetime(2026, 1, 3, tzinfo=UTC),
    catchup=True,
    max_active_runs=1,
    is_paused_upon_creation=False,
):
    Build(task_id="sales") >> Build(task_id="totals", reads=["sales"])
