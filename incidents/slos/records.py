"""When a dataset or a report was at fault, unknown or in maintenance, from what was recorded."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Q

from catalog import sql
from catalog.models import Health, Pulse
from catalog.models.status import SILENCE_TOLERATED
from incidents.detection.freshness import NEVER
from incidents.detection.intervals import Interval, union, within, without
from incidents.models import (
    Finding,
    Hindsight,
    Impairment,
    Maintenance,
    Outage,
    Report,
    Signal,
)
from incidents.models.reports import is_excused
from incidents.monitors.stand_ins import tables_beneath
from incidents.status.tracing import severity_of, signal_of

RESULT_HOLDS = timedelta(days=2)
SIGNALS = (Signal.TIMELINESS, Signal.QUALITY)

# Every round records a status, but most change nothing that matters here.
KNOWN = """
    SELECT asset_id, signal.name, signal.health = 'unknown', unnest(range_agg(tstzrange(
        started_at, greatest(coalesce(ended_at, %(now)s), started_at)
    )))
    FROM incidents_statusperiod,
    LATERAL (VALUES ('timeliness', timeliness), ('quality', quality)) AS signal (name, health)
    WHERE asset_id = ANY(%(ids)s::bigint[]) AND coalesce(ended_at, %(now)s) >= %(since)s
        AND signal.health <> 'unmonitored'
    GROUP BY 1, 2, 3
"""
# Checks that ran before their dataset's first recorded status came in as history.
CHECKED_EARLIER = """
    SELECT first.asset_id, min(result.checked_at), first.started_at
    FROM (
        SELECT asset_id, min(started_at) AS started_at FROM incidents_statusperiod
        WHERE asset_id = ANY(%(ids)s::bigint[])
        GROUP BY asset_id
    ) AS first
    JOIN catalog_datasetname AS name ON name.asset_id = first.asset_id,
    LATERAL (SELECT key FROM catalog_check WHERE name_id = name.key OFFSET 0) AS known,
    LATERAL (
        SELECT checked_at FROM catalog_checkresult
        WHERE check_key = known.key AND checked_at >= %(since)s AND checked_at < first.started_at
        OFFSET 0
    ) AS result
    GROUP BY first.asset_id, first.started_at, date_trunc('day', result.checked_at)
"""


@dataclass
class Record:
    """Of one signal. Maintenance outranks a fault; the time in none of these is unknown."""

    good: list[Interval] = field(default_factory=list)
    bad: list[Interval] = field(default_factory=list)
    red: list[Interval] = field(default_factory=list)  # A part of `bad`.
    planned: list[Interval] = field(default_factory=list)


Records = dict[tuple[int, str], Record]
Sets = dict[tuple[int, str], list[Interval]]


def records_of(
    asset_ids: Collection[int], since: datetime, now: datetime, signals: Collection[str] = SIGNALS
) -> Records:
    reports = Report.objects.in_bulk(asset_ids)
    parts = {id_: reports[id_].dataset_ids if id_ in reports else [id_] for id_ in asset_ids}
    known, doubted = _evidence({id_ for ids in parts.values() for id_ in ids}, since, now, signals)
    bad, red = _faults(asset_ids, reports.keys(), since)
    blind = _blind(since, now)
    planned = defaultdict(list)
    windows = Maintenance.objects.filter(reports__in=reports, ends_at__gt=since)
    for report_id, starts_at, ends_at in windows.values_list("reports", "starts_at", "ends_at"):
        planned[report_id].append((starts_at, ends_at))

    records, whole = {}, [(since, now)]
    for asset_id, dataset_ids in parts.items():
        report, off = reports.get(asset_id), within(planned[asset_id], since, now)
        for signal in signals:
            if signal == Signal.QUALITY:  # As on the status page: right, where it is checked.
                seen = union(*(known[id_, signal] for id_ in dataset_ids))
            else:
                timed = [(report.due_since, now)] if report and report.due_since else []
                gaps = [without(whole, known[id_, signal], timed) for id_ in dataset_ids]
                seen = without(whole, *gaps) if dataset_ids else []
            doubts = [doubted[id_, signal] for id_ in dataset_ids]
            faults = without(within(bad[asset_id, signal], since, now), off)
            records[asset_id, signal] = Record(
                good=without(within(seen, since, now), faults, off, blind, *doubts),
                bad=faults,
                red=without(within(red[asset_id, signal], since, now), off),
                planned=off,
            )
    return records


def _evidence(
    dataset_ids: set[int], since: datetime, now: datetime, signals: Collection[str]
) -> tuple[Sets, Sets]:
    """When each signal was monitored and judged; and when it was monitored, but unknown."""
    known: Sets = defaultdict(list)
    doubted: Sets = defaultdict(list)
    for asset_id, signal, is_unknown, span in sql.query(
        KNOWN, ids=list(dataset_ids), since=since, now=now
    ):
        (doubted if is_unknown else known)[asset_id, signal].append((span.lower, span.upper))
    for judged in Hindsight.objects.filter(asset__id__any=dataset_ids):
        known[judged.asset_id, Signal.TIMELINESS].append((judged.since, judged.until))
    if Signal.QUALITY in signals:
        checked = sql.query(CHECKED_EARLIER, ids=list(dataset_ids), since=since - RESULT_HOLDS)
        for asset_id, checked_at, first_at in checked:
            known[asset_id, Signal.QUALITY].append(
                (checked_at, min(checked_at + RESULT_HOLDS, first_at))
            )
    return known, doubted


def _faults(
    asset_ids: Collection[int], report_ids: Collection[int], since: datetime
) -> tuple[Sets, Sets]:
    """From findings, which late events correct; not from the statuses that were shown then."""
    bad: Sets = defaultdict(list)
    red: Sets = defaultdict(list)
    recent = Q(ended_at=None) | Q(ended_at__gt=since)
    impairments = Impairment.objects.counted().filter(recent, report__in=report_ids)
    rows = list(impairments.values_list("report", "signal", "severity", "started_at", "ended_at"))
    if dataset_ids := [id_ for id_ in asset_ids if id_ not in report_ids]:
        beneath = tables_beneath(dataset_ids)
        for_views = {table for tables in beneath.values() for table in tables}
        findings = Finding.objects.filter(recent, dataset__id__any={*dataset_ids, *for_views})
        for finding in findings.exclude(is_excused()):
            signal, subject = signal_of(finding), finding.dataset_id
            views = [
                v
                for v, tables in beneath.items()
                if subject in tables and signal == Signal.TIMELINESS
            ]
            times = (finding.started_at, finding.ended_at)
            rows += [
                (id_, signal or "", severity_of(finding), *times) for id_ in (subject or 0, *views)
            ]
    for asset_id, name, severity, started_at, ended_at in rows:
        for each in (bad, red) if severity == Health.RED else (bad,):
            each[asset_id, name].append((started_at, ended_at or NEVER))
    return bad, red


def _blind(since: datetime, now: datetime) -> list[Interval]:
    outages = list(Outage.objects.filter(ended_at__gt=since).values_list("started_at", "ended_at"))
    judged_until = Pulse.objects.values_list("judged_until", flat=True).first() or since
    return outages if now - judged_until < SILENCE_TOLERATED else [*outages, (judged_until, now)]
