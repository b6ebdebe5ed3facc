"""Decides each occasion once, for every policy that it concerns."""

import logging
from collections import Counter, defaultdict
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
from incidents.policies.situations import Situation, is_watched, situation_of
from incidents.policies.weighing import SWITCHED_OFF, Verdict, check, weigh
from outbox.models import Site

logger = logging.getLogger(__name__)

HOUR = timedelta(hours=1)
DECIDED_AT_ONCE, MOST_SCHEDULED = 25, 1_000


class Limits:
    """The last hour's firings. A dry run counts against its own limit, and not the overall one."""

    def __init__(self, now: datetime) -> None:
        self.controls = Controls.load()
        fired = Decision.objects.filter(decided_at__gt=now - HOUR).exclude(outcome=Outcome.DECLINED)
        rows = fired.values_list("policy", "outcome").annotate(Count("id")).order_by()
        self.firings = Counter({(policy, outcome): count for policy, outcome, count in rows})

    def objection(self, policy: Policy | None) -> str:
        outcome = Outcome.WOULD_ACT if policy and policy.mode != Mode.LIVE else Outcome.ACTED
        if policy and self.firings[policy.id, outcome] >= policy.rule.limit:
            return at_limit(policy.rule)
        acted = sum(count for (_, each), count in self.firings.items() if each == Outcome.ACTED)
        if outcome == Outcome.ACTED and acted >= self.controls.limit:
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
    occasions, limits = list(due.order_by("due_at", "key")[:DECIDED_AT_ONCE]), Limits(now)
    for occasion in occasions:
        for _, error in isolate([occasion], lambda one: _decide(one[0], policies, limits, now)):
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


def _decide(
    occasion: Occasion, by_trigger: dict[str, list[Policy]], limits: Limits, now: datetime
) -> None:
    policies = [p for p in by_trigger[occasion.trigger] if occasion.policy_id in (None, p.id)]
    whole = situation_of(occasion.trigger, occasion.subject, now) if policies else None
    if not (whole and is_watched(whole)):
        return
    for policy in policies:
        if not (situation := whole.within(policy.rule.scope)):
            continue
        if situation.is_routine and situation.own_run and not policy.sees_successes:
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
            decided_at=now,
        )
        record(decision, situation, verdict, is_live=policy.mode == Mode.LIVE)
        limits.firings[policy.id, decision.outcome] += 1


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
