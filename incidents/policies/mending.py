"""Whether a failure's alert can wait, because a live policy is retrying it or is about to."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from catalog.models import Run, State
from incidents.alerts.retries import LONGEST_DELAY, is_under_way, usual_pace
from incidents.models import (
    Action,
    Controls,
    Finding,
    FindingKind,
    Incident,
    Mode,
    Occasion,
    Policy,
    Progress,
)
from incidents.policies.rules import Trigger, Verb
from incidents.policies.situations import Situation, is_watched, situation_of

# To be decided on, and then to be accepted by Airflow or the webhook.
ASK_WITHIN = timedelta(minutes=5)


class Retry(NamedTuple):
    task: Run
    starts_at: datetime


class Mending:
    def __init__(self, incident: Incident, firm: list[Finding], now: datetime) -> None:
        self.incident, self.now = incident, now
        # Once it has paged, waiting would only stop its escalation.
        is_paged = incident.paged_at or incident.alerts.filter(is_page=True).exists()
        # An occasion becomes actions in one transaction, so reading it first misses neither.
        self.coming = {} if is_paged else dict(self._coming(firm))
        self.may_wait = not is_paged and Action.objects.filter(due_at__isnull=False).exists()

    def retry_of(self, finding: Finding) -> Retry | None:
        is_of_a_run = finding.kind in (FindingKind.RUN_FAILED, FindingKind.CHECK_FAILED)
        if not (is_of_a_run and finding.run_id and (self.coming or self.may_wait)):
            return None
        failed = situation_of(Trigger.RUN_ENDED, str(finding.run_id), self.now)
        if not (failed and failed.run and failed.task and failed.run.state == State.FAILED):
            return None
        if starts_at := self.coming.get(failed.series):
            return Retry(failed.task, starts_at)
        return Retry(failed.task, self.now) if self._is_asked(failed, failed.task) else None

    def _coming(self, firm: list[Finding]) -> Iterator[tuple[str | None, datetime]]:
        """The series that policies will retry once they come to decide, and when."""
        retrying = Policy.objects.filter(
            mode=Mode.LIVE, definition__orders__contains=[{"verb": Verb.RETRY}]
        )
        if not ((policies := list(retrying)) and Controls.load().is_on):
            return
        undecided = Occasion.objects.filter(
            Q(trigger=Trigger.RUN_ENDED, subject__in=[str(finding.run_id) for finding in firm])
            | Q(trigger=Trigger.CHECK_FAILED, subject__in=[str(finding.id) for finding in firm])
            | Q(trigger=Trigger.INCIDENT_OPENED, subject=str(self.incident.id)),
            due_at__gt=self.now - ASK_WITHIN,
        )
        for occasion in undecided:
            whole = situation_of(occasion.trigger, occasion.subject, self.now)
            for policy in policies if whole and is_watched(whole) else ():
                is_its_own = occasion.policy_id in (None, policy.id)
                if whole and is_its_own and policy.trigger == occasion.trigger:
                    situation = whole.within(policy.rule.scope)
                    if situation and _will_retry(policy, situation):
                        wait = timedelta(0) if occasion.policy_id else policy.rule.after
                        yield situation.series, occasion.noted_at + wait

    def _is_asked(self, failed: Situation, task: Run) -> bool:
        # The escalation of a retry that has given up is the page, and one is enough.
        is_escalation = Q(verb=Verb.ESCALATE, state=Progress.DUE, decision__incident=self.incident)
        is_retry = Q(series=failed.series, state__in=(Progress.DUE, Progress.UNDER_WAY))
        actions = Action.objects.filter(is_retry | is_escalation, due_at__isnull=False)
        return any(
            self.now < action.decision.decided_at + _patience(action, task)
            for action in actions.select_related("decision")
        )


def _will_retry(policy: Policy, situation: Situation) -> bool:
    """Or will escalate at once, having given up."""
    from incidents.policies.weighing import weigh  # Its escalation imports the alerts.

    if policy.rule.after > LONGEST_DELAY:
        return False
    verbs = (Verb.RETRY,) if policy.rule.after else (Verb.RETRY, Verb.ESCALATE)
    actions = weigh(policy.rule, situation, "").actions
    return any(each.verb in verbs and each.state == Progress.DUE for each in actions)


def _patience(action: Action, task: Run) -> timedelta:
    from incidents.policies.actions.reruns import is_all_asked  # As above.

    if not is_all_asked(action):
        return ASK_WITHIN
    return LONGEST_DELAY + (usual_pace(task) if is_under_way(task) else timedelta(0))
