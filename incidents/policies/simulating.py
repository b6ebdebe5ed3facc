"""What policies would have done over the last 30 days, or with a file of events."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim
from django.db.models import Q

from catalog.ingest.receiving import Accepted
from catalog.models import Access, Health, Run, SchemaChange, State
from incidents.models import Controls, Finding, FindingKind, Incident, IncidentState, Policy
from incidents.policies.deciding import HOUR, at_limit, at_overall_limit, scheduled_subjects
from incidents.policies.recording import in_words
from incidents.policies.rules import Trigger
from incidents.policies.sandbox import play, sandbox
from incidents.policies.situations import is_watched, situation_of, situations_of_runs
from incidents.policies.weighing import weigh
from outbox.models import Site

LOOKS_BACK = timedelta(days=30)
MOST_OCCASIONS, MOST_SECONDS, MOST_EVENTS = 2_000, 10, 5_000


class Past(NamedTuple):
    at: datetime
    subject: str


@dataclass(frozen=True)
class Trial:
    at: datetime
    policy: str
    headline: str
    would_act: bool
    text: str
    inputs: dict[str, object]


@dataclass
class Simulation:
    trials: list[Trial] = field(default_factory=list)  # Oldest first.
    is_cut_short: bool = False

    @property
    def firings(self) -> int:
        return sum(trial.would_act for trial in self.trials)


@dataclass(frozen=True)
class Window:
    start: datetime
    end: datetime
    job_ids: list[str] | None = None  # With these two, only what concerns them.
    asset_ids: list[int] | None = None


def simulate_history(policies: Sequence[Policy], now: datetime) -> Simulation:
    return simulate(policies, Window(now - LOOKS_BACK, now))


def simulate_events(
    policies: Sequence[Policy], events: Sequence[Accepted], now: datetime
) -> Simulation:
    """Nothing of them is kept."""
    times = [event.happened_at for event in events]
    with sandbox():
        changes = play(events, now)
        jobs = [change.job_id for change in changes if change.job_id]
        assets = [change.asset_id for change in changes if change.asset_id]
        return simulate(policies, Window(min(times), max(times), jobs, assets))


def simulate(policies: Sequence[Policy], window: Window) -> Simulation:
    """Each occasion is weighed as things stood then. No action changes what came after it."""
    simulation, stop_at = Simulation(), time.monotonic() + MOST_SECONDS
    occasions = []
    for policy in policies:
        found = list(_occasions(policy, window))
        simulation.is_cut_short |= len(found) >= MOST_OCCASIONS
        occasions += [(at + policy.rule.after, subject, policy) for at, subject in found]
    # Kept apart by mode, since a policy in dry run takes nothing away from a live one.
    taken: dict[str, set[str]] = defaultdict(set)
    fired: dict[int | str, list[datetime]] = defaultdict(list)  # By policy, and by mode.
    overall = Controls.load().limit
    ended = {subject for _, subject, policy in occasions if policy.trigger == Trigger.RUN_ENDED}
    of_runs = situations_of_runs(ended, window.end)
    for at, subject, policy in sorted(occasions, key=lambda each: each[:2]):
        if time.monotonic() > stop_at:
            simulation.is_cut_short = True
            break
        rule = policy.rule
        if policy.trigger != Trigger.RUN_ENDED:
            whole = situation_of(policy.trigger, subject, at)
        elif whole := of_runs.get(subject):
            whole = replace(whole, at=at, signals={})
        if not (whole and is_watched(whole) and (situation := whole.within(rule.scope))):
            continue
        situation.is_trial = True
        keys, firings = taken[policy.mode], (fired[policy.id], fired[policy.mode])
        own, everyones = (len(each) - bisect_right(each, at - HOUR) for each in firings)
        limit = at_limit(rule) if own >= rule.limit else ""
        limit = limit or (at_overall_limit(overall) if everyones >= overall else "")
        verdict = weigh(rule, situation, f"{policy.id} {subject} {at}", limit, keys.__contains__)
        if verdict.doing:
            keys.update(str(action.key) for action in verdict.doing)
            fired[policy.id].append(at)
            fired[policy.mode].append(at)
        if not verdict.is_uneventful(situation):
            text = in_words(verdict, is_live=False)
            simulation.trials.append(
                Trial(
                    at, policy.name, situation.headline, bool(verdict.doing), text, verdict.inputs
                )
            )
    return simulation


def _occasions(policy: Policy, window: Window) -> Iterator[Past]:
    """The latest, if there are too many."""
    rule, span = policy.rule, (window.start, window.end)
    assets = window.asset_ids
    own = Q() if assets is None else Q(dataset__id__any=assets)
    own &= Q(dataset__in=rule.scope.watched()) if rule.scope else Q()
    if rule.trigger == Trigger.RUN_ENDED:
        yield from _runs(policy, window)
    elif rule.trigger == Trigger.SCHEMA_CHANGED:
        changes = SchemaChange.objects.filter(own, changed_at__range=span).order_by("-changed_at")
        for change in changes[:MOST_OCCASIONS]:
            yield Past(change.changed_at, f"{change.dataset_id}/{change.activity_id}")
    elif rule.trigger == Trigger.INCIDENT_OPENED:
        incidents = Incident.objects.filter(opened_at__range=span)
        incidents = incidents.filter(state__in=(IncidentState.OPEN, IncidentState.RESOLVED))
        if assets is not None:
            is_own = Q(root_dataset__id__any=assets) | Q(root__job__in=window.job_ids)
            incidents = incidents.filter(is_own)
        opened = incidents.order_by("-opened_at").values_list("opened_at", "id")
        yield from (Past(at, str(id_)) for at, id_ in opened[:MOST_OCCASIONS])
    elif rule.trigger == Trigger.SCHEDULE:
        subjects = scheduled_subjects(rule)
        times = CronSim(rule.cron, window.end.astimezone(ZoneInfo(Site.load().zone)), reverse=True)
        most = MOST_OCCASIONS // max(len(subjects), 1) + 1
        for _, at in zip(range(most), takewhile(lambda t: t >= window.start, times), strict=False):
            yield from (Past(at, subject) for subject in subjects)
    else:
        kinds = (FindingKind.CHECK_FAILED, FindingKind.RECONCILIATION)
        is_check = rule.trigger == Trigger.CHECK_FAILED
        which = Q(kind__in=kinds, severity=Health.RED) if is_check else Q(kind=FindingKind.LATE)
        findings = Finding.objects.filter(own, which, started_at__range=span).exclude(incident=None)
        started = findings.order_by("-started_at").values_list("started_at", "id")
        yield from (Past(at, str(id_)) for at, id_ in started[:MOST_OCCASIONS])


def _runs(policy: Policy, window: Window) -> Iterator[Past]:
    """Successes and skips are capped apart, or they would crowd out the failures."""
    span, scope = (window.start, window.end), policy.rule.scope
    runs = Run.objects.without_steps().filter(happened_at__range=span, is_echo=False)
    runs = runs if window.job_ids is None else runs.filter(Q(job__in=window.job_ids))
    kinds = [runs.filter(state__in=(State.FAILED, State.ABORTED)), runs.filter(state=State.SKIPPED)]
    if policy.sees_successes:
        loads = Access.objects.filter(name__asset__in=scope.watched(), loaded_at__range=span)
        in_scope = Q(id__in=loads.values("activity_id")) if scope else Q()
        kinds.append(runs.filter(in_scope, state=State.SUCCEEDED))
    for kind in kinds:
        latest = kind.order_by("-happened_at").values_list("happened_at", "id")[:MOST_OCCASIONS]
        yield from (Past(at, str(id_)) for at, id_ in latest)
