"""The rows behind each figure, those that fall short first."""

from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db.models import QuerySet, Value
from django.urls import reverse
from django.utils import timezone

from accounts.actors import Actor
from catalog.models import Asset
from catalog.wording import duration_in_words
from metadata_app.leadership import figures
from metadata_app.leadership.measures import SHARES
from metadata_app.leadership.tallying import counted_at
from metadata_app.models import Tally

YES_OR_NO = {True: "Yes", False: "No"}


class Row(NamedTuple):
    name: str
    url: str
    owner: str
    value: str


class Rows(NamedTuple):
    """One list after another, kept apart so that only those up to the shown page are read."""

    lists: list[QuerySet[Any] | list[str]]
    as_row: Callable[[Any], Row]

    def first(self, count: int) -> list[Any]:
        found: list[Any] = []
        for each in self.lists:
            found += each[: count - len(found)]
        return found


def rows_of(key: str, actor: Actor, team: str | None, month: date) -> Rows:
    if key in figures.OF_INCIDENTS:
        return _incidents(key, actor, team, month)
    return _teams(team) if key == "teams" else _assets(key, actor, team)


def _incidents(key: str, actor: Actor, team: str | None, month: date) -> Rows:
    def as_row(incident: Any) -> Row:
        until = incident.detected_at if key == "detect" else incident.resolved_at
        took = duration_in_words(until - incident.opened_at) if until else "Open"
        value = f"{incident.opened_at:%Y-%m-%d %H:%M}" if key == "incidents" else took
        return Row(incident.title, incident.get_absolute_url(), incident.owner, value)

    incidents = figures.counted_incidents(actor, team).filter(
        figures.included_in(key), opened_at__year=month.year, opened_at__month=month.month
    )
    return Rows([incidents.order_by("-opened_at")], as_row)


def _teams(team: str | None) -> Rows:
    today = list(Tally.objects.filter(day=counted_at(timezone.now()).date()).exclude(owner=""))
    active = figures.taking_part(today)

    def as_row(owner: str) -> Row:
        url = f"{reverse('leadership')}?{urlencode({'team': owner})}"
        return Row(owner, url, owner, YES_OR_NO[owner in active])

    owners = {row.owner for row in today if row.measure == "owner" and team in (None, row.owner)}
    return Rows([sorted(owners, key=lambda owner: (owner in active, owner))], as_row)


def _assets(key: str, actor: Actor, team: str | None) -> Rows:
    def as_row(asset: Any) -> Row:
        return Row(asset.name, asset.get_absolute_url(), asset.owner, YES_OR_NO[bool(asset.has)])

    share = SHARES[key]
    assets = share.among() & Asset.objects.visible_to(actor)
    if team is not None:
        assets = assets.filter(owner=team)
    assets = assets.only("name", "owner", "kind").order_by("leaf", "id")
    short = assets.filter(~share.having()).annotate(has=Value(False))
    return Rows([short, assets.filter(share.having()).annotate(has=Value(True))], as_row)
