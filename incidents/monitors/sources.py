"""Finds a source that cannot be reached, which is one fault however many datasets it holds."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import F, Q

from catalog.models import Access, Health, Source, SourceTable
from incidents.grouping.kinds import FLAPPING, comes_back, is_unrun_check
from incidents.models import Finding, FindingKind
from incidents.monitors import checks
from incidents.monitors.findings import Differences


def review(now: datetime) -> Differences:
    """Open a finding for each failing source, and end those of the others."""
    failing = {source.name: source for source in Source.objects.exclude(failing_since=None)}
    differences = Differences()
    for finding in Finding.objects.filter(kind=FindingKind.SOURCE_DOWN, ended_at=None):
        source = failing.get(finding.signature)
        if not source or source.failing_since != finding.started_at:
            ended_at = (source and source.failing_since) or now
            finding.ended_at = max(ended_at, finding.started_at)
            finding.summary = finding.summary.replace(" cannot be ", " could not be ")
        elif finding.detail != (detail := _detail(failing.pop(finding.signature))):
            finding.detail = detail
        else:
            continue
        finding.save(update_fields=["ended_at", "summary", "detail"])
        differences.changed.append(finding)
    differences.changed += Finding.objects.bulk_create(map(_finding, failing.values()))
    return differences


def _finding(source: Source) -> Finding:
    assert source.failing_since
    return Finding(
        kind=FindingKind.SOURCE_DOWN,
        signature=source.name,
        severity=Health.YELLOW,
        summary=f"The source {source.name} cannot be scanned",
        detail=_detail(source),
        began_at=source.failing_since,
        started_at=source.failing_since,
    )


def _detail(source: Source) -> str:
    return f"Its checks cannot run, and its loads cannot be seen. {source.error.rstrip('.')}."


def no_longer_explained(changes: Differences) -> Differences:
    """A check that could not run, and now fails, is a fault of its own."""
    failing = [f for f in changes.changed if f.kind in checks.KINDS and not is_unrun_check(f)]
    causes = Finding.objects.filter(
        id__in={f.cause_id for f in failing if f.cause_id}, kind=FindingKind.SOURCE_DOWN
    )
    sources = set(causes.values_list("id", flat=True))
    return Differences(moved=[finding for finding in failing if finding.cause_id in sources])


def explained_by(findings: Collection[Finding]) -> dict[int, Finding]:
    """By id, for each of these that a failing source explains: that source's finding."""
    kinds = (FindingKind.LATE, FindingKind.SOURCE_DOWN)
    effects = [finding for finding in findings if finding.kind in kinds or is_unrun_check(finding)]
    if not effects:
        return {}
    since = min(finding.started_at for finding in effects) - FLAPPING
    recent = Q(ended_at=None) | Q(ended_at__gte=since)
    failures = Finding.objects.filter(recent, kind=FindingKind.SOURCE_DOWN).order_by("started_at")
    if not failures:
        return {}
    tables = SourceTable.objects.filter(source__name__in={each.signature for each in failures})
    held = set(tables.values_list("name__asset", "source__name"))
    reported = _loaded_by_a_job([f.id for f in effects if f.kind == FindingKind.LATE])

    def explains(failure: Finding, effect: Finding) -> bool:
        if effect.kind == FindingKind.SOURCE_DOWN:
            return failure.id != effect.id and comes_back(failure, effect)
        return (
            (effect.dataset_id, failure.signature) in held
            and effect.id not in reported
            and failure.started_at <= effect.started_at <= (failure.ended_at or effect.started_at)
        )

    return {each.id: failure for each in effects for failure in failures if explains(failure, each)}


def _loaded_by_a_job(late_ids: list[int]) -> set[int]:
    """Their pipeline would have told of a load, so they are late whatever the source does."""
    loads = Access.objects.filter(
        name__asset__findings__in=late_ids,
        loaded_at=F("name__asset__findings__began_at"),
        job__isnull=False,
        renews=True,
    )
    return set(loads.values_list("name__asset__findings", flat=True))
