"""A made-up fault goes through the real steps in a sandbox. Only its marked alerts leave that."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

import msgspec
from django.db import models, transaction
from django.db.models import Max, Q
from msgspec.structs import replace

from accounts.actors import Actor
from accounts.audit import audit
from catalog.consumers.advising import consumers_of, needs
from catalog.ingest.receiving import accept
from catalog.models import Access, Asset, Health, Run, State
from catalog.parsing.facts import value_of
from catalog.wording import duration_in_words
from incidents.alerts.advisories import tell_owners_and_consumers
from incidents.alerts.audience import route_of
from incidents.alerts.telling import Telling
from incidents.alerts.wording import listed
from incidents.grouping.incidents import group
from incidents.lifecycle import CannotChange
from incidents.models import (
    Controls,
    Finding,
    FindingKind,
    Incident,
    IncidentState,
    Level,
    Mode,
    Policy,
)
from incidents.monitors.findings import Differences
from incidents.policies.sandbox import play, sandbox
from incidents.policies.simulating import Trial, Window, simulate
from incidents.policies.situations import attempt_of
from outbox.delivery import add_to_outbox, deliver_now
from outbox.models import Channel, Medium, Message
from outbox.notices import Notice

MOST_SENT = 20
NOT_REAL = "This is a drill. Nothing is wrong, and nothing needs doing."


class Fault(models.TextChoices):
    LATE_LOAD = "late-load"
    FAILED_RUN = "failed-run"
    SCHEMA_CHANGE = "schema-change"


@dataclass
class Alerted:
    channel: str
    title: str
    is_page: bool
    result: str = "not sent"


@dataclass
class Drill:
    incident: str = ""
    level: str = ""
    reason: str = ""
    alerted: list[Alerted] = field(default_factory=list)
    escalations: list[str] = field(default_factory=list)
    policies: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_drill(fault: str, dataset: Asset, sends: bool, actor: Actor, now: datetime) -> Drill:
    drill = Drill()
    with sandbox():
        tell_owners_and_consumers(now)  # What really is waiting must not count as the drill's.
        last_message = Message.objects.aggregate(id=Max("id"))["id"] or 0
        last_incident = Incident.objects.aggregate(id=Max("id"))["id"] or 0
        open_ids = set(
            Incident.objects.filter(state=IncidentState.OPEN).values_list("id", flat=True)
        )
        job_ids = _inject(fault, dataset, now)
        tell_owners_and_consumers(now)
        if incident := _incident_of(fault, dataset, now):
            _tell(drill, incident, now)
            if incident.id in open_ids:
                drill.notes.append(
                    f"It would join incident {incident.id}, which is told of only once."
                )
            elif incident.id <= last_incident:
                drill.notes.append(f"It would reopen incident {incident.id}.")
        policies = list(Policy.objects.exclude(mode=Mode.PAUSED).filter(next_at=None))
        drill.policies = simulate(policies, Window(now, now, job_ids, [dataset.id])).trials
        # Rows that others commit meanwhile are visible too, and have other times.
        made = Message.objects.filter(id__gt=last_message, created_at=now).order_by("id")
        messages = list(made.select_related("channel__person"))
    fired = {trial.policy for trial in drill.policies if trial.would_act}
    drill.notes += [
        f"{each.name} is in dry run, so it would only record this."
        for each in policies
        if each.name in fired and each.mode == Mode.DRY_RUN
    ]
    if fired and not Controls.load().is_on:
        drill.notes.append("All actions are switched off, so none would be done.")
    elif fault == Fault.FAILED_RUN and any(
        each.name in fired and each.mode == Mode.LIVE and each.rule.retries for each in policies
    ):
        drill.notes.append("A real alert can wait for the policy's retries. This one does not.")
    for position, message in enumerate(messages):
        drill.alerted.append(Alerted(message.channel.name, message.notice.title, message.is_page))
        # People outside the team, such as consumers and followers, are listed and left in peace.
        is_own = not message.channel.is_personal and message.notice.type.startswith("incident.")
        if sends and is_own and position < MOST_SENT:
            drill.alerted[-1].result = _send(message.channel, message.notice, actor, now)
    audit(actor, "drill.run", dataset.address, fault=fault, sent=sends)
    return drill


def _incident_of(fault: str, dataset: Asset, now: datetime) -> Incident | None:
    is_made = Q(findings__started_at=now)
    if fault == Fault.FAILED_RUN:  # A job that is failing already gets no new finding.
        is_made |= Q(findings__kind=FindingKind.RUN_FAILED, findings__ended_at=None)
    return Incident.objects.filter(is_made, findings__dataset=dataset).first()


def _tell(drill: Drill, incident: Incident, now: datetime) -> None:
    Telling(incident, now, waits_for_mutes=False).consider()
    drill.incident, drill.level, drill.reason = (
        incident.title,
        incident.level,
        incident.level_reason,
    )
    alerts = list(incident.alerts.select_related("channel"))
    if held := sorted(alert.channel.name for alert in alerts if not alert.thread):
        drill.notes.append(f"A storm is under way, so {listed(held)} would get it in a summary.")
    if incident.level in (Level.PAGE, Level.TICKET) and not (alerts or incident.is_muted):
        drill.notes.append("No channel takes it. Give its owner one, or add a default channel.")
    if incident.level == Level.PAGE and (route := route_of(incident.owner)):
        drill.escalations = [
            f"{step.channel.name}, after {duration_in_words(step.after)}"
            for step in route.escalations.all()
        ]


def _inject(fault: str, dataset: Asset, now: datetime) -> list[str]:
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
    output: dict[str, Any] = {"namespace": dataset.namespace, "name": dataset.name}
    if fault == Fault.SCHEMA_CHANGE:
        output["facets"] = {"schema": {"fields": _with_a_column_renamed(dataset)}}
    event = {
        "eventType": "FAIL" if fault == Fault.FAILED_RUN else "COMPLETE",
        "eventTime": now,
        "producer": (value_of(last.activity.details.reporter) if last else "") or "drill",
        "run": {"runId": uuid4(), "facets": _facets_like(last, fault, now)},
        "job": {"namespace": last.job.namespace, "name": last.job.name}
        if last
        else {"namespace": "drill", "name": f"load {dataset.leaf}"},
        "outputs": [output],
    }
    changes = play([accept(msgspec.json.encode(event), now)], now)
    return [change.job_id for change in changes if change.job_id]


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


def _with_a_column_renamed(dataset: Asset) -> list[dict[str, str]]:
    """One that a consumer needs, if any does. A column that is only left out is not yet gone."""
    if not (columns := [column for column in dataset.columns if not column.depth]):
        raise CannotChange(f"No schema of {dataset.name} has been reported, so none can change.")
    readers = consumers_of([dataset.id])
    chosen = max(reversed(columns), key=lambda c: sum(needs(each, c.name) for each in readers))
    return [
        {"name": f"{each.name}_drill" if each is chosen else each.name, "type": each.type}
        for each in columns
    ]


@transaction.atomic  # So that no worker takes it meanwhile.
def _send(channel: Channel, notice: Notice, actor: Actor, now: datetime) -> str:
    marked = Notice(
        "test",
        f"[Drill] {notice.title}",
        f"{NOT_REAL} It was started by {actor.name}.",
        [fact for fact in notice.facts if fact[0] != "Began"],
        is_page=notice.is_page,
        data={"is_drill": True, "would_be": notice.type},
    )
    deliver_now(message := add_to_outbox(channel, marked, now))
    if channel.medium == Medium.PAGERDUTY and not message.error:  # Time enough for it to ring.
        over = replace(marked, title="The drill is over", step="resolve")
        add_to_outbox(channel, over, now + timedelta(minutes=2), message.thread)
    return f"failed: {message.error}" if message.error else channel.success_in_words
