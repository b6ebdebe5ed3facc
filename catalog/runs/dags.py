"""Ends Airflow's tasks as their DAG's run says that they ended.

Airflow reports a skipped task as COMPLETE, with its outputs, and a killed one often not at all.
Of its events, only the end of the DAG's run tells. That word is put on the task again whenever
either is written, so their order does not matter.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

from catalog.parsing.facts import ACTIVITY, Activity, Attempt, Claim, Ending, TaskState, value_of
from catalog.runs.stored import stored_facts

SKIPPED = "Airflow skipped this task, so it counts as no load."
MARKED = "A person marked this task in Airflow, which counts as no load."
FAILURES = {
    TaskState.FAILED: "Airflow failed this task, which reported no end. It may have been killed.",
    TaskState.TIMED_OUT: "Airflow gave up on this task, as its DAG's run timed out.",
}


def stored_tasks_of(activities: Collection[Activity]) -> dict[str, str]:
    """By id, the facts of the runs that these may have a word for."""
    return stored_facts("parent_id", [a.id for a in activities if value_of(a.details.tasks)])


def pass_on_words(activities: Mapping[str, Activity]) -> None:
    parents = {each.id: dag_of(each) for each in activities.values()}
    absent = stored_facts("id", set(filter(None, parents.values())) - activities.keys())
    dags = {**activities, **{id_: ACTIVITY.decode(facts) for id_, facts in absent.items()}}
    for each in activities.values():
        dag = dags.get(parents[each.id] or "")
        said = dag.details.tasks if dag else None
        state = said.value.get(value_of(each.details.job) or "") if said else None
        each.dags_word = Claim(said.at, said.event, state) if said and state else None


def ending_of(task: Activity) -> tuple[Ending, datetime] | None:
    own, mark, attempt = task.ending, task.details.is_marked, value_of(task.details.attempt)
    if not (attempt and attempt.task):
        return own or ((Ending.SUCCEEDED, mark.at) if mark else None)
    return _by_airflow(task, attempt) or own or ((Ending.ABORTED, mark.at) if mark else None)


def _by_airflow(task: Activity, attempt: Attempt) -> tuple[Ending, datetime] | None:
    own, word = task.ending, task.dags_word
    if task.details.is_skipped and own and own[0] == Ending.SUCCEEDED:
        return Ending.SKIPPED, own[1]
    # The word is of the last try, and of any one of a mapped task's instances.
    is_mapped = attempt.task is not None and attempt.task.is_mapped
    if not word or (own and (is_mapped or own[0] != Ending.SUCCEEDED)):
        return None
    if word.value == TaskState.SKIPPED:
        return Ending.SKIPPED, own[1] if own else word.at
    if word.value == TaskState.TIMED_OUT and own:
        # It had skipped itself before, or else it outlived its DAG's run and did its work.
        return (Ending.SKIPPED, own[1]) if own[1] <= word.at else None
    is_surely_its_own = not (own or is_mapped or attempt.will_be_retried)
    if word.value == TaskState.TIMED_OUT or (word.value == TaskState.FAILED and is_surely_its_own):
        return Ending.FAILED, word.at
    return None


def remark_on(task: Activity) -> str:
    """Why it did not end as its own events say, if so."""
    attempt, word = value_of(task.details.attempt), task.dags_word
    if attempt and (ending := _by_airflow(task, attempt)):
        return FAILURES[word.value] if word and ending[0] == Ending.FAILED else SKIPPED
    is_loaded = task.ending is not None and task.ending[0] == Ending.SUCCEEDED
    return MARKED if task.details.is_marked and not is_loaded else ""


def dag_of(task: Activity) -> str | None:
    attempt = value_of(task.details.attempt)
    return value_of(task.details.parent) if attempt and attempt.task else None
