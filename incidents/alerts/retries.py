"""Whether a failure can wait, because its orchestrator is going to try again."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.db.models import QuerySet

from catalog.models import Asset, Run, State
from catalog.parsing.facts import value_of
from incidents.models import Finding, FindingKind, Report
from incidents.monitors.freshness import rules_of
from incidents.monitors.timetables import timetable_of
from incidents.monitors.tuning import tunings_of

# Airflow does not send its `retry_delay`, which is 5 minutes by default.
USUAL_DELAY, LONGEST_DELAY = timedelta(minutes=5), timedelta(hours=1)
LOOK_AGAIN = timedelta(minutes=1)
ANCESTORS_READ = 4
RUNS_READ = 20


def retried_run(finding: Finding, now: datetime) -> Run | None:
    """The run that will be tried again: the failed one, or the task that it ran inside."""
    if finding.kind not in (FindingKind.RUN_FAILED, FindingKind.CHECK_FAILED):
        return None
    chain: list[Run] = []
    run_id = finding.run_id
    while run_id and len(chain) < ANCESTORS_READ and (run := Run.objects.filter(id=run_id).first()):
        chain.append(run)
        run_id = run.parent_id
    for position, run in enumerate(chain):
        attempt = value_of(run.activity.details.attempt)
        if attempt and attempt.will_be_retried and run.state != State.SUCCEEDED:
            # A task can refuse its retries, and then its DAG's run ends.
            is_over = any(outer.ended_at for outer in chain[position + 1 :])
            is_over = is_over or _retries_of(run).filter(state=State.SKIPPED).exists()
            is_expected = now - chain[0].happened_at < LONGEST_DELAY or is_under_way(run)
            return run if is_expected and not (is_over or _gave_up(run, finding)) else None
    return None


def usual_pace(run: Run) -> timedelta:
    succeeded = Run.objects.filter(job=run.job_id, state=State.SUCCEEDED).defer("facts")
    usual = sorted(
        filter(None, (r.duration for r in succeeded.order_by("-happened_at")[:RUNS_READ]))
    )
    return usual[len(usual) // 2] if usual else timedelta(0)


def is_deadline_at_risk(
    run: Run, expected_at: datetime, dataset_ids: Collection[int], now: datetime
) -> bool:
    """Whether a declared deadline falls before a retry, at the job's usual pace, could end."""
    retry = _retries_of(run).filter(state=State.RUNNING).first()
    starts_at = retry.happened_at if retry else max(expected_at, now)
    ends_at = max(starts_at + usual_pace(run), now)
    # One that was missed before this run began has a finding, and a cause, of its own.
    began_at = run.started_at or run.happened_at
    return any(began_at < deadline <= ends_at for deadline in _deadlines(dataset_ids))


def _deadlines(asset_ids: Collection[int]) -> Iterator[datetime]:
    """The next of each declared age, declared time and report's due time."""
    rules = rules_of(asset_ids)
    timetables = {id_: timetable_of(each.settings) for id_, each in tunings_of(asset_ids).items()}
    loaded = Asset.objects.filter(id__any=[*rules, *timetables])
    for asset_id, loaded_at in loaded.values_list("id", "last_loaded_at"):
        for declared in (rules.get(asset_id), timetables.get(asset_id)):
            if declared and loaded_at:
                yield from declared.due(loaded_at)
    reports = Report.objects.filter(asset__id__any=asset_ids)
    yield from filter(None, reports.values_list("due_at", flat=True))


def _gave_up(run: Run, finding: Finding) -> bool:
    """Whether an earlier run of this same fault has already used up its retries."""
    failed = Run.objects.filter(
        job=run.job_id, state=State.FAILED, happened_at__gte=finding.started_at
    )
    earlier = failed.exclude(id=run.id).order_by("-happened_at")[:RUNS_READ]
    attempts = (value_of(each.activity.details.attempt) for each in earlier)
    return any(attempt and not attempt.will_be_retried for attempt in attempts)


def is_under_way(run: Run) -> bool:
    return _retries_of(run).filter(state=State.RUNNING, is_lost=False).exists()


def _retries_of(run: Run) -> QuerySet[Run]:
    same = {"execution": run.execution} if run.execution else {}
    return Run.objects.filter(job=run.job_id, happened_at__gt=run.happened_at, **same)
