from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView, LogoutView
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.access import Request, allow, refuse
from accounts.audit import audit
from accounts.forms import SignInForm
from accounts.links import find_link, use_link
from accounts.models import User
from accounts.roles import PUBLIC, READERS, STATUS_READERS
from accounts.signing_in import start_session
from accounts.views.sso import SESSION_LASTS

CAME_BY_LINK = "came_by_link"


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(has_sso=bool(settings.OIDC), **context)

    def form_valid(self, form: Any) -> HttpResponse:
        start_session(self.request, form.get_user(), "password")
        return redirect(self.get_success_url())

    def form_invalid(self, form: Any) -> HttpResponse:
        status = 429 if form.has_error(NON_FIELD_ERRORS, "too_many") else 200
        return self.render_to_response(self.get_context_data(form=form), status=status)


sign_in = allow(GET=PUBLIC, POST=PUBLIC)(SignIn.as_view())
sign_out = allow(POST=PUBLIC)(LogoutView.as_view())


@allow(GET=PUBLIC, POST=PUBLIC)
def sign_in_by_link(request: Request, secret: str) -> HttpResponse:
    """GET only asks, since chat apps and mail scanners fetch links."""
    link = find_link(secret)
    if link and request.method == "POST" and use_link(link):
        start_session(request, link.user, "link")
        request.session[CAME_BY_LINK] = True
        if link.user.sso_subject:
            request.session.set_expiry(SESSION_LASTS)
            return redirect("/")
        # Only the console asks for a password, and only of someone who has none.
        is_asked_later = link.user.role in READERS and not link.user.has_usable_password()
        return redirect("/" if is_asked_later else "password")
    return render(request, "accounts/link.html", {"link": link}, status=200 if link else 410)


@allow(GET=STATUS_READERS, POST=STATUS_READERS)
def set_password(request: Request) -> HttpResponse:
    user = request.user
    if not isinstance(user, User):
        return refuse(request, 400, "A token has no password.")
    if user.sso_subject:
        return refuse(request, 400, "You sign in by single sign-on, and have no password here.")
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
    page = "form.html" if request.actor.can_read else "accounts/lone_form.html"
    return render(request, page, context)
