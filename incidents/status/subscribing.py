"""Email about a status page: asking for it, confirming, and what is then sent."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.core import signing
from django.db import transaction
from django.db.models import Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils import timezone

from accounts.access import Request, allow
from accounts.encryption import seal, unseal
from accounts.roles import PUBLIC
from catalog.models import Health
from incidents.alerts.wording import local_time
from incidents.models import Report, Subscriber
from incidents.status.audiences import Audience, audience_of
from incidents.status.page import word_of
from incidents.status.reports import ReportStatus, report_statuses
from outbox.delivery import add_to_outbox
from outbox.models import Channel, Medium, Site
from outbox.notices import Notice

CONFIRMING = signing.TimestampSigner(salt="confirm a subscription")
CONFIRM_WITHIN = timedelta(days=3)
# Anyone with a share link can ask, for any address. These keep that from becoming a flood.
ASKED_AN_HOUR, MOST_SUBSCRIBERS = 30, 2_000
# A change must last this long before it is mailed.
STEADY_FOR = timedelta(minutes=5)


class SubscribeForm(forms.Form):
    email = forms.EmailField(max_length=254)


def subscribe(request: Request, **where: Any) -> HttpResponse:
    """The answer is the same whether or not the address was known."""
    audience, form = audience_of(request, **where), SubscribeForm(request.POST)
    if not Site.load().mail_host:
        text = "Mail is not set up here, so nothing can be sent."
    elif not form.is_valid():
        text = "That is not an email address. Go back and try again."
    elif not _ask(audience, form.cleaned_data["email"].lower(), request, timezone.now()):
        text = "Too many people have asked just now. Try again in an hour."
    else:
        text = "Check your inbox, and follow the link in our mail to confirm."
    return render(request, "incidents/status/notice.html", {"text": text, "back": audience.path})


@transaction.atomic
def _ask(audience: Audience, address: str, request: Request, now: datetime) -> bool:
    Channel.objects.filter(
        subscriber__confirmed_at=None, subscriber__asked_at__lt=now - CONFIRM_WITHIN
    ).delete()
    subscribers = Subscriber.objects.filter(page=audience.page)
    if subscribers.filter(channel__shown_address=address).exists():
        return True
    recent = subscribers.filter(asked_at__gt=now - timedelta(hours=1))
    if recent.count() >= ASKED_AN_HOUR or subscribers.count() >= MOST_SUBSCRIBERS:
        return False
    channel = Channel.objects.create(
        name="a subscriber",
        medium=Medium.EMAIL,
        is_personal=True,
        sealed_address=seal(address),
        shown_address=address,
    )
    person = None if audience.share else request.actor.person()
    subscriber = Subscriber.objects.create(
        page=audience.page, share=audience.share, person=person, channel=channel, asked_at=now
    )
    link = Site.load().link(
        reverse("subscription-confirm", args=[CONFIRMING.sign(str(subscriber.id))])
    )
    text = "Someone asked for mail about this status page. If that was not you, do nothing."
    title = f"Confirm your subscription to {audience.title}"
    add_to_outbox(
        channel, Notice("subscription.confirm", title, text, links=[("Confirm", link)]), now
    )
    return True


@allow(GET=PUBLIC, POST=PUBLIC)
def confirm(request: Request, token: str) -> HttpResponse:
    """Scanners fetch links, so a GET only asks."""
    try:
        subscriber = get_object_or_404(Subscriber, id=CONFIRMING.unsign(token, CONFIRM_WITHIN))
    except signing.BadSignature:
        raise Http404 from None
    if request.method != "POST":
        context = {
            "text": "Get mail when a report has a problem, and when it is over?",
            "button": "Confirm",
        }
    else:
        Subscriber.objects.filter(id=subscriber.id).update(confirmed_at=timezone.now())
        context = {
            "text": "You are subscribed. Each mail has a link to stop.",
            "back": _path_of(subscriber),
        }
    return render(request, "incidents/status/notice.html", context)


def mail_subscribers(now: datetime) -> int:
    """One mail a subscriber, for all that has changed. Returns how many were added."""
    active = Subscriber.objects.exclude(confirmed_at=None).filter(
        Q(person=None) | Q(person__is_active=True)
    )
    if not active.exists():
        return 0
    turned = [
        status for status in report_statuses(Report.objects.all(), now) if _has_turned(status, now)
    ]
    on_page: dict[int | None, list[ReportStatus]] = defaultdict(list, {None: turned})
    for status in turned:
        for page in status.report.pages.all():
            on_page[page.id].append(status)
    site, sent = Site.load(), 0
    for subscriber in active.select_related("channel", "page", "share") if turned else ():
        if statuses := on_page[subscriber.page_id]:
            add_to_outbox(subscriber.channel, _notice(statuses, site, _path_of(subscriber)), now)
            sent += 1
    return sent


def _has_turned(status: ReportStatus, now: datetime) -> bool:
    """Whether there is news that has lasted. Not knowing is no news, and no recovery."""
    report = status.report
    notes = sorted(incident.public_note for incident in status.incidents if incident.public_note)
    state = f"{status.status} {notes} {status.expected_at}" if status.is_in_trouble else ""
    is_news = (
        state != report.told and status.status != Health.UNKNOWN and not status.is_in_maintenance
    )
    since = (report.untold_since or now) if is_news else None
    has_lasted = since is not None and now - since >= STEADY_FOR
    if has_lasted:
        Report.objects.filter(asset=report.asset_id).update(told=state, untold_since=None)
    elif since != report.untold_since:
        Report.objects.filter(asset=report.asset_id).update(untold_since=since)
    return has_lasted


def _notice(statuses: list[ReportStatus], site: Site, path: str) -> Notice:
    facts = []
    for status in statuses:
        eta = (
            f" We expect it by {local_time(status.expected_at, site)}."
            if status.expected_at
            else ""
        )
        facts.append((status.asset.name, f"{word_of(status)}. {status.message}{eta}"))
    first, more = statuses[0], f", and {len(statuses) - 1} more" if len(statuses) > 1 else ""
    title = f"{first.asset.name}: {word_of(first)}{more}"
    return Notice("report.changed", title, facts=facts, links=[("Status page", site.link(path))])


def _path_of(subscriber: Subscriber) -> str:
    if subscriber.share:
        return reverse("shared", args=[unseal(subscriber.share.sealed_secret)])
    return subscriber.page.get_absolute_url() if subscriber.page else reverse("status")
