"""Who and what a fault reaches: from whole datasets, from one column, or from an interval."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from accounts.actors import Actor
from catalog.assets.owning import contacts_of
from catalog.checks.results import latest_results
from catalog.lineage.columns import Faulty, Follower, is_same_data
from catalog.lineage.edges import ALL_ROWS, Since
from catalog.lineage.health import health_beneath
from catalog.lineage.rebuilding import Interval, Plan, rebuild_plan
from catalog.lineage.walking import walk
from catalog.models import Asset, Health, Kind, Registration, Result


class Affected(msgspec.Struct, gc=False):
    id: int
    kind: str
    namespace: str
    name: str
    owner: str
    health: str
    hops: int
    contact: str = ""
    columns: list[str] = []  # Empty for all of them.
    is_traced: bool = True  # Else only missing column lineage keeps it from being ruled out.
    confirmed_by: str = ""  # A check that is failing there. Without one, it only may be affected.

    @property
    def kind_label(self) -> str:
        return str(Kind(self.kind).label)


class AffectedConsumer(msgspec.Struct):
    id: int
    name: str
    contact: str
    reads: str
    fields: list[str]
    confirmed_by: str


class AffectedTeam(msgspec.Struct):
    name: str
    contact: str
    asset_count: int


@dataclass
class Impact:
    """Each list has the confirmed first, and then the nearest."""

    datasets: list[Affected] = field(default_factory=list)
    dashboards: list[Affected] = field(default_factory=list)  # Also metrics, ML models and APIs.
    reports: list[Affected] = field(default_factory=list)
    consumers: list[AffectedConsumer] = field(default_factory=list)
    teams: list[AffectedTeam] = field(default_factory=list)
    plan: Plan | None = None

    @property
    def confirmed_count(self) -> int:
        return sum(bool(each.confirmed_by) for each in (*self.datasets, *self.dashboards))


def impact_of(
    dataset_id: int,
    actor: Actor,
    column: str | None = None,
    interval: Interval | None = None,
    as_of: datetime | None = None,
) -> Impact:
    impact = Impact()
    # A job that reads something else by now still holds what it read of the interval.
    when = as_of or (Since(interval.start) if interval else None)
    spread = None if column is None else Follower(when).spread_of(dataset_id, column)
    columns: dict[int, Faulty] = spread.columns if spread else {}
    hops = spread.hops if spread else {}
    if interval or not spread:
        walked = walk([dataset_id], "downstream", as_of=when)
        hops = hops if spread else walked.hops
    if interval:
        feeding = walked.reversed().neighbours
        sources = {id_: found for id_, found in feeding.items() if not spread or id_ in columns}
        impact.plan = rebuild_plan(dataset_id, interval, sources, actor)
        hops = {id_: count for id_, count in hops.items() if id_ in impact.plan.reached}

    assets = Asset.objects.visible_to(actor).filter(id__any={*hops, dataset_id}).with_health()
    found: dict[int, Affected] = {}
    failing = []
    fields = ("id", "kind", "namespace", "name", "owner", "health", "quality")
    rows = list(assets.values_list(*fields))
    contacts = contacts_of({row[fields.index("owner")] for row in rows})
    for id_, kind, namespace, name, owner, health, quality in rows:
        each = found[id_] = Affected(
            id_, kind, namespace, name, owner, health, hops.get(id_, 0), contacts[owner]
        )
        if reached := columns.get(id_):
            each.columns = [] if ALL_ROWS in reached else sorted(reached)
            each.is_traced = any(reached.values())
        if quality in (Health.RED, Health.YELLOW):
            failing.append(id_)
    _confirm(found, failing, interval.start if interval else None)

    impact.consumers = _consumers(found, actor, as_of)
    found.pop(dataset_id, None)
    owned: dict[tuple[str, str], int] = defaultdict(int)
    lists = {Kind.DATASET.value: impact.datasets, Kind.REPORT.value: impact.reports}
    for each in sorted(found.values(), key=lambda a: (not a.confirmed_by, a.hops, a.name)):
        if each.kind != Kind.CONSUMER:
            lists.get(each.kind, impact.dashboards).append(each)
            owned[each.owner, each.contact] += 1
    readers = [*impact.dashboards, *impact.reports]
    healths = health_beneath({each.id: each.health for each in readers}, actor)
    for each in readers:
        each.health = healths[each.id]
    teams = (AffectedTeam(*team, count) for team, count in owned.items() if team[0])
    impact.teams = sorted(teams, key=lambda team: (-team.asset_count, team.name))
    return impact


def _confirm(found: dict[int, Affected], failing: Collection[int], since: datetime | None) -> None:
    """A failing check confirms it, unless it is on other columns or is older than the fault."""
    for asset_id, outcomes in latest_results(list(failing)).items():
        each = found[asset_id]
        for outcome in outcomes:
            checked = [name.strip() for name in outcome.column.split(",")]
            is_related = not (each.columns and outcome.column) or _overlap(checked, each.columns)
            is_since = not since or outcome.checked_at >= since
            if outcome.result in (Result.FAIL, Result.WARN) and is_related and is_since:
                each.confirmed_by = outcome.label
                break


def _consumers(
    found: dict[int, Affected], actor: Actor, as_of: datetime | None
) -> list[AffectedConsumer]:
    registrations = Registration.objects.visible_to(actor).filter(dataset__id__any=found)
    registrations = registrations.exclude(approved_at=None)
    if as_of:
        registrations = registrations.filter(registered_at__lte=as_of)
    consumers = []
    for each in registrations.select_related("consumer").order_by("consumer__leaf", "id"):
        read = found[each.dataset_id]
        if not (each.fields and read.columns) or _overlap(each.fields, read.columns):
            name = each.consumer.name
            consumers.append(
                AffectedConsumer(
                    each.consumer_id, name, each.contact, read.name, each.fields, read.confirmed_by
                )
            )
    return consumers


def _overlap(columns: list[str], others: list[str]) -> bool:
    return any(is_same_data(one, other) for one in columns for other in others)
