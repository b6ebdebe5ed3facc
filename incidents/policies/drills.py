"""A made-up fault goes through the real steps in a sandbox. Only its marked alerts leave that."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, Q
from msgspec.structs import replace

from accounts.actors import Actor
from accounts.audit import audit
from catalog.models import Asset
from catalog.parsing.names import PRODUCTION
from catalog.wording import duration_in_words
from incidents.alerts.advisories import tell_owners_and_consumers
from incidents.alerts.audience import route_of
from incidents.alerts.telling import Telling
from incidents.alerts.wording import listed
from incidents.models import (
    Controls,
    FindingKind,
    Incident,
    IncidentState,
    Level,
    Mode,
    Policy,
)
from incidents.policies.faults import NOT_REAL, Fault, inject
from incidents.policies.sandbox import sandbox
from incidents.policies.simulating import Trial, Window, simulate
from outbox.delivery import add_to_outbox, deliver_now
from outbox.models import Channel, Medium, Message
from outbox.notices import Notice

MOST_SENT = 20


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
        job_ids = inject(fault, dataset, now)
        tell_owners_and_consumers(now)
        if incident := _incident_of(fault, dataset, now):
            _tell(drill, incident, now)
            if incident.id in open_ids:
                drill.notes.append(
                    f"It would join incident {incident.id}, which is told of only once."
                )
            elif incident.id <= last_incident:
                drill.notes.append(f"It would reopen incident {incident.id}.")
        elif dataset.environment != PRODUCTION or dataset.is_temporary:
            drill.notes.append("Only production datasets have incidents.")
        else:
            drill.notes.append("Its monitors let this pass: see the dataset's Monitors tab.")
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
