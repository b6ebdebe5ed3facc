"""Saves what people teach the monitors, and judges again at once."""

from datetime import datetime

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.ingest.waking import wake_worker
from catalog.models import Asset, Change, Job, Run, State
from incidents.grouping.incidents import group
from incidents.judging import judge
from incidents.models import Finding, FindingKind, Lesson, LessonKind, MonitorSettings
from incidents.monitors.findings import Differences
from incidents.monitors.tuning import Subject, owner_of


def name_of(subject: Subject) -> str:
    if isinstance(subject, str):
        return Job.objects.get(key=subject).name
    return Asset.objects.get(id=subject).address


def judge_again(subject: Subject, since: datetime, now: datetime) -> None:
    column = "job_id" if isinstance(subject, str) else "asset_id"
    Change.objects.create(**{column: subject}, since=min(since, now), received_at=now)
    transaction.on_commit(wake_worker)


def mark_normal(finding: Finding, actor: Actor) -> None:
    """End the finding and clear its signal. A learned monitor will let the like of it pass."""
    _teach(finding, LessonKind.NORMAL, actor)


def mark_new_normal(finding: Finding, actor: Actor) -> None:
    """End the finding, and expect its level from now on. A schedule is learned anew."""
    _teach(finding, LessonKind.NEW_NORMAL, actor)


@transaction.atomic
def _teach(taught: Finding, kind: LessonKind, actor: Actor) -> None:
    sql.take_lock(sql.Lock.JUDGING)
    now = timezone.now()
    finding = Finding.objects.filter(id=taught.id, dismissed_at=None).first()
    if finding is None:
        return
    subject = finding.subject
    audit(actor, f"finding.marked_{kind}", name_of(subject) if subject else finding.summary)
    if finding.is_reported:  # Its monitor ends it, and it comes back if it fails again.
        Finding.objects.filter(id=finding.id, ended_at=None).update(dismissed_at=now)
    else:
        # A job's finding is repeated for each of its outputs.
        same = Finding.objects.filter(job=finding.job_id, signature=finding.signature)
        twins = list(same.filter(started_at=finding.started_at)) if finding.job_id else [finding]
        for twin in twins:
            twin.dismissed_at, twin.ended_at = now, twin.ended_at or max(now, twin.started_at)
        Finding.objects.bulk_update(twins, ["dismissed_at", "ended_at"])
        group(Differences(changed=twins), now)
        if subject:
            _lesson(twins[0], subject, kind, actor, now).save()
        for twin in twins:
            if twin.dataset_id:
                judge_again(twin.dataset_id, now, now)
    if subject:
        judge_again(subject, now, now)
    judge(now)
    taught.refresh_from_db()


def _lesson(finding: Finding, subject: Subject, kind: str, actor: Actor, now: datetime) -> Lesson:
    observed, expected = finding.observed, finding.expected
    ratio = observed / expected if observed is not None and expected else None
    starts_at = finding.started_at
    if finding.signature == "duration":  # A run's length is filed under its start.
        earlier = Run.objects.filter(job=finding.job_id, started_at__lt=starts_at)
        starts_at = earlier.aggregate(last=Max("started_at"))["last"] or starts_at
    return Lesson(
        **owner_of(subject),
        kind=kind,
        finding=finding,
        monitor=finding.signature or finding.kind,
        ratio=ratio if finding.is_learned else None,
        starts_at=starts_at,
        ends_at=finding.ended_at,
        note=finding.summary[:500] if finding.kind != FindingKind.LATE else "A late load",
        taught_by=actor.name,
        taught_at=now,
    )


@transaction.atomic
def add_period(
    subject: Subject,
    kind: str,
    period: tuple[datetime, datetime | None],
    note: str,
    actor: Actor,
    by_yaml: bool = False,
) -> Lesson:
    """Exclude a period, pause or retire."""
    now, (starts_at, ends_at) = timezone.now(), period
    lesson = Lesson.objects.create(
        **owner_of(subject),
        kind=kind,
        starts_at=starts_at,
        ends_at=ends_at,
        note=note,
        taught_by=actor.name,
        taught_at=now,
        is_set_by_yaml=by_yaml,
    )
    audit(actor, f"monitors.{kind}", name_of(subject), starts=str(starts_at), ends=str(ends_at))
    judge_again(subject, starts_at, now)
    return lesson


@transaction.atomic
def forget(lesson: Lesson, actor: Actor) -> None:
    """Undo a lesson. A pause or a retirement that holds is ended, and its past stays unjudged."""
    now, subject = timezone.now(), lesson.dataset_id or str(lesson.job_id)
    audit(actor, "monitors.lesson_removed", name_of(subject), kind=lesson.kind)
    is_rest = lesson.kind in (LessonKind.PAUSED, LessonKind.RETIRED)
    if is_rest and (lesson.ends_at is None or lesson.ends_at > now):
        Lesson.objects.filter(id=lesson.id).update(ends_at=now, is_set_by_yaml=False)
        judge_again(subject, now, now)
        return
    if finding := lesson.finding:
        same = Finding.objects.filter(signature=finding.signature, started_at=finding.started_at)
        same.filter(**owner_of(subject)).update(dismissed_at=None)
    judge_again(subject, lesson.starts_at, now)
    lesson.delete()


@transaction.atomic
def save_settings(settings: MonitorSettings, changed: list[str], actor: Actor) -> None:
    subject, now = settings.dataset_id or str(settings.job_id), timezone.now()
    settings.save()
    if settings.job_id:  # A run that is going is now allowed another length.
        Run.objects.filter(job=settings.job_id, state=State.RUNNING).update(review_at=now)
    values = {name: str(getattr(settings, name) or "") for name in changed}
    audit(actor, "monitors.tuned", name_of(subject), **values)
    judge_again(subject, now, now)
