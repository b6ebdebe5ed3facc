"""What people have declared and taught about one dataset or job."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import inf

from incidents.detection.freshness import NEVER
from incidents.detection.series import Period
from incidents.models import Lesson, LessonKind, MonitorSettings

Subject = int | str  # A dataset's id, or a job's key.

WIDTHS = {"low": 1.6, "normal": 1.0, "high": 0.6}
# How long "this was normal" excuses the like of it.
TOLERATED_FOR = timedelta(days=90)


@dataclass
class Tuning:
    settings: MonitorSettings = field(default_factory=MonitorSettings)
    lessons: list[Lesson] = field(default_factory=list)

    @property
    def width(self) -> float:
        return WIDTHS[self.settings.sensitivity]

    def lessons_for(self, monitor: str) -> list[Lesson]:
        return [lesson for lesson in self.lessons if lesson.monitor in ("", monitor)]

    def rest_at(self, now: datetime) -> Lesson | None:
        """The pause, exclusion or retirement that holds now."""
        holding = (
            lesson
            for lesson in self.lessons
            if not lesson.monitor and lesson.starts_at <= now < (lesson.ends_at or NEVER)
        )
        return max(holding, key=lambda lesson: lesson.kind == LessonKind.RETIRED, default=None)


UNTUNED = Tuning()


def period_of(lesson: Lesson) -> Period:
    return lesson.starts_at.timestamp(), lesson.ends_at.timestamp() if lesson.ends_at else inf


def owner_of(subject: Subject) -> dict[str, Subject]:
    """The fields that tie a row to the subject."""
    return {"job_id" if isinstance(subject, str) else "dataset_id": subject}


def tunings_of(subjects: Collection[Subject]) -> dict[Subject, Tuning]:
    """Only for those that have one. The subjects are all datasets, or all jobs."""
    if not subjects:
        return {}
    [column] = owner_of(next(iter(subjects)))
    # Few subjects are tuned, so a large batch reads them all rather than name itself.
    among = {f"{column}__in": subjects} if len(subjects) < 100 else {f"{column}__isnull": False}
    found = {
        each.dataset_id or str(each.job_id): Tuning(each)
        for each in MonitorSettings.objects.filter(**among)
    }
    for lesson in Lesson.objects.filter(**among).order_by("starts_at"):
        subject = lesson.dataset_id or str(lesson.job_id)
        found.setdefault(subject, _untuned(subject)).lessons.append(lesson)
    return found


def tuning_of(subject: Subject) -> Tuning:
    return tunings_of([subject]).get(subject) or _untuned(subject)


def _untuned(subject: Subject) -> Tuning:
    return Tuning(MonitorSettings(**owner_of(subject)))
