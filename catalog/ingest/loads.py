from django.http import HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt

from accounts.access import Request, allow
from accounts.roles import SENDERS
from catalog.ingest.api import receive_body
from catalog.ingest.cleaning import clean_event, split_batch
from catalog.ingest.receiving import accept_from, append
from catalog.parsing.errors import BadEvent
from catalog.parsing.loads import as_openlineage
from headwater.limits import MAX_EVENT_BYTES


@csrf_exempt
@allow(POST=SENDERS)
def receive_loads(request: Request) -> HttpResponse:
    """One load or a list of them: all are stored or, after any error, none."""

    def store(body: bytes) -> HttpResponse:
        is_list, now, accepted = body.lstrip().startswith(b"["), timezone.now(), []
        for index, load in enumerate(map(bytes, split_batch(body)) if is_list else [body]):
            try:
                event = as_openlineage(clean_event(load))
                accepted.append(accept_from(request.actor, event, now, is_load=True))
            except BadEvent as error:
                raise type(error)(f"[{index}] {error}") if is_list else error from None
        append(accepted, request.actor.name, now)
        return JsonResponse({"received": len(accepted)}, status=201)

    return receive_body(request, MAX_EVENT_BYTES, store)
