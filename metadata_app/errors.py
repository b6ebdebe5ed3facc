from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse

from accounts.access import refuse


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return refuse(request, 400, "Add this host name to HEADWATER_ALLOWED_HOSTS on the server.")
    return refuse(request, 400, "This request is malformed or too large.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 403, str(exception) or "You may not do this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return refuse(request, 500, "Something went wrong in Headwater. The server's log says what.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refuse(request, 403, "This form has expired. Go back, reload it and try again.")
