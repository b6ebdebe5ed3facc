"""Finds the skip behind a late dataset. Its DAG is green in Airflow, and nothing has failed."""

from typing import NamedTuple

from accounts.actors import Actor
from catalog.models import Job, Run, State
from catalog.parsing.facts import TaskState, value_of
from incidents.grouping.relatives import loaders_of
from incidents.models import Finding

RUNS_READ = 50


class Skip(NamedTuple):
    run: Run  # The first task that skipped itself, or else the DAG's own.
    text: str


def skip_behind(late: Finding, actor: Actor) -> Skip | None:
    """In the latest of its DAG's runs that skipped its task, up to the load that ended it."""
    loaders = {job_id for _, job_id in loaders_of([late.id])}
    runs = Run.objects.visible_to(actor).select_related("job")
    since = runs.filter(job__key__any=loaders, happened_at__gt=late.began_at)
    since = since.filter(happened_at__lt=late.ended_at) if late.ended_at else since
    for dag in since.order_by("-happened_at")[:RUNS_READ]:
        words = value_of(dag.activity.details.tasks) or {}
        if not (skipped := [key for key in loaders if words.get(key) == TaskState.SKIPPED]):
            continue
        name = Job.objects.get(key=skipped[0]).name
        own = runs.filter(parent_id=dag.id, state=State.SKIPPED).order_by("happened_at")
        if itself := own.filter(job__key__any=skipped).first():
            return Skip(itself, "It skipped itself, and so loaded nothing.")
        if other := own.first():
            return Skip(other, f"It skipped itself, in the run that skipped {name}.")
        return Skip(dag, f"It skipped {name}, as a branch or a short circuit does.")
    return None
