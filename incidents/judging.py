"""Step 3: judge what changed and the deadlines that passed; then group, and tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from catalog import sql
from catalog.isolating import isolate
from catalog.models import Pulse, Status
from catalog.runs.summarising import note_changed
from incidents.airflow.doubts import note_doubts
from incidents.alerts.telling import tell
from incidents.grouping.incidents import group, release_unwatched
from incidents.merging import follow_merges
from incidents.models import Finding, FindingKind
from incidents.monitors import checks, datasets, jobs, offsets, producers, promises, runs, sources
from incidents.monitors.findings import reconcile
from incidents.monitors.lost import review_running
from incidents.monitors.outages import notice_outages
from incidents.monitors.stand_ins import with_views_above
from incidents.monitors.unjudged import ToJudge, claim_retries, jobs_since, set_aside
from incidents.policies.noting import note_occasions
from incidents.status.datasets import write_statuses
from incidents.status.reviewing import note_hindsight, review_reports

BATCH_CHANGES = 4_000

# The assets that were looked at, each with since when, and the findings that changed.
Looked = tuple[dict[int, datetime], list[Finding]]

# A deadline is judged only once the events received before it are applied.
HORIZON = """
    SELECT greatest(
        least(%(now)s, (SELECT min(received_at) FROM catalog_queuedevent WHERE reason = '')),
        (SELECT least(judged_until, %(now)s) FROM catalog_pulse)
    )
"""
# The oldest changes, and all later ones of their subjects, which would else be judged again.
CLAIM = """
    WITH oldest AS MATERIALIZED (SELECT * FROM catalog_change ORDER BY id LIMIT %(limit)s),
    claimed AS (
        DELETE FROM catalog_change
        WHERE id >= (SELECT min(id) FROM oldest) AND (
            id IN (SELECT id FROM oldest)
            OR asset_id IN (SELECT asset_id FROM oldest) OR job_id IN (SELECT job_id FROM oldest)
        )
        RETURNING *
    )
    SELECT (SELECT count(*) FROM oldest), asset_id, job_id, min(since), is_replay
    FROM claimed
    GROUP BY asset_id, job_id, is_replay
    ORDER BY min(id)
"""
OLDEST_UNJUDGED = """
    SELECT least(
        %(horizon)s,
        (SELECT min(received_at) FROM catalog_change),
        (SELECT min(valid_until) FROM catalog_status)
    )
"""


@dataclass(frozen=True, slots=True)
class Round:
    is_full: bool
    messages: int


@transaction.atomic
def judge(now: datetime) -> Round:
    sql.take_lock(sql.Lock.JUDGING)
    [(horizon,)] = sql.query(HORIZON, now=now)
    claimed = sql.query(CLAIM, limit=BATCH_CHANGES)
    changes = [ToJudge(*change) for _, *change in claimed]
    note_changed(change.job_id for change in changes)
    due = Status.objects.filter(valid_until__lte=horizon).values_list("asset_id", flat=True)
    deadlines = [ToJudge(asset_id, None, horizon) for asset_id in due[:BATCH_CHANGES]]
    overlong = [ToJudge(None, job_id, at) for job_id, at in review_running(horizon).items()]
    if (blind := notice_outages() + sources.review(now)).changed:
        group(blind, now)

    # Live changes first, so that a replay of the same subject cannot silence their faults.
    waiting = changes + deadlines + overlong + claim_retries(horizon)
    live = [each for each in waiting if not each.is_replay]
    assets, findings = judge_changes(live, horizon, now)
    note_hindsight(assets, now)
    replayed, more = judge_changes([w for w in waiting if w.is_replay], horizon, tell_from=None)
    review_reports(replayed | assets, findings + more, horizon, now)
    note_occasions(live, assets, findings, now)
    note_doubts(live, now)

    [(judged_until,)] = sql.query(OLDEST_UNJUDGED, horizon=horizon)
    sql.upsert(Pulse, [{"id": 1, "beat_at": now, "judged_until": judged_until}])
    is_full = BATCH_CHANGES in (claimed[0][0] if claimed else 0, len(deadlines))
    return Round(is_full, tell(judged_until, now))


def judge_until_done() -> None:
    while judge(timezone.now()).is_full:
        pass


def judge_changes(changes: list[ToJudge], horizon: datetime, tell_from: datetime | None) -> Looked:
    """A subject that a monitor breaks on is set aside, and holds up no other."""
    if not changes:
        return {}, []
    survivors = follow_merges({change.asset_id for change in changes if change.asset_id})
    changes = [
        change._replace(asset_id=survivors[change.asset_id])
        if change.asset_id in survivors
        else change
        for change in changes
    ]
    parts: list[Looked] = []
    failures = isolate(changes, lambda some: parts.append(_judge(some, horizon, tell_from)))
    for subject, error in failures:
        parts.append((dict.fromkeys(set_aside(subject, error, horizon), horizon), []))
    looked_at = [each for assets, _ in parts for each in assets.items()]
    earliest_last = sorted(looked_at, key=lambda each: each[1], reverse=True)
    return dict(earliest_last), [finding for _, findings in parts for finding in findings]


def _judge(changes: Sequence[ToJudge], horizon: datetime, tell_from: datetime | None) -> Looked:
    assets: dict[int, datetime] = {}
    job_ids = jobs_since(changes)
    for asset_id, job_id, since, _ in sorted(changes, key=lambda change: change.since):
        if asset_id and not job_id:
            assets.setdefault(asset_id, since)

    for asset_id in with_views_above(assets):
        assets.setdefault(asset_id, horizon)
    released = release_unwatched(assets)
    # A failure left out of incidents is looked at again, as its dataset may be production now.
    unlisted = Finding.objects.filter(dataset__id__any=assets, ended_at=None, incident=None)
    for job_key in unlisted.exclude(job=None).values_list("job_id", flat=True):
        job_ids.setdefault(str(job_key), horizon)

    # A rule judges from the load before it on, and a replay must not carry it further back.
    assets_from, jobs_from = (
        since if tell_from else dict.fromkeys(since, horizon) for since in (assets, job_ids)
    )
    watch = datasets.Watch(horizon)
    differences = (
        released
        + reconcile([FindingKind.RUN_FAILED], runs.monitor, job_ids, horizon)
        + reconcile([FindingKind.SKIPPED_OFFSETS], offsets.monitor, job_ids, horizon)
        + reconcile(checks.KINDS, checks.monitor, assets, horizon)
        + reconcile(datasets.KINDS, watch.monitor, assets_from, horizon)
        + reconcile(promises.KINDS, promises.monitor, assets, horizon)
        + reconcile(jobs.KINDS, jobs.monitor, jobs_from, horizon)
    )
    differences += producers.review(differences, horizon)
    differences += sources.no_longer_explained(differences)
    group(differences, tell_from)
    findings = (*differences.changed, *differences.withdrawn)
    concerned = {finding.dataset_id for finding in findings if finding.dataset_id}
    if others := concerned - assets.keys():
        concerned.update(with_views_above(others))
    write_statuses(concerned | assets.keys(), watch)
    return assets, differences.changed
