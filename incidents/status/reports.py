"""A report's status, worked out on reading from its datasets and all that feeds them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from accounts.actors import Actor
from catalog.lineage.walking import datasets_beneath, walk
from catalog.models import Asset, Edge, Health, Kind
from catalog.models.status import worst
from incidents.models import Finding, Incident, IncidentState

CANNOT_CONFIRM = "We can't confirm this right now."
TIMELINESS_MESSAGES = {
    Health.RED: "The latest update is overdue, so these numbers are out of date.",
    Health.YELLOW: "The latest update is delayed, so recent activity may be missing.",
}
QUALITY_MESSAGES = {
    Health.RED: "A check on these numbers is failing. Please don't rely on them for now.",
    Health.YELLOW: "A check on the data behind it found a problem. Use these numbers with care.",
}


@dataclass(frozen=True)
class ReportStatus:
    asset: Asset
    datasets: list[Asset]
    timeliness: Health
    quality: Health
    is_partly_checked: bool
    updated_at: datetime | None
    incident_ids: list[int]
    notes: list[str]
    expected_at: datetime | None

    @property
    def status(self) -> Health:
        """The worst monitored signal; unknown when neither is monitored."""
        health = worst((self.timeliness, self.quality))
        return Health.UNKNOWN if health == Health.UNMONITORED else health

    @property
    def message(self) -> str:
        troubles = [TIMELINESS_MESSAGES.get(self.timeliness), QUALITY_MESSAGES.get(self.quality)]
        if self.status != Health.GREEN:
            told = " ".join(filter(None, troubles))
            return (told and " ".join(self.notes)) or told or CANNOT_CONFIRM
        if self.timeliness != Health.GREEN:
            return "Its checks are passing."
        return (
            "Up to date, and its checks are passing."
            if self.quality == Health.GREEN
            else "Up to date."
        )


def report_statuses(actor: Actor, now: datetime) -> list[ReportStatus]:
    """Worst first, then by name."""
    assets = Asset.objects.visible_to(actor).defer("description")
    reports = list(assets.filter(kind=Kind.REPORT).order_by("leaf"))
    sources = defaultdict(set)
    edges = Edge.objects.filter(downstream__in=reports, is_current=True)
    for report_id, dataset_id in edges.values_list("downstream_id", "upstream_id"):
        sources[report_id].add(dataset_id)
    named = {id_ for ids in sources.values() for id_ in ids}
    beneath = datasets_beneath(named)  # A dashboard is as on time as the datasets that it reads.
    direct = assets.with_health(now).in_bulk(named.union(*beneath.values()))

    at_fault = assets.filter(status__health__in=(Health.RED, Health.YELLOW)).with_health(now)
    faults = at_fault.only("id").in_bulk()
    upstream = walk(direct if faults else (), "upstream")
    incidents = defaultdict(set)
    standing = Finding.objects.filter(ended_at=None).exclude(incident=None)
    for dataset_id, incident_id in standing.values_list("dataset_id", "incident_id"):
        incidents[dataset_id].add(incident_id)
    announced = Incident.objects.filter(state=IncidentState.OPEN).exclude(
        public_note="", expected_at=None
    )
    announcements = announced.only("public_note", "expected_at").in_bulk()

    statuses = []
    for report in reports:
        listed = [direct[asset_id] for asset_id in sources[report.id]]
        own = [direct[id_] for id_ in {id_ for each in listed for id_ in beneath[each.id]}]
        reaching = upstream.reached_from(sources[report.id]) & faults.keys()
        timeliness = [dataset.timeliness for dataset in own]
        quality = [dataset.quality for dataset in own]
        # It is on time only if every part is known to be.
        if Health.UNMONITORED in timeliness and worst(timeliness) == Health.GREEN:
            timeliness.append(Health.UNKNOWN)
        loads = [dataset.last_loaded_at for dataset in own]
        incident_ids = sorted({each for id_ in reaching for each in incidents[id_]})
        told = [announcements[id_] for id_ in incident_ids if id_ in announcements]
        etas = [each.expected_at for each in told if each.expected_at]
        statuses.append(
            ReportStatus(
                asset=report,
                datasets=sorted(listed, key=lambda dataset: dataset.name),
                timeliness=worst(
                    [*timeliness, *(_from_afar(faults[id_].timeliness) for id_ in reaching)]
                ),
                quality=worst([*quality, *(_from_afar(faults[id_].quality) for id_ in reaching)]),
                is_partly_checked=Health.UNMONITORED in quality,
                updated_at=min(filter(None, loads), default=None),
                incident_ids=incident_ids,
                notes=list(dict.fromkeys(each.public_note for each in told if each.public_note)),
                # One that has passed is no promise.
                expected_at=max(etas) if etas and min(etas) > now else None,
            )
        )
    return sorted(statuses, key=lambda report: Health.values.index(report.status))


def _from_afar(health: str) -> Health:
    """A fault upstream may have reached the report: a warning, and never a reason for green."""
    return Health.YELLOW if health in (Health.RED, Health.YELLOW) else Health.UNMONITORED
