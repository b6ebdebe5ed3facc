from django.utils import timezone

from catalog.assets.merging import repoint
from catalog.models import Asset, Change, Status
from incidents.models import (
    Finding,
    Follow,
    Lesson,
    MonitorSettings,
    Policy,
    StatusPeriod,
)


def follow_merges(asset_ids: set[int]) -> dict[int, int]:
    """Move what this layer holds of merged datasets. Returns where each one went."""
    merged = Asset.objects.filter(id__any=asset_ids).exclude(merged_into=None)
    survivors: dict[int, int] = dict(merged.values_list("id", "merged_into_id"))
    if survivors:
        # Two findings of one job may now be about one dataset, so the jobs are judged again.
        failures = Finding.objects.filter(dataset__in=survivors).exclude(job=None)
        Change.objects.bulk_create(
            Change(job_id=f.job_id, since=f.started_at, received_at=timezone.now())
            for f in failures
        )
        repoint(survivors, "incidents_finding", "dataset_id")
        repoint(survivors, "incidents_finding", "stalled_source_id")
        repoint(survivors, "incidents_quarantine", "dataset_id")
        repoint(survivors, "incidents_decision", "dataset_id")
        Policy.follow_merges(survivors)
        repoint(survivors, "incidents_objective", "asset_id")
        repoint(survivors, "incidents_incident", "root_dataset_id")
        for merged_id, survivor_id in survivors.items():
            follows = Follow.objects.filter(dataset=merged_id)
            follows.exclude(person__follows__dataset=survivor_id).update(dataset=survivor_id)
            follows.delete()
            Lesson.objects.filter(dataset=merged_id).update(dataset=survivor_id)
            if not MonitorSettings.objects.filter(dataset=survivor_id).exists():
                MonitorSettings.objects.filter(dataset=merged_id).update(dataset=survivor_id)
        Status.objects.filter(asset__in=survivors).delete()
        StatusPeriod.objects.filter(asset__in=survivors, ended_at=None).update(
            ended_at=timezone.now()
        )
    return survivors
