"""Decides each occasion once, for every policy that it concerns."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from django.db import transaction
from django.db.models import Count

from catalog import sql
from catalog.isolating import isolate
from incidents.alerts.telling import LONGEST_IMPORT, is_history_arriving
from incidents.models import Controls, Decision, Mode, Occasion, Outcome, Policy
from incidents.policies.actions.holding import BY_POLICY
from incidents.policies.noting import caught_up_to
from incidents.policies.recording import record
from incidents.policies.rules import Rule, Trigger
from incidents.policies.situations import Situation, is_watched, situation_of, situations_of_runs
from incidents.policies.weighing import SWITCHED_OFF, Verdict, check, weigh
from outbox.models import Site

logger = logging.getLogger(__name__)

HOUR = timedelta(hours=1)
DECIDED_AT_ONCE, MOST_SCHEDULED = 250, 1_000


class Limits:
    """The last hour's firings. A dry run counts against its own limit, and not the overall one."""

    def __init__(self, now: datetime) -> None:
        self.controls = Controls.load()
        fired = Decision.objects.filter(decided_at__gt=now - HOUR).exclude(outcome=Outcome.DECLINED)
        rows = fired.values_list("policy", "outcome").annotate(Count("id")).order_by()
        self.firings, self.acted = Counter[tuple[int | None, str]](), 0
        for row in rows:
            self.count(*row)

    def count(self, policy_id: int | None, outcome: str, times: int = 1) -> None:
        self.firings[policy_id, outcome] += times
        self.acted += times * (outcome == Outcome.ACTED)

    def objection(self, policy: Policy | None) -> str:
        outcome = Outcome.WOULD_ACT if policy and policy.mode != Mode.LIVE else Outcome.ACTED
        if policy and self.firings[policy.id, outcome] >= policy.rule.limit:
            return at_limit(policy.rule)
        if outcome == Outcome.ACTED and self.acted >= self.controls.limit:
            return at_overall_limit(self.controls.limit)
        return ""


def at_limit(rule: Rule) -> str:
    return f"it has reached its limit of {rule.limit:,} an hour"


def at_overall_limit(limit: int) -> str:
    return f"the overall limit of {limit:,} an hour has been reached"


@transaction.atomic
def decide_due(now: datetime) -> bool:
    """Returns whether more are due. One worker decides at a time, so limits are exact."""
    sql.take_lock(sql.Lock.POLICIES)
    policies = defaultdict(list)
    for policy in Policy.objects.exclude(mode=Mode.PAUSED).order_by("id"):
        policies[policy.trigger].append(policy)
        if policy.next_at and policy.next_at <= now:
            _note_schedule(policy, now)
    due = Occasion.objects.filter(due_at__lte=caught_up_to(now))
    if is_history_arriving(now):  # What it shows as broken may be mended in its next part.
        due = due.filter(due_at__lt=now - LONGEST_IMPORT)
    occasions = list(due.order_by("due_at")[:DECIDED_AT_ONCE])
    for occasion, error in isolate(occasions, lambda some: _decide_each(some, policies, now)):
        logger.error("Policies could not decide on %s.", occasion.key, exc_info=error)
    Occasion.objects.filter(key__in=[each.key for each in occasions]).update(due_at=None)
    return len(occasions) == DECIDED_AT_ONCE


def next_time(rule: Rule, after: datetime) -> datetime | None:
    local = after.astimezone(ZoneInfo(Site.load().zone))
    return next(CronSim(rule.cron, local), None) if rule.cron else None


def scheduled_subjects(rule: Rule) -> list[str]:
    ids = rule.scope.watched().order_by("id").values_list("id", flat=True)[:MOST_SCHEDULED]
    return list(map(str, ids)) if rule.scope else [""]


def _note_schedule(policy: Policy, now: datetime) -> None:
    """Times that were missed while Headwater was down count as one."""
    times = {"noted_at": now, "due_at": now}
    Occasion.objects.bulk_create(
        [
            Occasion(
                key=f"schedule {policy.id} {policy.next_at:%FT%R} {subject}",
                trigger=Trigger.SCHEDULE,
                subject=subject,
                policy=policy,
                **times,
            )
            for subject in scheduled_subjects(policy.rule)
        ],
        ignore_conflicts=True,
    )
    Policy.objects.filter(id=policy.id).update(next_at=next_time(policy.rule, now))


def _decide_each(
    occasions: Sequence[Occasion], by_trigger: dict[str, list[Policy]], now: datetime
) -> None:
    limits = Limits(now)
    run_ids = [each.subject for each in occasions if each.trigger == Trigger.RUN_ENDED]
    runs = situations_of_runs(run_ids, now)
    seeing_successes = [each for each in by_trigger[Trigger.RUN_ENDED] if each.sees_successes]
    for occasion in occasions:
        policies = by_trigger[occasion.trigger]
        if occasion.trigger == Trigger.RUN_ENDED:
            whole = runs.get(occasion.subject)
            policies = seeing_successes if whole and whole.is_routine else policies
        else:
            whole = situation_of(occasion.trigger, occasion.subject, now)
        if whole and is_watched(whole):
            concerned = [each for each in policies if occasion.policy_id in (None, each.id)]
            _decide(occasion, whole, concerned, limits)


def _decide(occasion: Occasion, whole: Situation, policies: list[Policy], limits: Limits) -> None:
    for policy in policies:
        if not (situation := whole.within(policy.rule.scope)):
            continue
        if policy.rule.after and not occasion.policy_id:
            _put_off(occasion, policy)
            continue
        verdict = _verdict(policy, situation, occasion, limits)
        if verdict.is_uneventful(situation):
            continue
        decision = Decision(
            policy=policy,
            version=policy.version,
            key=occasion.key,
            actor=f"{BY_POLICY}{policy.name}",
            condition=policy.rule.condition,
            arose_at=occasion.noted_at,
            decided_at=whole.at,
        )
        record(decision, situation, verdict, is_live=policy.mode == Mode.LIVE)
        limits.count(policy.id, decision.outcome)


def _verdict(policy: Policy, situation: Situation, occasion: Occasion, limits: Limits) -> Verdict:
    if policy.mode == Mode.LIVE and not limits.controls.is_on:
        verdict = check(policy.rule, situation)
        verdict.objection = verdict.objection or SWITCHED_OFF
        return verdict
    return weigh(policy.rule, situation, f"{policy.id} {occasion.key}", limits.objection(policy))


def _put_off(occasion: Occasion, policy: Policy) -> None:
    due_at = occasion.noted_at + policy.rule.after
    Occasion.objects.get_or_create(
        key=f"{occasion.key} for {policy.id}",
        defaults={
            "trigger": occasion.trigger,
            "subject": occasion.subject,
            "policy": policy,
            "noted_at": due_at,
            "due_at": due_at,
        },
    )
