"""Plans a backfill: the runs whose intervals or partitions overlap a fault, upstream first."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

import msgspec
from django.db.models import Q

from accounts.actors import OPERATOR
from catalog.lineage import rebuilding
from catalog.lineage.edges import Since
from catalog.lineage.rebuilding import Interval, period_of, rebuild_plan
from catalog.lineage.walking import walk
from catalog.models import Access, Asset, Run, State
from catalog.parsing.facts import value_of
from catalog.wording import counted
from incidents.alerts.wording import listed
from incidents.models import FindingKind
from incidents.policies.actions.base import Declined, Proposal, datasets_of
from incidents.policies.actions.reruns import Rerun, partitions_of, rerun_of
from incidents.policies.rules import Order
from incidents.policies.situations import Situation

MOST_RUNS, LOADS_READ = 500, 5_000
INSTANT = timedelta(microseconds=1)


def propose(situation: Situation, order: Order, interval: Interval | None = None) -> Proposal:
    if not (interval := interval or interval_at_fault(situation, order.lookback)):
        raise Declined("no run states the interval or the partition at fault")
    steps, unrun = [], []
    for dataset in datasets_of(situation):
        # After a change of schema the dataset itself is right, and its readers are not.
        own = [] if situation.change else _own_runs(dataset, situation, interval)
        steps.append(rebuilding.Step(0, dataset.id, dataset.name, "", "", own))
        feeding = walk([dataset.id], "downstream", as_of=Since(interval.start)).reversed()
        below = rebuild_plan(dataset.id, interval, feeding.neighbours, OPERATOR).steps
        for step in below:
            is_whole = step.job_id and not any(r.interval_start or r.partition for r in step.runs)
            if is_whole and (listing := _listing_runs(step.dataset_id, interval, step.job_id)):
                step.runs = _overlapping(listing, interval)
        steps += below
        unrun += [step.dataset for step in below if not step.job_id]
    # A run that writes several datasets is run once, when all that it reads is ready.
    wanted = {
        str(each.run_id): (step, each)
        for step in sorted(steps, key=lambda step: step.stage)
        for each in step.runs
    }
    if len(wanted) > MOST_RUNS:
        raise Declined(f"it would take {len(wanted):,} runs, and the most is {MOST_RUNS}")
    runs = list(Run.objects.filter(id__in=wanted).select_related("job").order_by("happened_at"))
    if not runs:
        raise Declined("no run has written or read the interval at fault")
    reruns = {run: _rerun(run, order, *wanted[str(run.id)]) for run in runs}
    kept = sorted(
        _without_neighbours(reruns), key=lambda each: (each.stage, str(each.start), each.partition)
    )
    names = listed(list(dict.fromkeys(each.dataset for each in kept)))
    return Proposal(
        f"Backfill {counted(len(kept), 'run')} of {names}",
        identity=tuple(sorted(each.run_id for each in kept)),
        plan=msgspec.to_builtins({"reruns": kept, "interval": interval, "unrun": unrun})
        | {"datasets": [each.id for each in situation.datasets]},
        is_destructive=any(run.state == State.SUCCEEDED for run in runs),
    )


def interval_at_fault(situation: Situation, lookback: timedelta = timedelta(0)) -> Interval | None:
    """That of a failed run; or of the loads from the one that brought the fault, until now."""
    run = situation.run
    faults = [f for f in situation.findings if f.kind != FindingKind.RUN_FAILED]
    began_at = min((finding.started_at for finding in faults), default=None)
    began_at = situation.change.changed_at if situation.change else began_at
    periods = [_period_of_run(run)] if run and (run.state == State.FAILED or not began_at) else []
    if began_at and not any(periods):
        loads = Access.objects.filter(name__in=situation.name_keys, loaded_at__lte=situation.at)
        before = loads.filter(loaded_at__lte=began_at).order_by("-loaded_at")[:1]
        since = loads.filter(loaded_at__gt=began_at).order_by("loaded_at")[:LOADS_READ]
        stated = {load.activity_id: _period_of_load(load) for load in (*before, *since)}
        unstated = Run.objects.filter(id__in=[id_ for id_, each in stated.items() if not each])
        periods = [*stated.values(), *map(_period_of_run, unstated)]
    span = _span(periods)
    return span and Interval(span.start - lookback, span.end)


def _period_of_run(run: Run) -> Interval | None:
    start, end = value_of(run.activity.details.interval) or (None, None)
    if start:
        return Interval(start, max(end or start, start + INSTANT))
    return _span(map(period_of, partitions_of(run)))


def _span(periods: Iterable[Interval | None]) -> Interval | None:
    known = [period for period in periods if period]
    return Interval(min(known).start, max(period.end for period in known)) if known else None


def _period_of_load(load: Access) -> Interval | None:
    if start := load.interval_start:
        return Interval(start, max(load.interval_end or start, start + INSTANT))
    return period_of(load.partition or "")


def _own_runs(dataset: Asset, situation: Situation, interval: Interval) -> list[rebuilding.Rerun]:
    """The latest run of each of the dataset's own partitions in the interval."""
    loads = Access.objects.filter(
        Q(interval_start__lt=interval.end) | Q(interval_start=None, partition__isnull=False),
        name__asset=dataset,
        loaded_at__gte=interval.start - rebuilding.LONGEST_PERIOD,
    ).exclude(job=None)
    found = [
        (load.job_id, load.activity_id, load.happened_at, _period_of_load(load), load.partition)
        for load in loads.order_by("loaded_at").iterator()
    ]
    if (run := situation.run) and run.state == State.FAILED:
        period = _period_of_run(run)
        found = [each for each in found if (each[0], each[3]) != (run.job_id, period)]
        found.append((run.job_id, run.id, run.happened_at, period, None))
    latest = {
        (job_id, period, partition): rebuilding.Rerun(str(run_id), at, *period, partition or "")
        for job_id, run_id, at, period, partition in found
        if period and period.start < interval.end and interval.start < period.end
    }
    listing = _overlapping(_listing_runs(dataset.id, interval), interval)
    return [*latest.values(), *listing]


