"""Who may call what. A view that declares no rule is closed to everyone."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from accounts.actors import NOBODY, Actor
from accounts.models import User
from accounts.roles import ANONYMOUS, Role, Roles
from accounts.tokens import actor_for_token

View = TypeVar("View", bound=Callable[..., Any])


class Request(HttpRequest):
    """A request as the middleware hands it to a view."""

    actor: Actor
    htmx: HtmxDetails


def allow(**roles_by_method: Roles) -> Callable[[View], View]:
    """Declare a view's rule: `@allow(GET=READERS, POST=EDITORS)`."""
    if "GET" in roles_by_method:
        roles_by_method["HEAD"] = roles_by_method["GET"]

    def declare(view: View) -> View:
        view.access_rule = roles_by_method  # type: ignore[attr-defined]
        return view

    return declare


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith(("/api/", "/metrics"))


def refuse(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if is_api(request):
        return JsonResponse({"detail": detail}, status=status)
    return render(request, "error.html", {"status": status, "detail": detail}, status=status)


def check_access(request: Request, view: Callable[..., Any]) -> HttpResponse | None:
    """Set `request.actor`, and return the refusal if the view's rule does not let them in."""
    rule: dict[str, Roles] = getattr(view, "access_rule", {})
    request.actor = NOBODY
    if request.method not in rule:
        response = refuse(request, 405, f"{request.method} is not allowed here.")
        response["Allow"] = ", ".join(rule)
        return response
    request.actor = _identify(request)
    if request.actor.role in rule[request.method]:
        return None
    if request.actor.role == Role.STAKEHOLDER and request.path_info == "/":
        return redirect("/status/")
    if request.actor.role != ANONYMOUS:
        return refuse(request, 403, f"The {request.actor.role} role may not do this.")
    if is_api(request):
        response = refuse(request, 401, "Send a valid token, as `Authorization: Bearer TOKEN`.")
        response["WWW-Authenticate"] = "Bearer"
        return response
    if request.htmx:
        page = request.htmx.current_url_abs_path or request.get_full_path()
        return HttpResponseClientRedirect(redirect_to_login(page).url)
    return redirect_to_login(request.get_full_path())


def _identify(request: HttpRequest) -> Actor:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() == "bearer":
        return actor_for_token(secret.strip()) or NOBODY
    # The API has no CSRF check, so a browser's cookie may only read it.
    may_use_cookie = request.method in ("GET", "HEAD") or not is_api(request)
    if may_use_cookie and isinstance(user := request.user, User):
        return Actor(user.username, user.role, user.id)
    return NOBODY
