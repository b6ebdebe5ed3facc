from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.views import APIView

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import EDITORS, READERS
from catalog.assets.restricting import may_see_datasets, may_see_run, require, restricted
from catalog.ingest.applying import PARSERS
from catalog.ingest.backlog import read_backlog, retry_set_aside
from catalog.models import Event, Producer, Pulse, QueuedEvent
from catalog.paging import paginate
from catalog.parsing.errors import BadEvent
from catalog.wording import counted

PRODUCERS_SHOWN = 200


@allow(GET=READERS)
def ingestion_page(request: Request) -> HttpResponse:
    now = timezone.now()
    producers = Producer.objects.select_related("last_event").defer("last_event__body")
    set_aside = QueuedEvent.objects.exclude(reason="").select_related("event").defer("event__body")
    context = {
        "backlog": read_backlog(now),
        "pulse": Pulse.objects.first(),
        "producers": producers.order_by("-last_received_at")[:PRODUCERS_SHOWN],
        "page": paginate(request, set_aside.order_by("-event_id")),
    }
    return render(request, "catalog/ingest/ingestion.html", context)


@allow(POST=EDITORS)
def retry(request: Request, event_id: int | None = None) -> HttpResponse:
    count = retry_set_aside(event_id, request.actor, timezone.now())
    messages.success(request, f"{counted(count, 'event')} queued again.")
    return redirect("ingestion")


@allow(GET=READERS)
def raw_event(request: Request, event_id: int) -> HttpResponse:
    event = get_object_or_404(Event.objects.visible_to(request.actor), id=event_id)
    require(_may_see(request.actor, event))
    return HttpResponse(event.body, content_type="application/json; charset=utf-8")


@allow(GET=READERS)
def connect_page(request: Request) -> HttpResponse:
    return render(request, "catalog/ingest/connect.html")


class RawEvent(APIView):
    @extend_schema(responses=dict)
    def get(self, request: Any, event_id: int) -> HttpResponse:
        """An event as it was received, without its secrets."""
        return raw_event(request, event_id)


def _may_see(actor: Actor, event: Event) -> bool:
    if not restricted().exists():
        return True
    try:
        facts = PARSERS[event.format](bytes(event.body), str(event.digest), event.received_at)
    except BadEvent:
        return may_see_datasets(actor, restricted())  # It could be about any.
    named = restricted().filter(names__key__in=facts.dataset_names)
    return may_see_datasets(actor, named) and (not event.run_id or may_see_run(actor, event.run_id))
