"""An all-clear for a task that turns out to have skipped would be followed by a second page."""

from collections.abc import Collection
from datetime import datetime

from catalog.models import Access, Run, State
from incidents.airflow.doubts import LONGEST_DOUBT, LONGEST_SILENCE, is_unanswered, may_have_skipped
from incidents.models import Finding


def may_not_be_mended(findings: Collection[Finding], over_at: datetime, now: datetime) -> bool:
    if now >= over_at + LONGEST_SILENCE:
        return False
    since, until = over_at - LONGEST_DOUBT, over_at + LONGEST_DOUBT
    datasets = set(filter(None, (finding.dataset_id for finding in findings)))
    loads = Access.objects.filter(name__asset__id__any=datasets, loaded_at__gt=since)
    jobs = {*(finding.job_id for finding in findings), *loads.values_list("job", flat=True)}
    runs = Run.objects.filter(job__in=jobs - {None}, state=State.SUCCEEDED, happened_at__gt=since)
    is_doubted = may_have_skipped if now < until else is_unanswered
    return any(is_doubted(run, now) for run in runs.filter(happened_at__lt=until))
