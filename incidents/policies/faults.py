"""Makes up a drill's fault, as like the real one as the dataset's last load allows."""

from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

import msgspec
from django.db import models
from msgspec.structs import replace

from catalog.consumers.advising import consumers_of, needs
from catalog.ingest.receiving import accept
from catalog.models import Access, Asset, Health, Run, State
from catalog.parsing.facts import Column, value_of
from incidents.grouping.incidents import group
from incidents.lifecycle import CannotChange
from incidents.models import Finding, FindingKind
from incidents.monitors.findings import Differences
from incidents.policies.sandbox import play
from incidents.policies.situations import attempt_of, task_of

NOT_REAL = "This is a drill. Nothing is wrong, and nothing needs doing."


class Fault(models.TextChoices):
    LATE_LOAD = "late-load"
    FAILED_RUN = "failed-run"
    SCHEMA_CHANGE = "schema-change"


def inject(fault: str, dataset: Asset, now: datetime) -> list[str]:
    """Returns the jobs that it concerns."""
    if fault == Fault.LATE_LOAD:
        late = Finding.objects.create(
            kind=FindingKind.LATE,
            dataset=dataset,
            severity=Health.RED,
            summary="late",
            began_at=now,
            started_at=now,
        )
        group(Differences(changed=[late], moved=[late]), now)
        return []
    loads = Access.objects.filter(name__asset=dataset, is_output=True, loaded_at__isnull=False)
    last_id = loads.order_by("-loaded_at").values_list("activity_id", flat=True).first()
    last = Run.objects.filter(id=last_id, state=State.SUCCEEDED).first() if last_id else None
    columns = _with_a_column_renamed(dataset) if fault == Fault.SCHEMA_CHANGE else []
    events = [_event(fault, dataset, last, columns, now)]
    # A job's columns are compared with what it said before, and it may never have said any.
    if columns and not (last and loads.filter(job=last.job_id, schema__isnull=False).exists()):
        present = [column for column in dataset.columns if not column.depth]
        events.insert(0, _event(fault, dataset, last, present, now - timedelta(microseconds=1)))
    if last and (task := task_of(last)) is not last:
        events.insert(0, _start_of(task, events[-1], now))
    changes = play([accept(msgspec.json.encode(event), now) for event in events], now)
    return [change.job_id for change in changes if change.job_id]


def _event(
    fault: str, dataset: Asset, last: Run | None, columns: list[Column], at: datetime
) -> dict[str, Any]:
    output: dict[str, Any] = {"namespace": dataset.namespace, "name": dataset.name}
    if columns:
        fields = [{"name": each.name, "type": each.type} for each in columns]
        output["facets"] = {"schema": {"fields": fields}}
    return {
        "eventType": "FAIL" if fault == Fault.FAILED_RUN else "COMPLETE",
        "eventTime": at,
        "producer": (value_of(last.activity.details.reporter) if last else "") or "drill",
        "run": {"runId": uuid4(), "facets": _facets_like(last, fault, at)},
        "job": {"namespace": last.job.namespace, "name": last.job.name}
        if last
        else {"namespace": "drill", "name": f"load {dataset.leaf}"},
        "outputs": [output],
    }


def _start_of(task: Run, inner: dict[str, Any], now: datetime) -> dict[str, Any]:
    """A new run of the Airflow task, with this event inside it, for policies to retry."""
    run, job = {"runId": uuid4()}, {"namespace": task.job.namespace, "name": task.job.name}
    inner["run"]["facets"]["parent"] = {"run": run, "job": job}
    return {
        "eventType": "START",
        "eventTime": now,
        "producer": value_of(task.activity.details.reporter) or "drill",
        "run": run | {"facets": _facets_like(task, "", now)},
        "job": job,
    }


def _facets_like(last: Run | None, fault: str, now: datetime) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if fault == Fault.FAILED_RUN:
        facets["errorMessage"] = {"message": NOT_REAL}
    start, end = (value_of(last.activity.details.interval) if last else None) or (None, None)
    if start:
        facets["nominalTime"] = {"nominalStartTime": start, "nominalEndTime": end}
    if last and (task := attempt_of(last).task):
        facets["airflow"] = {
            "dag": {"dag_id": task.dag_id},
            "task": {"task_id": task.task_id},
            "dagRun": {"run_id": f"drill__{now.isoformat()}"},
            "taskInstance": {"try_number": 1},
        }
    return facets


def _with_a_column_renamed(dataset: Asset) -> list[Column]:
    """One that a consumer needs, if any does. A column that is only left out is not yet gone."""
    if not (columns := [column for column in dataset.columns if not column.depth]):
        raise CannotChange(f"No schema of {dataset.name} has been reported, so none can change.")
    readers = consumers_of([dataset.id])
    chosen = max(reversed(columns), key=lambda c: sum(needs(each, c.name) for each in readers))
    renamed = replace(chosen, name=f"{chosen.name}_drill")
    return [renamed if each is chosen else each for each in columns]
