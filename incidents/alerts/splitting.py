"""Whoever was told of an incident has been told of the part that a person splits off."""

from datetime import datetime

from incidents.alerts import audience
from incidents.alerts.levels import decide
from incidents.models import Incident, Level

KEPT_BY_THE_SAME_PEOPLE = ("acknowledged_at", "assignee_id", "muted_until", "level")


def hand_down(whole: Incident, part: Incident, now: datetime) -> None:
    """Only to the part's own audience. The others hear no more of it, not even its end."""
    findings, route = list(part.findings.all()), audience.route_of(part.owner)
    affected = audience.affected_by(part, [f for f in findings if f.ended_at is None], now)
    level, part.level_reason, _ = decide(part, findings, route, lambda: affected, now)
    if not part.is_open or level == Level.REVIEW:
        return
    is_page, former_route = level == Level.PAGE, audience.route_of(whole.owner)
    responders = audience.responders(route, is_page)
    if responders == audience.responders(former_route, is_page):
        for name in KEPT_BY_THE_SAME_PEOPLE:
            setattr(part, name, getattr(whole, name))
    if is_page and route and route == former_route:
        part.paged_at, part.escalations = whole.paged_at, whole.escalations
        responders += [step.channel for step in route.escalations.all()[: part.escalations]]
    part.save()
    others = [*audience.owners_downstream(affected, but=part.owner), *audience.followers(affected)]
    for alert in whole.alerts.filter(channel__in=[*responders, *others]):
        alert.pk, alert.incident = None, part
        alert.is_page &= is_page and alert.channel in responders
        alert.is_acknowledged &= alert.is_page
        alert.is_muted &= alert.is_page
        alert.save()
