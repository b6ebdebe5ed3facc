from django.http import HttpResponse, JsonResponse

from accounts.access import Request, allow
from accounts.roles import PUBLIC
from catalog.models import Pulse


@allow(GET=PUBLIC)
def healthz(request: Request) -> HttpResponse:
    """200 while events can be stored, even if the worker is down: they wait for it."""
    beat_at = Pulse.objects.values_list("beat_at", flat=True).first()
    return JsonResponse({"status": "ready", "worker_seen_at": beat_at})
