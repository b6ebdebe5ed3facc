"""OpenID Connect's code flow, with PKCE. Authlib checks the state, the nonce and the signature."""

import logging
from datetime import timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from accounts.access import Request, allow, refuse
from accounts.actors import NOBODY
from accounts.audit import audit
from accounts.limiting import address_of
from accounts.oidc import Oidc
from accounts.roles import PUBLIC
from accounts.signing_in import start_session
from accounts.sso import NotAdmitted, admit

logger = logging.getLogger(__name__)

# Groups are read at sign-in, so this is how long a role can outlast its group.
SESSION_LASTS = timedelta(hours=12)
GOING_TO = "going_to"


@allow(GET=PUBLIC)
def begin(request: Request) -> HttpResponse:
    provider, path = _client(_configured()), reverse("sso-return")
    going_to = request.GET.get("next", "")
    request.session[GOING_TO] = going_to if url_has_allowed_host_and_scheme(going_to, None) else "/"
    back = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
    try:
        response: HttpResponse = provider.authorize_redirect(request, back)
    except (OSError, ValueError) as error:
        logger.warning("The sign-on provider did not answer: %s", error)
        return refuse(request, 503, "The sign-on provider did not answer. Try again shortly.")
    return response


@allow(GET=PUBLIC)
def finish(request: Request) -> HttpResponse:
    provider = _client(oidc := _configured())
    try:
        token = provider.authorize_access_token(request)
        claims = dict(token["userinfo"])
        # Some providers keep groups and addresses out of the ID token.
        is_whole = {oidc.groups_claim, "email"} <= claims.keys()
        if not is_whole and provider.server_metadata.get("userinfo_endpoint"):
            more = provider.userinfo(token=token)
            claims = {**more, **claims} if more["sub"] == claims["sub"] else claims
    except Exception as error:  # Those of Authlib, its JOSE library and requests share no base.
        logger.warning("Single sign-on failed: %s", error)
        return refuse(request, 400, "Single sign-on did not finish. Start again from Sign in.")
    try:
        person = admit(claims, oidc)
    except NotAdmitted as error:
        name = str(claims.get("email") or claims["sub"])
        audit(NOBODY, "sign-in.failed", name, method="sso", address=address_of(request))
        return refuse(request, 403, str(error))
    going_to = request.session.pop(GOING_TO, "/")
    start_session(request, person, "sso")
    request.session.set_expiry(SESSION_LASTS)
    return redirect(going_to)


def _configured() -> Oidc:
    if not settings.OIDC:
        raise Http404
    return settings.OIDC


@cache
def _client(oidc: Oidc) -> Any:
    from authlib.integrations.django_client import OAuth  # Large, and most installs have no use.

    return OAuth().register(
        "provider",
        client_id=oidc.client_id,
        client_secret=oidc.client_secret,
        server_metadata_url=f"{oidc.issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": oidc.scopes,
            "code_challenge_method": "S256",
            "default_timeout": 10,
        },
    )
