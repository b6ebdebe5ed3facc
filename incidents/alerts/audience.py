"""Who an incident reaches, and through which channels."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q, QuerySet
from django.db.models.functions import Upper
from django.db.models.lookups import In

from accounts.models import User
from accounts.roles import READERS
from catalog.lineage.walking import walk
from catalog.models import Asset, Kind
from catalog.models.assets import AUDIENCES, Tier
from incidents.models import Finding, Incident, Maintenance, Route
from outbox.models import Channel, Medium, Site


@dataclass(frozen=True)
class Affected:
    asset_ids: set[int]
    reports: list[str]
    consumers: list[str]
    critical: list[str]
    resumes_at: datetime | None  # When a report that is left out for maintenance counts again.

    @property
    def matters(self) -> bool:
        return bool(self.reports or self.consumers or self.critical)


def affected_by(incident: Incident, findings: Collection[Finding], now: datetime) -> Affected:
    starts = set(filter(None, (incident.root_dataset_id, *(f.dataset_id for f in findings))))
    ids = starts | walk(starts, "downstream").hops.keys()
    notable = Asset.objects.filter(Q(kind__in=AUDIENCES) | Q(tier=Tier.CRITICAL), id__any=ids)
    reached = list(notable.order_by("leaf").only("kind", "tier", "name"))
    reports = {each.id: each.name for each in reached if each.kind == Kind.REPORT}
    planned = Maintenance.objects.filter(
        starts_at__lte=now, ends_at__gt=now, reports__asset__id__any=reports
    )
    resting = dict(planned.values_list("reports", "ends_at"))
    return Affected(
        ids,
        resumes_at=min(resting.values(), default=None),
        reports=[name for asset_id, name in reports.items() if asset_id not in resting],
        consumers=[each.name for each in reached if each.kind == Kind.CONSUMER],
        critical=[each.name for each in reached if each.tier == Tier.CRITICAL],
    )


def route_of(owner: str) -> Route | None:
    return Route.objects.filter(team__name__iexact=owner).first() if owner else None


def responders(route: Route | None, is_page: bool) -> list[Channel]:
    """The owner's channels that take it, or else the default ones."""
    own = _taking(route.channels.all(), is_page) if route else []
    return own or _taking(Channel.objects.filter(is_default=True), is_page)


def owners_downstream(
    affected: Affected, but: str, told: Collection[Channel] = ()
) -> dict[Channel, list[str]]:
    """The channels of the other owners that it reaches, each with those owners' datasets.

    An owner whose channels are all among `told` is left out.
    """
    untold = Channel.objects.exclude(id__in=[channel.id for channel in told])
    routes = Route.objects.exclude(team__name__iexact=but).filter(channels__in=untold)
    by_owner = {route.key: route for route in routes.annotate(key=Upper("team__name"))}
    below = Asset.objects.filter(id__any=affected.asset_ids)
    owned = below.filter(In(Upper("owner"), list(by_owner))).values_list(Upper("owner"))
    reached: dict[Channel, list[str]] = defaultdict(list)
    for owner, datasets in owned.annotate(all=ArrayAgg("name", order_by="leaf")):
        for channel in _taking(by_owner[owner].channels.all(), is_page=False):
            reached[channel] += datasets
    return reached


def followers(affected: Affected) -> dict[Channel, list[str]]:
    """Those who follow an affected dataset and take no digest, each with what they follow."""
    people = reachable_people().filter(digest=None, follows__dataset__id__any=affected.asset_ids)
    followed = defaultdict(list)
    for person_id, name in people.values_list("id", "follows__dataset__name"):
        followed[person_id].append(name)
    return {
        inbox_of(person): followed[person.id] for person in User.objects.filter(id__in=followed)
    }


def reachable_people() -> QuerySet[User]:
    people = User.objects.filter(is_active=True, role__in=READERS).exclude(email="")
    return people if Site.load().mail_host else people.none()


def may_hear(channel: Channel) -> bool:
    """A follower may have left, or lost their role, since they were last told."""
    return not channel.person_id or reachable_people().filter(id=channel.person_id).exists()


def is_mailed_by(inbox: Channel, told: list[Channel]) -> bool:
    """Whether a follower is among the recipients of one of those channels."""
    lists = (each.shown_address.casefold() for each in told if each.medium == Medium.EMAIL)
    email = inbox.person.email.casefold() if inbox.person else None
    return any(email in addresses.split(", ") for addresses in lists)


def inbox_of(person: User) -> Channel:
    defaults = {"name": person.username, "medium": Medium.EMAIL, "is_personal": True}
    return Channel.objects.get_or_create(person=person, defaults=defaults)[0]


def _taking(channels: QuerySet[Channel], is_page: bool) -> list[Channel]:
    usable = channels.filter(is_gone=False).order_by("name")
    return list(usable if is_page else usable.filter(takes_pages_only=False))
