import django_filters
from django.db.models import Q, QuerySet

from accounts.actors import Actor
from incidents.models import Action, Decision, Incident, Mode, Outcome, Policy, Progress
from incidents.policies.rules import Trigger, Verb

_ID = {"min_value": 0, "max_value": 2**62, "decimal_places": 0}


def listed_policies(actor: Actor) -> QuerySet[Policy]:
    return Policy.objects.visible_to(actor).select_related("team").order_by("name")


def listed_decisions(actor: Actor) -> QuerySet[Decision]:
    decisions = Decision.objects.visible_to(actor).select_related("policy")
    return decisions.prefetch_related("actions").order_by("-id")


def actions_on(incident: Incident, actor: Actor) -> QuerySet[Decision]:
    """The latest. Its timeline also has what was declined."""
    merged = Incident.objects.filter(merged_into=incident).values_list("id", flat=True)
    decisions = listed_decisions(actor).filter(incident__in=[incident.id, *merged])
    return decisions.exclude(outcome=Outcome.DECLINED)[:10]


class PolicyFilter(django_filters.FilterSet):  # type: ignore[misc]
    mode = django_filters.ChoiceFilter(choices=Mode.choices)
    trigger = django_filters.ChoiceFilter(choices=Trigger.choices)
    owner = django_filters.CharFilter("team__name", "iexact")


class DecisionFilter(django_filters.FilterSet):  # type: ignore[misc]
    policy = django_filters.NumberFilter("policy_id", **_ID)
    incident = django_filters.NumberFilter(method="of_incident", **_ID)
    dataset = django_filters.NumberFilter("dataset_id", **_ID)
    run = django_filters.UUIDFilter("run_id")
    outcome = django_filters.ChoiceFilter(choices=Outcome.choices)
    action = django_filters.ChoiceFilter("verb", choices=Verb.choices, method="with_action")
    state = django_filters.ChoiceFilter("state", choices=Progress.choices, method="with_action")

    def of_incident(self, found: QuerySet[Decision], _: str, value: int) -> QuerySet[Decision]:
        return found.filter(Q(incident=value) | Q(incident__merged_into=value))

    def with_action(self, found: QuerySet[Decision], name: str, value: str) -> QuerySet[Decision]:
        return found.filter(id__in=Action.objects.filter(**{name: value}).values("decision"))
