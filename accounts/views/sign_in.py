from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.access import Request, allow, refuse
from accounts.audit import audit
from accounts.links import find_link, use_link
from accounts.models import User
from accounts.roles import PUBLIC, READERS

CAME_BY_LINK = "came_by_link"

sign_in = allow(GET=PUBLIC, POST=PUBLIC)(LoginView.as_view(template_name="accounts/sign_in.html"))
sign_out = allow(POST=PUBLIC)(LogoutView.as_view())


@allow(GET=PUBLIC, POST=PUBLIC)
def sign_in_by_link(request: Request, secret: str) -> HttpResponse:
    """GET only asks, since chat apps and mail scanners fetch links."""
    link = find_link(secret)
    if link and request.method == "POST" and use_link(link):
        login(request, link.user)
        request.session[CAME_BY_LINK] = True
        return redirect("/")
    return render(request, "accounts/link.html", {"link": link}, status=200 if link else 410)


@allow(GET=READERS, POST=READERS)
def set_password(request: Request) -> HttpResponse:
    user = request.user
    if not isinstance(user, User):
        return refuse(request, 400, "A token has no password.")
    # A link is also how someone who has forgotten their password gets back in.
    knows_password = user.has_usable_password() and not request.session.get(CAME_BY_LINK)
    form_class = PasswordChangeForm if knows_password else SetPasswordForm
    form = form_class(user, request.POST or None)
    form.fields["new_password1"].help_text = "At least 10 characters, and not a common password."
    form.fields["new_password2"].help_text = ""
    if form.is_valid():
        form.save()
        update_session_auth_hash(request, user)
        request.session.pop(CAME_BY_LINK, None)
        audit(request.actor, "password.set", user.username)
        messages.success(request, f"Password saved. From now on, sign in as {user.username}.")
        return redirect("/")
    context = {"title": "Set your password", "form": form, "submit": "Save password"}
    return render(request, "form.html", context)
