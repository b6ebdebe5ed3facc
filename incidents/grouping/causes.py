"""Gives each new finding the one that explains it, if any does."""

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


def assign_causes(new: list[Finding]) -> list[Finding]:
    """Returns the new findings and those that they overlap, in order, each with its `cause_id`.

    An earlier finding may get a new one as its cause, since effects are often seen first. A
    finding has one cause at most, so unrelated faults stay apart where they meet downstream.
    """
    overlapping = Q(ended_at=None) | Q(ended_at__gte=min(f.started_at for f in new))
    others = Finding.objects.filter(overlapping).exclude(incident=None)
    findings = sorted([*others, *new], key=seniority)

    datasets = {finding.dataset_id for finding in new}
    datasets |= walk(filter(None, datasets), "downstream").hops.keys()
    unexplained = [f for f in findings if not f.cause_id and f.dataset_id in datasets]
    suspects = Suspects(
        findings, walk({f.dataset_id for f in unexplained if f.dataset_id}, "upstream")
    )
    for finding in unexplained:
        finding.cause_id = suspects.cause_of(finding)
    Finding.objects.bulk_update([f for f in unexplained if f.cause_id], ["cause"], batch_size=500)
    return findings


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


def _overlap(one: Finding, other: Finding) -> bool:
    return all(
        a.ended_at is None or a.ended_at >= b.started_at for a, b in ((one, other), (other, one))
    )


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
