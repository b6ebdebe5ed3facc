"""Keeps the stored findings equal to what the monitors see in the history.

A monitor never appends a finding. It looks again at a window of time, so an event that comes late
corrects the past, and judging twice changes nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q
from django.db.models.expressions import RawSQL

from incidents.detection.spans import Observation, Span
from incidents.models import Finding, FindingKind
from incidents.models.findings import REPORTED_KINDS

_JUDGED_FIELDS = (
    *("began_at", "started_at", "ended_at", "kind", "severity", "summary", "detail", "run_id"),
    *("is_learned", "observed", "expected"),
)


class Series(NamedTuple):
    """What one finding after another is about."""

    dataset_id: int | None
    job_id: str | None = None
    signature: str = ""


Dismissals = Mapping[Series, list[Observation]]
# Given where each subject's window starts, and what people dismissed, gives each series' spans.
Monitor = Callable[[dict[Any, datetime], Dismissals, datetime], Mapping[Series, Iterable[Span]]]


@dataclass
class Differences:
    changed: list[Finding] = field(default_factory=list)
    moved: list[Finding] = field(default_factory=list)  # The changed ones whose times changed.
    withdrawn: list[Finding] = field(default_factory=list)

    def __add__(self, other: "Differences") -> "Differences":
        return Differences(
            self.changed + other.changed, self.moved + other.moved, self.withdrawn + other.withdrawn
        )


def reconcile(
    kinds: Sequence[FindingKind],
    monitor: Monitor,
    subjects_since: dict[Any, datetime],
    now: datetime,
) -> Differences:
    """The subjects are all jobs or all datasets. A span that names no kind is of the first."""
    differences = Differences()
    if not subjects_since:
        return differences
    subject = "job_id" if isinstance(next(iter(subjects_since)), str) else "dataset_id"
    stored: dict[Series, list[Finding]] = defaultdict(list)
    dismissals: dict[Series, list[Observation]] = defaultdict(list)
    windows = dict(subjects_since)
    recent = Q(ended_at=None) | Q(ended_at__gte=min(subjects_since.values()))
    findings = Finding.objects.filter(kind__in=kinds)
    if subject == "job_id":
        keys = RawSQL("SELECT unnest(%s::uuid[])", [list(subjects_since)])  # One parameter.
        findings = findings.filter(job__in=keys)
    else:
        findings = findings.filter(dataset__id__any=subjects_since, job=None)
    if kinds[0] in REPORTED_KINDS:
        findings = findings.filter(recent | Q(dismissed_at__isnull=False))
    else:  # One that was called normal stays as it was, and a lesson covers its time.
        findings = findings.filter(recent, dismissed_at=None)
    for finding in findings.order_by("started_at"):
        series = _series_of(finding)
        key = getattr(series, subject)
        if finding.dismissed_at:
            dismissals[series].append(Observation(finding.dismissed_at))
        if _reaches(finding.ended_at, subjects_since[key]):
            stored[series].append(finding)
            windows[key] = min(windows[key], finding.started_at)

    seen = monitor(windows, dismissals, now)
    for series in dict.fromkeys([*seen, *stored]):
        # The window may be wider for another series' sake, and cut into this one's settled past.
        since = subjects_since[getattr(series, subject)]
        since = min([since, *(finding.started_at for finding in stored[series])])
        spans = [span for span in seen.get(series, ()) if _reaches(span.ended_at, since)]
        _match(kinds[0], series, spans, stored[series], differences)

    if withdrawn := differences.withdrawn:
        Finding.objects.filter(id__in=[finding.id for finding in withdrawn]).delete()
    Finding.objects.bulk_create(
        differences.changed,
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=_JUDGED_FIELDS,
    )
    return differences


def _match(
    kind: FindingKind,
    series: Series,
    spans: list[Span],
    stored: list[Finding],
    differences: Differences,
) -> None:
    """Pair spans with the findings that they overlap, so that ids and incidents are kept."""
    unmatched = list(stored)
    for span in spans:
        latest = span.latest
        run_id = UUID(latest.run_id) if latest.run_id else None
        times = (span.began_at, span.started_at, span.ended_at)
        words = (latest.kind or kind, latest.severity, latest.summary, latest.detail)
        judged = (*times, *words, run_id, latest.is_learned, latest.observed, latest.expected)
        overlapping = (
            finding
            for finding in unmatched
            if _reaches(finding.ended_at, span.started_at)
            and _reaches(span.ended_at, finding.started_at)
        )
        if finding := next(overlapping, None):
            unmatched.remove(finding)
            is_same = judged == tuple(getattr(finding, name) for name in _JUDGED_FIELDS)
            if is_same and finding.incident_id:
                continue
            if times != (finding.began_at, finding.started_at, finding.ended_at):
                differences.moved.append(finding)
        else:
            finding = Finding(**series._asdict())
        for name, value in zip(_JUDGED_FIELDS, judged, strict=True):
            setattr(finding, name, value)
        differences.changed.append(finding)
    differences.withdrawn += unmatched


def _series_of(finding: Finding) -> Series:
    job_id = str(finding.job_id) if finding.job_id else None
    return Series(finding.dataset_id, job_id, finding.signature)


def _reaches(ended_at: datetime | None, moment: datetime) -> bool:
    return ended_at is None or ended_at >= moment
