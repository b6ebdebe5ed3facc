"""Sets aside a dataset or a job that a monitor breaks on, so that all others are judged."""

import logging
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from catalog import sql
from incidents.models import Unjudged
from incidents.monitors.stand_ins import with_views_above
from incidents.status.datasets import write_unknown

logger = logging.getLogger(__name__)

RETRY_AFTER = timedelta(minutes=5)

# A job's datasets are judged again with it, which clears their status.
CLAIM_DUE = """
    WITH due AS (DELETE FROM incidents_unjudged WHERE retry_at <= %(now)s RETURNING *)
    SELECT dataset_id, NULL::uuid, min(since), is_replay FROM due WHERE dataset_id IS NOT NULL
    GROUP BY dataset_id, is_replay
    UNION ALL
    SELECT NULL, job_id, min(since), is_replay FROM due WHERE job_id IS NOT NULL
    GROUP BY job_id, is_replay
"""
WRITTEN = """
    SELECT DISTINCT name.asset_id
    FROM (
        SELECT id FROM catalog_run WHERE job_id = %(job)s ORDER BY happened_at DESC LIMIT 50
    ) AS run
    JOIN catalog_access AS access ON access.activity_id = run.id AND access.is_output
    JOIN catalog_datasetname AS name ON name.key = access.name_id
"""


class ToJudge(NamedTuple):
    """A dataset or a job, and from when."""

    asset_id: int | None
    job_id: str | None
    since: datetime
    is_replay: bool = False


def claim_retries(now: datetime) -> list[ToJudge]:
    return list(map(ToJudge._make, sql.query(CLAIM_DUE, now=now)))


def set_aside(subject: ToJudge, error: Exception, now: datetime) -> list[int]:
    """Returns the datasets that rest on it, which are unknown until a later try succeeds."""
    what = f"job {subject.job_id}" if subject.job_id else f"dataset {subject.asset_id}"
    logger.error("The monitors of %s failed, and will be tried again.", what, exc_info=error)
    written = [id_ for (id_,) in sql.query(WRITTEN, job=subject.job_id)]
    datasets = with_views_above([subject.asset_id] if subject.asset_id else written)
    whose = "The monitors of its job" if subject.job_id else "Its monitors"
    reason = f"{whose} failed with {type(error).__name__}; the server's log has the details."
    Unjudged.objects.bulk_create(
        Unjudged(
            dataset_id=dataset_id,
            job_id=subject.job_id,
            since=subject.since,
            is_replay=subject.is_replay,
            retry_at=now + RETRY_AFTER,
            reason=reason,
        )
        for dataset_id in datasets or (None,)
    )
    write_unknown(datasets, reason, now, is_due_no_more=not subject.job_id)
    return datasets


def jobs_since(changes: Iterable[ToJudge]) -> dict[str, datetime]:
    """The earliest moment from which each job has changed."""
    jobs: dict[str, datetime] = {}
    for change in sorted(changes, key=lambda change: change.since):
        if change.job_id:
            jobs.setdefault(change.job_id, change.since)
    return jobs
