"""Reads what Airflow's events mean beyond what they say."""

from catalog.parsing.digests import key_of
from catalog.parsing.facts import (
    Activity,
    ActivityDetails,
    Attempt,
    Ending,
    JobType,
    TaskState,
    value_of,
)
from catalog.parsing.names import job_name
from catalog.parsing.openlineage import facets
from catalog.parsing.openlineage.envelope import Facets, Job
from catalog.parsing.openlineage.reading import Reading
from catalog.parsing.times import EARLIEST

TASK = JobType("airflow", "task")
A_TASK_FAILED = "One of its tasks failed."
# A DAG's run gives a code in place of an error.
REASONS = {
    "task_failure": A_TASK_FAILED,
    "timed_out": "It ran past its dagrun_timeout.",
    "all_tasks_deadlocked": "None of its remaining tasks could run.",
}


def read_dag(reading: Reading, sent: Facets, dag: Job, details: ActivityDetails) -> None:
    # Each clearing of a task starts the DAG's run again, under a new id.
    own = None if details.attempt else reading.facet(sent, "airflowDagRun", facets.AirflowRunOfDag)
    if own and own.dag_run and (run_id := own.dag_run.run_id):
        details.attempt = reading.claim(Attempt(key_of(dag.namespace, dag.name, run_id)))
    if not (states := reading.facet(sent, "airflowState", facets.AirflowState)):
        return
    meanings = {state.value: state for state in TaskState}
    if (failure := value_of(details.failure)) and failure.summary in REASONS:
        details.failure = reading.claim(reading.facts.add_failure(REASONS[failure.summary]))
        if failure.summary == TaskState.TIMED_OUT:
            meanings[TaskState.SKIPPED] = TaskState.TIMED_OUT
    details.tasks = reading.claim(
        {
            job_name(dag.namespace, f"{dag.name}.{task}").key: meanings[state]
            for task, state in (states.tasks_state or {}).items()
            if state in meanings
        }
    )


def read_mark(reading: Reading, sent: Facets, activity: Activity) -> None:
    """Since Airflow 3, only a state that a person set comes without the `airflow` facet."""
    details = activity.details
    if value_of(details.type) != TASK or "airflow" in (sent or ()) or activity.outputs:
        return
    engine = reading.facet(sent, "processing_engine", facets.ProcessingEngine)
    if not (engine and engine.version) or engine.version.startswith(("1.", "2.")):
        return
    if details.parent:  # It names the DAG's run that the mark starts, not the task's own.
        details.parent.at = EARLIEST
    if activity.ending and activity.ending[0] == Ending.SUCCEEDED:
        activity.ending, details.is_marked = None, reading.claim(True)


def fail_its_task(reading: Reading, sent: Facets, details: ActivityDetails) -> None:
    """Airflow fails a query only for its task, whose own event follows them all, or times out."""
    kind, task_id = value_of(details.type), value_of(details.parent)
    if not (task_id and kind and (kind.integration, kind.kind) == ("airflow", "query")):
        return
    if (parent := reading.facet(sent, "parent", facets.NamedParent)) and parent.job:
        reading.facts.add_job(job := job_name(parent.job.namespace, parent.job.name))
        task = ActivityDetails(job=reading.claim(job.key))
        reading.facts.activities[task_id] = Activity(
            task_id, True, reading.at, reading.at, task, ending=(Ending.FAILED, reading.at)
        )
