"""Asks Airflow whether a task that it reported as complete had skipped itself."""

import logging
from datetime import datetime, timedelta
from http import HTTPStatus

import msgspec

from catalog.ingest.receiving import accept, append
from catalog.models import Run, State
from catalog.parsing.facts import value_of
from incidents.airflow.calls import IN_PROGRESS, Unaddressable, read_task
from incidents.airflow.doubts import ASKED_FOR, LONGEST_DOUBT, is_untold
from incidents.models import Airflow, Doubt
from outbox.channels.failures import NotDelivered

logger = logging.getLogger(__name__)

ASKED_A_TURN = 200
FIRST_PAUSE, LATER_PAUSE = timedelta(seconds=3), timedelta(seconds=20)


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
            pause = FIRST_PAUSE if now - run.happened_at < LONGEST_DOUBT else LATER_PAUSE
            Doubt.objects.filter(run_id=run.id).update(due_at=now + pause)


def _is_settled(run: Run, answering: dict[str, Airflow], now: datetime) -> bool:
    """An Airflow that fails is taken out of `answering`, so that a turn waits for it once."""
    attempt = value_of(run.activity.details.attempt)
    if not (attempt and attempt.task and is_untold(run)):
        return True
    if not (airflow := answering.get(run.job.namespace)):
        return False
    try:
        found = read_task(airflow, attempt.task, attempt.number)
    except Unaddressable:
        return True
    except NotDelivered as failure:
        _note_error(airflow, f"{failure}", now)
        if failure.status == HTTPStatus.NOT_FOUND:
            return True
        del answering[run.job.namespace]
        return False
    _note_error(airflow, "", now)
    if found.state == "skipped":
        _report_skip(run, airflow, now)
        return False  # Until that is applied, or an all-clear could slip out.
    # The event is sent before the state is recorded.
    return found.state is not None and found.state not in IN_PROGRESS


def _note_error(airflow: Airflow, error: str, now: datetime) -> None:
    if error != airflow.error:
        airflow.error = error
        Airflow.objects.filter(id=airflow.id).update(error=error, error_at=now if error else None)
        if error:
            logger.warning("Cannot ask the Airflow %s about skips. %s", airflow.name, error)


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
