import django_filters
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.actors import Actor
from incidents.alerts.levels import LONG_STANDING
from incidents.models import Incident, IncidentState, Level

STATES = ("open", "acknowledged", "resolved")
Incidents = QuerySet[Incident]


def listed_incidents(actor: Actor) -> Incidents:
    """Open before resolved, then newest first."""
    listed = (IncidentState.OPEN, IncidentState.RESOLVED)
    incidents = Incident.objects.visible_to(actor).filter(state__in=listed)
    return incidents.select_related("assignee").order_by("state", "-opened_at", "-id")


def to_review() -> Q:
    """An old fault that has only now paged someone belongs among the open ones."""
    long_ago = timezone.now() - LONG_STANDING
    return Q(level=Level.REVIEW) | (Q(opened_at__lte=long_ago) & ~Q(paged_at__gt=long_ago))


class IncidentFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(
        choices=[(state, state) for state in STATES],
        method="in_state",
        help_text="An acknowledged incident is still open.",
    )
    review = django_filters.BooleanFilter(
        method="for_review", help_text="Warnings, and faults that have stood for over a week."
    )
    owner = django_filters.CharFilter(lookup_expr="iexact")
    assignee = django_filters.CharFilter("assignee__username")
    dataset = django_filters.NumberFilter(method="of_dataset")

    def in_state(self, incidents: Incidents, _: str, state: str) -> Incidents:
        if state == "acknowledged":
            return incidents.filter(state=IncidentState.OPEN).exclude(acknowledged_at=None)
        return incidents.filter(state=state)

    def for_review(self, incidents: Incidents, _: str, is_wanted: bool) -> Incidents:
        return incidents.filter(to_review() if is_wanted else ~to_review())

    def of_dataset(self, incidents: Incidents, _: str, dataset_id: int) -> Incidents:
        having = Incident.objects.filter(findings__dataset=dataset_id)
        return incidents.filter(Q(id__in=having) | Q(root_dataset=dataset_id))
