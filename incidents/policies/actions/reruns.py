"""Has work run again, stage by stage, and follows it until its new runs have succeeded."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import Max, Q, QuerySet

from catalog.models import Run, State
from catalog.parsing.facts import AirflowTask, value_of
from catalog.wording import counted, duration_in_words
from incidents.airflow.calls import IN_PROGRESS, clear_task, is_dag_running, read_task
from incidents.airflow.doubts import may_have_skipped
from incidents.alerts.wording import listed
from incidents.models import Action, Airflow, Progress
from incidents.policies.actions.base import (
    Declined,
    Step,
    call_webhook,
    calls_of,
    webhook_named,
    why_undelivered,
)
from incidents.policies.rules import Order, Verb
from incidents.policies.situations import attempt_of, same_work, task_of

LONGEST_STAGE = timedelta(hours=12)
# A clear that meets the scheduler passing a failure on can leave the tasks below it stopped.
PASSED_ON_WITHIN = timedelta(seconds=20)
CALLS_A_STEP, RUNS_READ = 20, 1_000
FAILED_AGAIN = "when it was run again."
AT_REST = ("success", "failed", "upstream_failed", "skipped")


class Rerun(msgspec.Struct):
    stage: int
    run_id: str
    job: str
    namespace: str
    dataset: str = ""
    start: datetime | None = None
    end: datetime | None = None
    partition: str = ""  # Several have commas between them.
    airflow_id: int | None = None
    task: AirflowTask | None = None
    seen_failed_at: datetime | None = None
    last_try: int | None = None  # Committed before the task is cleared, to tell whether it was.
    after: datetime | None = None  # Only a run that begins later is the new one.
    asked_at: datetime | None = None
    new_run_id: str = ""

    @property
    def work(self) -> tuple[object, ...]:
        return self.namespace, self.job, self.start, self.partition


def rerun_of(run: Run, order: Order, stage: int = 0, **described: Any) -> Rerun:
    """To its Airflow, or else to the order's webhook."""
    rerun = Rerun(stage, str(run.id), run.job.name, run.job.namespace, **described)
    outer = task_of(run)
    task, namespace = attempt_of(outer).task, outer.job.namespace
    if task and (airflow := Airflow.objects.filter(namespace=namespace).first()):
        rerun.airflow_id, rerun.task = airflow.id, task
    elif order.channel:
        webhook_named(order.channel)
    elif task:
        raise Declined(f"no Airflow is connected for the namespace {namespace}")
    else:
        raise Declined(f"{run.job.name} is no Airflow task, and no webhook was given")
    return rerun


def partitions_of(run: Run) -> list[str]:
    """Those that it wrote, whether a path or a facet names them."""
    return [
        partition
        for usage in run.activity.outputs.values()
        for partition in (value_of(usage.partition), *(value_of(usage.partitions) or ()))
        if partition
    ]


def reruns_of(action: Action) -> list[Rerun]:
    return msgspec.convert(action.plan.get("reruns", []), list[Rerun])


def is_all_asked(action: Action) -> bool:
    """Whether all that it asks for has been accepted, so that it is only watched."""
    is_asked = all(rerun.asked_at for rerun in reruns_of(action))
    return bool(action.began_at) and is_asked and all(c.delivered_at for c in calls_of(action))


def advance(action: Action, now: datetime) -> Step:
    reruns = reruns_of(action)
    try:
        return _advance(action, reruns, now)
    finally:
        action.plan["reruns"] = msgspec.to_builtins(reruns)


def _advance(action: Action, reruns: list[Rerun], now: datetime) -> Step:
    if reason := why_undelivered(action):
        return Step(Progress.FAILED, reason)
    for number in sorted({each.stage for each in reruns}):
        stage = [each for each in reruns if each.stage == number and not each.new_run_id]
        if unasked := [each for each in stage if not each.asked_at]:
            return _ask(action, unasked, reruns, now)
        for rerun in stage:
            if reason := _follow(rerun, now):
                return Step(Progress.FAILED, reason)
        if not all(each.new_run_id for each in stage):
            return Step(Progress.UNDER_WAY)
    if action.verb == Verb.RETRY:
        return Step(Progress.SUCCEEDED, "The retry succeeded.")
    rebuilt = listed(list(dict.fromkeys(each.dataset for each in reruns)))
    unrun = action.plan.get("unrun")
    left = f" No run of {listed(unrun)} has been reported: rebuild by hand." if unrun else ""
    return Step(Progress.SUCCEEDED, f"Published {rebuilt}, by {counted(len(reruns), 'run')}.{left}")


