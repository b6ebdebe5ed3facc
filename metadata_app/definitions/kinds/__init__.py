"""Applies each kind of document, through the form that the browser uses for the same thing."""

from collections.abc import Callable
from functools import partial

from metadata_app.definitions.documents import Value
from metadata_app.definitions.kinds.alerts import apply_channel, apply_owner
from metadata_app.definitions.kinds.consumers import apply_consumer
from metadata_app.definitions.kinds.context import Context
from metadata_app.definitions.kinds.contracts import apply_contract_file
from metadata_app.definitions.kinds.dashboards import apply_metric, apply_reader, apply_tool
from metadata_app.definitions.kinds.datasets import apply_dataset
from metadata_app.definitions.kinds.lineage import apply_edge
from metadata_app.definitions.kinds.monitors import apply_job
from metadata_app.definitions.kinds.naming import apply_alias, apply_rule
from metadata_app.definitions.kinds.policies import apply_airflow, apply_policy
from metadata_app.definitions.kinds.reports import (
    apply_maintenance,
    apply_objective,
    apply_report,
    apply_status_page,
)
from metadata_app.definitions.kinds.sources import apply_source
from metadata_app.definitions.kinds.terms import apply_term

# In the order in which they are applied: a report may name a dataset declared further down.
KINDS: dict[str, Callable[[Value, Context], tuple[str, bool]]] = {
    "source": apply_source,
    "rule": apply_rule,
    "alias": apply_alias,
    "dataset": apply_dataset,
    "job": apply_job,
    "metric": apply_metric,
    **{kind: partial(apply_reader, kind) for kind in ("dashboard", "ml_model", "api")},
    "edge": apply_edge,
    "term": apply_term,
    **{product: partial(apply_tool, product) for product in ("metabase", "superset")},
    "report": apply_report,
    "status_page": apply_status_page,
    "maintenance": apply_maintenance,
    "slo": apply_objective,
    "contract": apply_contract_file,
    "consumer": apply_consumer,
    "channel": apply_channel,
    "owner": apply_owner,
    "airflow": apply_airflow,
    "policy": apply_policy,
}
