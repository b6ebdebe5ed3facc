"""The leadership page's figures, by month and by team."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from django.db.models import Avg, Count, F, Max, Q, QuerySet
from django.db.models.functions import TruncMonth

from accounts.actors import Actor
from catalog.models import Event, Health
from catalog.wording import duration_in_words
from incidents.models import Incident, IncidentState, Verdict
from metadata_app.leadership.measures import SHARES, TAKING_PART
from metadata_app.models import Tally

MONTHS = 6
COUNTED = "critical incidents that began in the month (UTC), leaving out false alarms"
OF_INCIDENTS = {
    "incidents": ("Incidents", f"The {COUNTED}."),
    "detect": (
        "Mean time to detect",
        f"From a fault's start until Headwater opened its incident, over the {COUNTED}. Faults "
        "from before Headwater's first event are left out.",
    ),
    "resolve": (
        "Mean time to resolve",
        f"From a fault's start until it was resolved, over the {COUNTED}. Open ones are left out.",
    ),
}
DEFINITIONS = {
    **OF_INCIDENTS,
    **{key: (share.title, share.definition) for key, share in SHARES.items()},
    "teams": ("Teams taking part", TAKING_PART),
}


class Figure(NamedTuple):
    shown: str
    number: float  # A count, seconds or a percentage.
    of: str = ""


Figures = dict[str, Figure]


@dataclass(frozen=True)
class Table:
    by_month: dict[date, Figures]
    by_team: dict[str, Figures]  # In the latest month.


def months_until(now: datetime) -> list[date]:
    months = [now.date().replace(day=1)]
    while len(months) < MONTHS:
        months.insert(0, (months[0] - timedelta(days=1)).replace(day=1))
    return months


def counted_incidents(actor: Actor, team: str | None) -> QuerySet[Incident]:
    incidents = Incident.objects.visible_to(actor).filter(
        state__in=(IncidentState.OPEN, IncidentState.RESOLVED), severity=Health.RED
    )
    counted = incidents.exclude(verdict=Verdict.FALSE_ALARM).annotate(month=TruncMonth("opened_at"))
    return counted if team is None else counted.filter(owner=team)


def included_in(key: str) -> Q:
    if key == "detect":
        first = Event.objects.order_by("id").values_list("received_at", flat=True).first()
        return Q(opened_at__gte=first) if first else Q(id=None)
    return Q(resolved_at__isnull=False) if key == "resolve" else Q(id__isnull=False)


def table_of(actor: Actor, team: str | None, now: datetime) -> Table:
    months = months_until(now)
    start, latest = (datetime.combine(month, time(), UTC) for month in (months[0], months[-1]))
    incidents = counted_incidents(actor, team).filter(opened_at__gte=start)
    of_month = {at.date(): found for at, found in _of_incidents(incidents, "month").items()}
    of_team = _of_incidents(incidents.filter(opened_at__gte=latest), "owner")

    last_days = (
        Tally.objects.filter(day__gte=months[0])
        .values(month=TruncMonth("day"))
        .annotate(last=Max("day"))
    )
    tallies = Tally.objects.filter(day__in=[each["last"] for each in last_days])
    monthly: dict[date, list[Tally]] = defaultdict(list)
    teams: dict[str, list[Tally]] = defaultdict(list)
    for tally in tallies if team is None else tallies.filter(owner=team):
        monthly[tally.day.replace(day=1)].append(tally)
    for tally in monthly[months[-1]]:
        teams[tally.owner].append(tally)
    none = {"incidents": Figure("0", 0)}
    began = min([*of_month, *(month for month in monthly if monthly[month])], default=months[-1])
    return Table(
        {
            m: (none if m >= began else {}) | of_month.get(m, {}) | _of_tallies(monthly[m])
            for m in months
        },
        {
            owner: none | of_team.get(owner, {}) | _of_tallies(teams[owner])
            for owner in sorted({*teams, *of_team}, key=lambda name: (not name, name.casefold()))
        },
    )


def _of_incidents(incidents: QuerySet[Incident], by: str) -> dict[Any, Figures]:
    found: dict[Any, Figures] = {}
    for key, count, *means in incidents.values_list(by).annotate(
        count=Count("id"),
        detect=Avg(F("detected_at") - F("opened_at"), filter=included_in("detect")),
        resolve=Avg(F("resolved_at") - F("opened_at"), filter=included_in("resolve")),
    ):
        found[key] = {"incidents": Figure(f"{count:,}", count)} | {
            name: Figure(duration_in_words(mean), round(mean.total_seconds()))
            for name, mean in zip(("detect", "resolve"), means, strict=True)
            if mean is not None
        }
    return found


def _of_tallies(tallies: list[Tally]) -> Figures:
    owners = {tally.owner for tally in tallies if tally.measure == "owner" and tally.owner}
    counts = {
        key: (
            sum(t.having for t in tallies if t.measure == key),
            sum(t.among for t in tallies if t.measure == key),
        )
        for key in SHARES
    }
    counts["teams"] = (len(owners & taking_part(tallies)), len(owners))
    return {
        key: Figure(f"{100 * having // among}%", 100 * having // among, f"{having:,} of {among:,}")
        for key, (having, among) in counts.items()
        if among
    }


def taking_part(tallies: Iterable[Tally]) -> set[str]:
    return {t.owner for t in tallies if t.measure in ("check", "contract") and t.having}
