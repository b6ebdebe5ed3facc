"""Gives each finding the one that explains it, if any does."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q

from catalog.lineage.walking import Walk, walk
from catalog.models import Health
from incidents.models import Finding, FindingKind

# How far apart the faults of one pipeline run can be seen.
ONE_PIPELINE_RUN = timedelta(hours=1)


def assign_causes(moved: list[Finding]) -> list[Finding]:
    """Explain again these findings and all that they could explain. Returns those.

    Effects are often seen before their cause, and an event that comes late can move either. A
    finding has one cause at most, so unrelated faults stay apart where they meet downstream.
    """
    datasets = {finding.dataset_id for finding in moved if finding.dataset_id}
    effects = _during(moved, datasets | walk(datasets, "downstream").hops.keys())
    datasets = {finding.dataset_id for finding in effects if finding.dataset_id}
    upstream = walk(datasets, "upstream")
    suspects = Suspects(_during(effects, datasets | upstream.hops.keys()), upstream)

    before = {finding.id: finding.cause_id for finding in effects}
    for finding in effects:
        finding.cause_id = None
    for finding in effects:
        finding.cause_id = suspects.cause_of(finding)
    changed = [finding for finding in effects if finding.cause_id != before[finding.id]]
    Finding.objects.bulk_update(changed, ["cause"], batch_size=500)
    return effects


def _during(findings: list[Finding], dataset_ids: set[int]) -> list[Finding]:
    """These findings, and those of the datasets that had not ended when the first of them began."""
    not_over = Q(ended_at=None) | Q(ended_at__gte=min(finding.began_at for finding in findings))
    others = Finding.objects.filter(not_over, dataset__in=dataset_ids).exclude(incident=None)
    return sorted({f.id: f for f in (*others, *findings)}.values(), key=seniority)


def seniority(finding: Finding) -> tuple[datetime, bool, int]:
    return finding.started_at, finding.kind != FindingKind.RUN_FAILED, finding.id


class Suspects:
    def __init__(self, findings: list[Finding], upstream: Walk) -> None:
        self.upstream = upstream
        self.by_id = {finding.id: finding for finding in findings}
        self.by_subject: dict[int | UUID | None, list[Finding]] = defaultdict(list)
        for finding in findings:
            self.by_subject[finding.dataset_id].append(finding)
            self.by_subject[finding.run_id].append(finding)
        self.by_subject[None] = []

    def cause_of(self, finding: Finding) -> int | None:
        for cause in self._candidates(finding):
            if _overlap(cause, finding) and not self._leads_to(cause, finding):
                return cause.id
        return None

    def _candidates(self, finding: Finding) -> Iterator[Finding]:
        """An older finding of the same dataset or run; then those upstream, nearest first."""
        for peer in (*self.by_subject[finding.dataset_id], *self.by_subject[finding.run_id]):
            if seniority(peer) < seniority(finding) and _are_one_fault(peer, finding):
                yield peer
        seen = level = {finding.dataset_id} if finding.dataset_id else set()
        while level := {up for near in level for up in self.upstream.neighbours[near]} - seen:
            seen = seen | level
            found = (other for dataset_id in level for other in self.by_subject[dataset_id])
            yield from sorted((f for f in found if _can_spread(f, finding)), key=seniority)

    def _leads_to(self, cause: Finding | None, finding: Finding) -> bool:
        """Lineage has cycles; causes must not."""
        while cause and cause is not finding:
            cause = self.by_id.get(cause.cause_id or 0)
        return cause is finding


def _overlap(cause: Finding, effect: Finding) -> bool:
    """Lateness begins at the last load, so a fault mended since then can still be its cause."""
    stood = cause.ended_at is None or cause.ended_at > effect.began_at
    return stood and (effect.ended_at is None or cause.started_at <= effect.ended_at)


def _are_one_fault(one: Finding, other: Finding) -> bool:
    is_check = [finding.kind == FindingKind.CHECK_FAILED for finding in (one, other)]
    if one.dataset_id != other.dataset_id:
        return not any(is_check)  # One failed run, two outputs. One run may test unrelated tables.
    if any(is_check):
        is_same_run = one.run_id is not None and one.run_id == other.run_id
        return is_same_run or (all(is_check) and _are_close(one, other))
    return True


def _can_spread(cause: Finding, effect: Finding) -> bool:
    # A failing check stops the steps after it; a warning does not.
    stops_pipeline = cause.kind != FindingKind.CHECK_FAILED or cause.severity == Health.RED
    if effect.kind == FindingKind.LATE:
        return stops_pipeline and cause.began_at <= effect.started_at
    if effect.kind == FindingKind.RUN_FAILED:
        came_first = cause.started_at <= effect.started_at
        is_breakage = stops_pipeline and cause.kind != FindingKind.LATE
        return is_breakage and came_first and _are_close(cause, effect)
    return cause.kind == FindingKind.CHECK_FAILED and _are_close(cause, effect)


def _are_close(one: Finding, other: Finding) -> bool:
    return abs(one.started_at - other.started_at) <= ONE_PIPELINE_RUN
