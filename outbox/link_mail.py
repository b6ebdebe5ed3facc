"""Sign-in links by mail. They bypass the outbox, since a link may be stored only as a hash."""

import logging
from datetime import timedelta

from celery import current_app
from django import forms
from django.contrib import messages
from django.core.mail import EmailMessage
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.access import Request, allow
from accounts.actors import NOBODY, Actor
from accounts.encryption import WrongKey
from accounts.limiting import (
    RESETS_FROM_ONE_PLACE,
    RESETS_OF_A_PERSON,
    TooManyAttempts,
    address_of,
    count_attempt,
)
from accounts.links import INVITATION_LIFETIME, RESET_LIFETIME, create_link
from accounts.models import User
from accounts.roles import ADMINS, PUBLIC
from outbox.channels.failures import NotDelivered
from outbox.channels.mail import hand_over
from outbox.models import Site

logger = logging.getLogger(__name__)

MAIL_RESET_LINKS = "headwater.mail_reset_links"


class ResetForm(forms.Form):
    email = forms.EmailField(max_length=254)


@allow(GET=PUBLIC, POST=PUBLIC)
def ask_for_reset(request: Request) -> HttpResponse:
    """The worker looks the address up, so neither the answer nor its speed tells who is known."""
    form, status = ResetForm(request.POST or None), 200
    context: dict[str, object] = {"title": "Get a sign-in link", "submit": "Send the link"}
    if not Site.load().mail_host:
        context["note"] = "Mail is not set up here. Ask an admin for a sign-in link."
    elif not form.is_valid():
        context["form"] = form
    else:
        email = form.cleaned_data["email"].lower()
        try:
            count_attempt((RESETS_OF_A_PERSON, email), (RESETS_FROM_ONE_PLACE, address_of(request)))
            current_app.send_task(MAIL_RESET_LINKS, [email], expires=RESET_LIFETIME.seconds)
            context["note"] = "If someone here has that address, a link is on its way."
        except TooManyAttempts as error:
            context["note"], status = str(error), 429
    return render(request, "accounts/lone_form.html", context, status=status)


def mail_reset_links(email: str) -> None:
    for person in User.objects.filter(email__iexact=email, is_active=True, sso_subject=""):
        words = "Someone asked to reset your password. If it was not you, ignore this mail."
        if failure := _mail_link(person, words, RESET_LIFETIME, "an hour", NOBODY):
            logger.warning("A sign-in link for %s was not sent. %s", person.username, failure)


@allow(POST=ADMINS)
def invite_by_mail(request: Request, user_id: int) -> HttpResponse:
    person = get_object_or_404(User.objects.exclude(email=""), id=user_id, is_active=True)
    words = f"{request.actor.name} has invited you to Headwater."
    within = f"{INVITATION_LIFETIME.days} days"
    if failure := _mail_link(person, words, INVITATION_LIFETIME, within, request.actor):
        messages.error(request, f"The link was not sent. {failure}")
    else:
        messages.success(request, f"A sign-in link is on its way to {person.email}.")
    return redirect("people")


def _mail_link(person: User, words: str, lifetime: timedelta, within: str, actor: Actor) -> str:
    """Returns why it failed, if it did."""
    site = Site.load()
    link = site.link(create_link(person, lifetime, actor))
    body = (
        f"{words}\n\nThis link signs you in as {person.username}, once and within {within}:\n{link}"
    )
    try:
        hand_over(
            EmailMessage("Sign in to Headwater", body, site.mail_sender, [person.email]), site
        )
    except (NotDelivered, WrongKey) as error:
        return str(error)
    return ""
