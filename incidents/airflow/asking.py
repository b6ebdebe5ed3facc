"""Asks Airflow whether a task that it reported as complete had skipped itself."""

import logging
from datetime import datetime, timedelta
from http import HTTPStatus

import msgspec

from catalog.ingest.receiving import accept, append
from catalog.models import Run, State
from catalog.parsing.facts import value_of
from incidents.airflow.calls import IN_PROGRESS, Unaddressable, read_task
from incidents.airflow.doubts import ASKED_FOR, is_mapped
from incidents.models import Airflow, Doubt
from outbox.channels.failures import NotDelivered

logger = logging.getLogger(__name__)

ASKED_A_TURN = 200
LEAST_PAUSE = timedelta(seconds=3)


def ask_about_doubts(now: datetime) -> None:
    due = list(Doubt.objects.filter(due_at__lte=now).order_by("due_at")[:ASKED_A_TURN])
    standing = Run.objects.filter(state=State.SUCCEEDED, happened_at__gt=now - ASKED_FOR)
    runs = standing.select_related("job").in_bulk([doubt.run_id for doubt in due])
    answering = Airflow.objects.in_bulk(field_name="namespace")
    connected = set(answering)
    for doubt in due:
        run = runs.get(doubt.run_id)
        if not run or run.job.namespace not in connected or _is_settled(run, answering, now):
            doubt.delete()
        else:
            due_at = now + max(LEAST_PAUSE, (now - run.happened_at) / 2)
            Doubt.objects.filter(run_id=run.id).update(due_at=due_at)


def _is_settled(run: Run, answering: dict[str, Airflow], now: datetime) -> bool:
    """An Airflow that fails is taken out of `answering`, so that a turn waits for it once."""
    attempt = value_of(run.activity.details.attempt)
    if not (attempt and attempt.task) or _has_its_dag_told(run):
        return True
    if not (airflow := answering.get(run.job.namespace)):
        return False
    try:
        found = read_task(airflow, attempt.task)
    except NotDelivered as failure:
        logger.warning("Cannot ask whether %r was skipped. %s", run.job.name, failure)
        if failure.status == HTTPStatus.NOT_FOUND or isinstance(failure, Unaddressable):
            return True
        del answering[run.job.namespace]
        return False
    if found.try_number != attempt.number:
        return True
    if found.state == "skipped":
        _report_skip(run, airflow, now)
        return False  # Until that is applied, or an all-clear could slip out.
    return found.state not in IN_PROGRESS  # The event is sent before the state is recorded.


def _has_its_dag_told(run: Run) -> bool:
    """The end of a DAG's run gives one state for all the instances of a mapped task."""
    if is_mapped(run) or not run.parent_id:
        return False
    return Run.objects.filter(id=run.parent_id).exclude(state=State.RUNNING).exists()


def _report_skip(run: Run, airflow: Airflow, now: datetime) -> None:
    """As an event, so that a replay keeps it. It changes no time and no reporter of the run."""
    event = {
        "eventType": "OTHER",
        "eventTime": run.happened_at,
        "producer": value_of(run.activity.details.reporter),
        "job": {"namespace": run.job.namespace, "name": run.job.name},
        "run": {"runId": run.id, "facets": {"headwater_skip": {}}},
    }
    append([accept(msgspec.json.encode(event), now)], f"Airflow {airflow.name}", now)
