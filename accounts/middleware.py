import logging
from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from accounts.access import Request, check_access, is_api, refuse
from accounts.audit import audit

logger = logging.getLogger(__name__)

DATABASE_IS_DOWN = (OperationalError, InterfaceError)


def unavailable(request: HttpRequest, detail: str) -> HttpResponse:
    """503, which OpenLineage's clients retry; they drop an event on 429."""
    headers = {"Retry-After": "5"}
    if is_api(request):
        return JsonResponse({"detail": detail}, status=503, headers=headers)
    page = render_to_string("error.html", {"status": 503, "detail": detail})
    return HttpResponse(page, status=503, headers=headers)


def guarded(request: Request, view: Callable[..., Any]) -> HttpResponse | None:
    """The refusal, if the view's rule does not let this request in."""
    try:
        return check_access(request, view)
    except DATABASE_IS_DOWN as error:
        return database_is_down(request, error)


def database_is_down(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.warning("The database is unavailable: %s", str(error).partition("\n")[0])
    return unavailable(request, "Headwater cannot reach its database. Try again shortly.")


class AccessMiddleware:
    """Applies each view's rule, audits downloads, and answers 503 while the database is down."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponse:
        response = self.get_response(request)
        # A cached page could show an old green.
        response.headers.setdefault("Cache-Control", "no-store")
        if response.get("Content-Disposition", "").startswith("attachment"):
            audit(request.actor, "export", request.get_full_path()[:1_000])
        return response

    def process_view(
        self, request: Request, view: Callable[..., Any], *_: object
    ) -> HttpResponse | None:
        # No stored text holds a NUL, and PostgreSQL cannot even be asked for one.
        has_nul = "\0" in request.path or "%00" in request.META.get("QUERY_STRING", "")
        refusal = guarded(request, view)
        return refusal or (refuse(request, 400, "The address holds a NUL.") if has_nul else None)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return database_is_down(request, error) if isinstance(error, DATABASE_IS_DOWN) else None
