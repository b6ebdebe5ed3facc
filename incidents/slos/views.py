from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from rest_framework import generics, serializers

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import EDITORS, READERS
from catalog.api import actor_of
from catalog.defining import edit_definition
from catalog.paging import paginate
from incidents.models import Objective
from incidents.slos.burning import burn_of
from incidents.slos.forms import BrowserObjectiveForm
from incidents.slos.measuring import Standing, standings_of

FAULTS_SHOWN = 50


def listed_objectives(actor: Actor) -> QuerySet[Objective]:
    """Those that were missed when last reviewed come first."""
    objectives = (
        Objective.objects.visible_to(actor).select_related("asset").defer("asset__description")
    )
    return objectives.order_by("is_met", "asset__leaf", "id")


@allow(GET=READERS)
def objective_list(request: Request) -> HttpResponse:
    now, page = timezone.now(), paginate(request, listed_objectives(request.actor))
    rows = [(standing, burn_of(standing, now)) for standing in standings_of(page.rows, now)]
    return render(request, "incidents/slos/list.html", {"page": page, "rows": rows})


@allow(GET=READERS)
def objective_page(request: Request, objective_id: int) -> HttpResponse:
    objective, now = (
        get_object_or_404(listed_objectives(request.actor), id=objective_id),
        timezone.now(),
    )
    [standing] = standings_of([objective], now)
    [before] = standings_of([objective], now, at=standing.window[0] - timedelta.resolution)
    is_earlier = "earlier" in request.GET
    shown = before if is_earlier else standing
    context = {
        "objective": objective,
        "standing": shown,
        "other": standing if is_earlier else before,
        "is_earlier": is_earlier,
        "burn": "" if is_earlier else burn_of(standing, now),
        "faults": shown.faults[::-1][:FAULTS_SHOWN],
        "failures": shown.failures[::-1][:FAULTS_SHOWN],
    }
    return render(request, "incidents/slos/objective.html", context)


@allow(GET=EDITORS, POST=EDITORS)
def edit_objective(request: Request, objective_id: int | None = None) -> HttpResponse:
    objective = get_object_or_404(Objective, id=objective_id) if objective_id else Objective()
    if objective_id and not objective.name:
        return redirect("report-edit", objective.asset_id)
    return edit_definition(request, BrowserObjectiveForm, objective, "slos")


class SloSerializer(serializers.Serializer[Standing]):
    id = serializers.IntegerField(source="objective.id")
    name = serializers.CharField(source="objective.title")
    subject = serializers.IntegerField(source="objective.asset_id")
    signal = serializers.CharField(source="objective.signal")
    target_percent = serializers.FloatField(source="objective.target_percent")
    window = serializers.ListField(child=serializers.DateTimeField())
    attained = serializers.CharField(source="budget.attained_percent", help_text="Rounded down.")
    is_met = serializers.BooleanField(source="budget.is_met", allow_null=True)
    budget_left = serializers.FloatField(source="budget.left")
    good = serializers.IntegerField(source="budget.good", help_text="Seconds, or runs.")
    bad = serializers.IntegerField(source="budget.bad")
    unknown = serializers.IntegerField(source="budget.unknown")
    planned = serializers.IntegerField(source="budget.planned")


class ObjectiveList(generics.ListAPIView[Any]):
    """Each SLO, as it stands in its current window."""

    serializer_class = SloSerializer

    def get_queryset(self) -> Any:
        return listed_objectives(actor_of(self.request))

    def paginate_queryset(self, queryset: Any) -> Any:
        return standings_of(super().paginate_queryset(queryset) or [], timezone.now())
