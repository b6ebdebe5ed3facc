import django_filters
from django.db.models import QuerySet

from accounts.actors import Actor
from incidents.models import Incident, IncidentState

LISTED = (IncidentState.OPEN, IncidentState.RESOLVED)


def listed_incidents(actor: Actor) -> QuerySet[Incident]:
    """Open before resolved, then newest first."""
    incidents = Incident.objects.visible_to(actor).filter(state__in=LISTED)
    return incidents.order_by("state", "-opened_at", "-id")


class IncidentFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(choices=[(state.value, state.label) for state in LISTED])
