"""A job's owner: a person's word, else a rule's, else its tool's."""

from collections.abc import Collection

from django.db import transaction

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.assets.placeholders import owner_among
from catalog.assigning.rules import Assigner
from catalog.models import Job, JobCuration
from catalog.parsing.facts import JobDetails, value_of

WRITTEN = """
    SELECT job_id, owner FROM catalog_jobcuration WHERE job_id = ANY(%(keys)s::uuid[])
"""


def owners_of(jobs: dict[str, tuple[str, JobDetails]]) -> dict[str, str]:
    """Given each one's name and details, by key."""
    if not jobs:
        return {}
    assigner, written = Assigner.load(), dict(sql.query(WRITTEN, keys=sql.as_array(jobs)))
    return {
        key: written.get(key)
        or (assigner.rules and _assigned_owner(assigner, name, details))
        or owner_among(value_of(details.owners) or [])
        for key, (name, details) in jobs.items()
    }


def _assigned_owner(assigner: Assigner, name: str, details: JobDetails) -> str:
    path = [details.code.value.path] if details.code else []
    return assigner.assign(
        {"dag": [name], "tag": value_of(details.tags) or [], "folder": path}
    ).owner


def refresh_owners(jobs: Collection[Job]) -> None:
    owners = owners_of({str(job.key): (job.name, job.reported) for job in jobs})
    changed = [job for job in jobs if job.owner != owners[str(job.key)]]
    for job in changed:
        job.owner = owners[str(job.key)]
    Job.objects.bulk_update(changed, ["owner"], batch_size=500)


@transaction.atomic
def set_owner(job: Job, owner: str, actor: Actor, by_yaml: bool = False) -> bool:
    """An empty one leaves it to rules and tools. Returns whether anything changed."""
    sql.take_lock(sql.Lock.CATALOG)
    stored = JobCuration.objects.filter(job=job).first() or JobCuration(job=job)
    wanted = (owner, by_yaml and bool(owner))
    if (stored.owner, stored.is_set_by_yaml) == wanted:
        return False
    stored.owner, stored.is_set_by_yaml = wanted
    stored.save()
    refresh_owners([Job.objects.get(key=job.key)])
    audit(actor, "job.curated", f"{job.namespace}/{job.name}", owner=owner)
    return True
