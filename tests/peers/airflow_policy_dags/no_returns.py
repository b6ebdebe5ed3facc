"""One run of a task that skips itself, and of a mapped one that does so for one of its tables."""

from datetime import UTC, datetime

from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowSkipException


class Load(BaseOperator):
    def __init__(self, table, **kwargs):
        super().__init__(**kwargs)
        self.table = table

    def execute(self, context):
        if self.table != "open":
            raise AirflowSkipException("no file today")

    def get_openlineage_facets_on_start(self):
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        return OperatorLineage(outputs=[Dataset("tills", self.table)])


with DAG(
    "no_returns",
    schedule="@once",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    is_paused_upon_creation=False,
):
    Load(task_id="returns", table="returns")
    Load.partial(task_id="by_shop").expand(table=["open", "shut"])