def _ask(action: Action, unasked: list[Rerun], reruns: list[Rerun], now: datetime) -> Step:
    if hooked := [each for each in unasked if not each.task]:
        fields = ("run_id", "job", "namespace", "dataset", "start", "end", "partition")
        runs = [{name: getattr(each, name) for name in fields} for each in hooked]
        stage = hooked[0].stage
        # A backfill that failed can be asked for again, and is then new to the receiver.
        key = (
            f"{action.key}-{action.id}-{stage}" if action.verb == Verb.BACKFILL else str(action.key)
        )
        call_webhook(action, action.verb, now, key=key, stage=stage, runs=runs)
        for each in hooked:
            each.after, each.asked_at = _latest(each, action), now
    has_moved = bool(hooked)
    tasks = list({each.task: each for each in unasked if each.task}.values())
    # Those whose try an earlier step has committed come first: this one commits the next.
    for rerun in sorted(tasks, key=lambda each: each.last_try is None)[:CALLS_A_STEP]:
        # One task may build several datasets, and is cleared once.
        fellows = [each for each in reruns if each.task == rerun.task]
        has_moved |= _ask_airflow(action, rerun, fellows, now)
    if not has_moved and action.began_at and now - action.began_at > LONGEST_STAGE * len(reruns):
        return Step(Progress.FAILED, f"{unasked[0].job} never came to rest in Airflow.")
    state = Progress.UNDER_WAY if action.began_at else Progress.DUE
    return Step(state, goes_on=has_moved)


def _ask_airflow(action: Action, rerun: Rerun, fellows: list[Rerun], now: datetime) -> bool:
    """Airflow takes no idempotency key, so the task's state says whether to clear it."""
    assert rerun.task
    airflow, is_retry = _airflow_of(rerun), action.verb == Verb.RETRY
    found = read_task(airflow, rerun.task)
    if rerun.last_try is None:
        if is_retry:
            failed_try = attempt_of(_run_of(rerun)).number or found.try_number
            if found.try_number == failed_try and found.state in IN_PROGRESS:
                return False  # The failure is reported before Airflow has recorded it.
            if found.state == "up_for_retry":
                raise Declined("Airflow is still retrying it")
            if (found.state, found.try_number) != ("failed", failed_try):
                raise Declined("it has been cleared or marked in Airflow since")
            rerun.seen_failed_at = seen_at = rerun.seen_failed_at or now
            if now - seen_at < PASSED_ON_WITHIN and is_dag_running(airflow, rerun.task):
                return False
        elif found.state not in AT_REST:
            return False
        for each in fellows:
            each.last_try, each.after = found.try_number, _latest(each, action)
        action.began_at = action.began_at or now
        return True
    if found.state in AT_REST and found.try_number == rerun.last_try:
        clear_task(airflow, rerun.task, has_failed=is_retry or found.state == "failed")
    for each in fellows:
        each.asked_at = now
    return True


def _follow(rerun: Rerun, now: datetime) -> str:
    """Notes its new run once that has succeeded. Returns why it failed, if it did."""
    is_new = Q(started_at__gt=rerun.after) | Q(started_at=None, happened_at__gt=rerun.after)
    newer = list(_tries(rerun).filter(is_new).order_by("-happened_at")[:RUNS_READ])
    # Only its partitions tell a run that a webhook started from the job's other runs.
    wanted = set() if rerun.task else set(filter(None, rerun.partition.split(",")))
    newer = [r for r in newer if not (wanted and r.has_outputs) or wanted & {*partitions_of(r)}]
    succeeded = [run for run in newer if run.state == State.SUCCEEDED]
    if succeeded and may_have_skipped(succeeded[-1], now):
        return ""
    if succeeded and wanted <= {each for run in succeeded for each in partitions_of(run)}:
        rerun.new_run_id = str(succeeded[0].id)
        return ""
    last = next((run for run in newer[:1] if run.state != State.SUCCEEDED), None)
    if last and last.ended_at and not attempt_of(last).will_be_retried:
        # Clearing a task gives it its own retries again, which its events do not show.
        state = read_task(_airflow_of(rerun), rerun.task).state if rerun.task else "failed"
        if state == "failed":
            return f"{rerun.job} {last.state} {FAILED_AGAIN}"
        if state == "skipped":
            return f"{rerun.job} was skipped, so it loaded nothing."
    if rerun.asked_at and now - rerun.asked_at > LONGEST_STAGE:
        return f"{rerun.job} has not succeeded within {duration_in_words(LONGEST_STAGE)}."
    return ""


def _tries(rerun: Rerun) -> QuerySet[Run]:
    run = _run_of(rerun)
    if not rerun.task and run.interval_start:  # A webhook may start it in any way.
        return Run.objects.filter(job=run.job_id, interval_start=run.interval_start)
    return same_work(run)


def _latest(rerun: Rerun, action: Action) -> datetime:
    """By the producer's own clock, which may not be Headwater's."""
    failed_at = _run_of(rerun).happened_at
    if action.verb == Verb.RETRY:
        return failed_at
    return _tries(rerun).aggregate(at=Max("happened_at"))["at"] or failed_at


def _run_of(rerun: Rerun) -> Run:
    if not (run := Run.objects.filter(id=rerun.run_id).first()):
        raise Declined(f"its run of {rerun.job} has been deleted")
    return run


def _airflow_of(rerun: Rerun) -> Airflow:
    if not (airflow := Airflow.objects.filter(id=rerun.airflow_id or 0).first()):
        raise Declined("its Airflow has been disconnected")
    return airflow