def _listing_runs(dataset_id: int, interval: Interval, job_id: str | None = None) -> list[Run]:
    """Loads that give no interval, but whose manifests list dated partitions. Oldest first."""
    loads = Access.objects.filter(
        Q(job=job_id) if job_id else Q(),
        name__asset=dataset_id,
        loaded_at__gte=interval.start,
        interval_start=None,
        partition=None,
    )
    runs = Run.objects.filter(id__in=loads.values("activity_id"), facts__contains='"partitions":')
    return [run for run in runs.order_by("happened_at")[:LOADS_READ] if _period_of_run(run)]


def _overlapping(runs: list[Run], interval: Interval) -> list[rebuilding.Rerun]:
    """The latest run to write each partition in the interval."""
    latest = {
        (run.job_id, partition): run
        for run in runs
        for partition in partitions_of(run)
        if (each := period_of(partition))
        and each.start < interval.end
        and interval.start < each.end
    }
    wanted = defaultdict(list)
    for (_, partition), run in latest.items():
        wanted[run].append(partition)
    return [
        rebuilding.Rerun(str(run.id), run.happened_at, None, None, ",".join(partitions))
        for run, partitions in wanted.items()
    ]


def _rerun(run: Run, order: Order, step: rebuilding.Step, planned: rebuilding.Rerun) -> Rerun:
    start, end = value_of(run.activity.details.interval) or (None, None)
    period = {
        "start": start or planned.interval_start,
        "end": end if start else planned.interval_end,
    }
    return rerun_of(
        run, order, step.stage, dataset=step.dataset, partition=planned.partition, **period
    )


def _without_neighbours(reruns: dict[Run, Rerun]) -> list[Rerun]:
    """A run that gives one moment for its interval is planned with the runs on either side of it.

    Inside the DAG at fault there is no such doubt: a task reads its own DAG run's data.
    """
    first = min(each.stage for each in reruns.values())
    at_fault = {(e.task.dag_id, e.task.run_id) for e in reruns.values() if e.task and e.stage == 0}
    dags = {dag_id for dag_id, _ in at_fault}

    def is_neighbour(rerun: Rerun) -> bool:
        is_moment = rerun.start is not None and rerun.end in (None, rerun.start)
        task = rerun.task if is_moment and rerun.stage > first else None
        return bool(task and task.dag_id in dags and (task.dag_id, task.run_id) not in at_fault)

    return [each for each in reruns.values() if not is_neighbour(each)]
