"""A report's status: the faults traced to it, and its datasets' evidence as it is on reading."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet

from accounts.actors import Actor
from accounts.roles import STATUS_READERS
from catalog.checks.results import latest_results
from catalog.models import Asset, Health, Pulse, Result
from catalog.models.status import AT_FAULT, worst
from incidents.models import Impairment, Incident, Maintenance, Report, Signal

CANNOT_CONFIRM = "We can't confirm this right now."
MESSAGES = {
    (
        Signal.TIMELINESS,
        Health.RED,
    ): "The latest update is overdue, so these numbers are out of date.",
    (
        Signal.TIMELINESS,
        Health.YELLOW,
    ): "The latest update is delayed, so recent activity may be missing.",
    (
        Signal.QUALITY,
        Health.RED,
    ): "We found a serious problem in the data behind it. Please don't rely on it for now.",
    (
        Signal.QUALITY,
        Health.YELLOW,
    ): "We found a problem in the data behind it. Use these numbers with care.",
}
REBUILDING = "A problem has been fixed, and these numbers will be right after their next update."
ANNOUNCED_AHEAD, RECENT_PASS = timedelta(days=7), timedelta(days=2)


@dataclass(frozen=True)
class ReportStatus:
    report: Report
    timeliness: Health
    quality: Health
    is_partly_checked: bool
    updated_at: datetime | None
    incidents: list[Incident]  # The open ones that reach it.
    is_rebuilding: bool  # Every fault that reached it has ended.
    maintenance: Maintenance | None  # Under way, or else the next.
    now: datetime

    @property
    def asset(self) -> Asset:
        return self.report.asset

    @property
    def incident_ids(self) -> list[int]:
        return [incident.id for incident in self.incidents]

    @property
    def status(self) -> Health:
        """The worst monitored signal; unknown when neither is monitored."""
        health = worst((self.timeliness, self.quality))
        return Health.UNKNOWN if health == Health.UNMONITORED else health

    @property
    def is_in_trouble(self) -> bool:
        return self.status in AT_FAULT

    @property
    def is_in_maintenance(self) -> bool:
        return self.maintenance is not None and self.maintenance.starts_at <= self.now

    @property
    def message(self) -> str:
        if self.is_in_trouble:
            return self._trouble()
        if self.status != Health.GREEN:
            return CANNOT_CONFIRM
        if self.timeliness != Health.GREEN:
            return "Its checks are passing."
        is_checked = self.quality == Health.GREEN
        return "Up to date, and its checks are passing." if is_checked else "Up to date."

    @property
    def expected_at(self) -> datetime | None:
        """A person's. Once one has passed, the others promise nothing either."""
        given = [each.expected_at for each in self.incidents if each.expected_at]
        return max(given) if given and min(given) > self.now and self.is_in_trouble else None

    @property
    def estimated_at(self) -> datetime | None:
        at = self.report.estimated_at
        is_wanted = self.timeliness in AT_FAULT and not self.expected_at
        return at if at and at > self.now and is_wanted else None

    def _trouble(self) -> str:
        if notes := dict.fromkeys(each.public_note for each in self.incidents if each.public_note):
            return " ".join(notes)
        if self.is_rebuilding:
            return REBUILDING
        signals = ((Signal.TIMELINESS, self.timeliness), (Signal.QUALITY, self.quality))
        said = [MESSAGES[signal] for signal in signals if signal in MESSAGES]
        is_taken = any(incident.acknowledged_at for incident in self.incidents)
        return " ".join([*said, *(["We are working on it."] if is_taken else [])])


def visible_reports(actor: Actor) -> QuerySet[Report]:
    return Report.objects.all() if actor.role in STATUS_READERS else Report.objects.none()


def report_statuses(reports: QuerySet[Report], now: datetime) -> list[ReportStatus]:
    """Worst first, then by name."""
    listed = list(
        reports.select_related("asset").defer("asset__description").order_by("asset__leaf")
    )
    own = Asset.objects.filter(id__any={id_ for each in listed for id_ in each.dataset_ids})
    datasets = own.only("last_loaded_at", "dropped_at").with_health(now).in_bulk()
    is_live = Pulse.recent(now).exists()
    holding = defaultdict(list)
    standing = Impairment.objects.counted().filter(report__in=listed, ended_at=None)
    for impairment in standing.select_related("finding__incident").order_by("finding__incident"):
        holding[impairment.report_id].append(impairment)
    planned = Maintenance.reports.through.objects.filter(
        maintenance__ends_at__gt=now, maintenance__starts_at__lt=now + ANNOUNCED_AHEAD
    )
    soonest_last = planned.select_related("maintenance").order_by("-maintenance__starts_at")
    maintenance = {each.report_id: each.maintenance for each in soonest_last}
    passing = _passing([id_ for id_, each in datasets.items() if each.quality in AT_FAULT], now)

    statuses = []
    for report in listed:
        rests_on = [datasets[id_] for id_ in report.dataset_ids if id_ in datasets]
        faults = holding[report.asset_id]
        timeliness = _timeliness(report, rests_on, now)
        # A dataset's fault counts only if it was traced here: it may be in a column of no concern.
        quality = [
            passing.get(each.id, Health.UNMONITORED) if each.quality in AT_FAULT else each.quality
            for each in rests_on
        ]
        signals = [
            worst([*evidence, *(each.severity for each in faults if each.signal == signal)])
            for signal, evidence in ((Signal.TIMELINESS, timeliness), (Signal.QUALITY, quality))
        ]
        if not (is_live and report.traced_at):
            signals = [Health.UNKNOWN, Health.UNKNOWN]
        incidents = dict.fromkeys(each.finding.incident for each in faults)
        statuses.append(
            ReportStatus(
                report,
                signals[0],
                signals[1],
                is_partly_checked=Health.UNMONITORED in quality,
                updated_at=min(
                    filter(None, (each.last_loaded_at for each in rests_on)), default=None
                ),
                incidents=[incident for incident in incidents if incident and incident.is_open],
                is_rebuilding=bool(faults) and all(each.finding.ended_at for each in faults),
                maintenance=maintenance.get(report.asset_id),
                now=now,
            )
        )
    return sorted(statuses, key=lambda each: Health.values.index(each.status))


def named(statuses: list[ReportStatus], words: str) -> list[ReportStatus]:
    """Those whose names hold every word. Punctuation is left out, as a phone curls apostrophes."""
    wanted = re.findall(r"\w+", words[:200].casefold())
    return [each for each in statuses if all(w in each.asset.name.casefold() for w in wanted)]


def _timeliness(report: Report, datasets: list[Asset], now: datetime) -> list[str]:
    """It is on time only if every part is known to be, by its own rule or by the due time."""
    is_in_time = report.due_at is not None and now < report.due_at
    evidence = [
        Health.GREEN
        if each.timeliness == Health.UNMONITORED and is_in_time and each.last_loaded_at
        else each.timeliness
        for each in datasets
    ]
    if any(each.dropped_at for each in datasets):
        return [*evidence, Health.UNKNOWN]
    is_patchy = Health.UNMONITORED in evidence and worst(evidence) == Health.GREEN
    return [*evidence, Health.UNKNOWN] if is_patchy or (report.due and not is_in_time) else evidence


def _passing(dataset_ids: list[int], now: datetime) -> dict[int, Health]:
    """Those on which some other check has passed lately."""
    results = latest_results(dataset_ids) if dataset_ids else {}
    return {
        dataset_id: Health.GREEN
        for dataset_id, outcomes in results.items()
        if any(o.result == Result.PASS and now - o.checked_at < RECENT_PASS for o in outcomes)
    }
