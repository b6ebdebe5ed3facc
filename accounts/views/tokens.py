from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.access import Request, allow
from accounts.forms import TokenForm
from accounts.models import Token
from accounts.roles import ADMINS
from accounts.tokens import create_token, revoke_token


@allow(GET=ADMINS, POST=ADMINS)
def tokens(request: Request) -> HttpResponse:
    form = TokenForm(request.POST or None)
    if form.is_valid():
        context = {
            "title": f"Token for {form.cleaned_data['name']}",
            "note": "Copy it now. Headwater keeps only a hash, and cannot show it again.",
            "secret": create_token(actor=request.actor, **form.cleaned_data),
            "back": "tokens",
        }
        return render(request, "accounts/secret.html", context)
    active = Token.objects.filter(revoked_at=None).order_by("-id")
    return render(request, "accounts/tokens.html", {"form": form, "tokens": active})


@allow(POST=ADMINS)
def revoke(request: Request, token_id: int) -> HttpResponse:
    token = get_object_or_404(Token, id=token_id)
    revoke_token(token, request.actor)
    messages.success(request, f"The token {token.name} no longer works.")
    return redirect("tokens")
