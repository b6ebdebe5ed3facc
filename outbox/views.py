"""Settings pages for channels and the mail server. Only admins set addresses."""

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.access import Request, allow
from accounts.audit import audit
from accounts.roles import ADMINS
from outbox.delivery import add_to_outbox, deliver_now, resolve_open_alerts, try_again
from outbox.forms import ChannelForm, SiteForm
from outbox.models import Channel, Medium, Site
from outbox.notices import Notice

MESSAGES_SHOWN = 30


@allow(GET=ADMINS, POST=ADMINS)
def edit_site(request: Request) -> HttpResponse:
    form = SiteForm(request.POST or None, instance=Site.load())
    if not form.is_valid():
        title = "Public URL, time zone and mail"
        return render(request, "form.html", {"title": title, "form": form, "back": "alerts"})
    form.save()
    audit(request.actor, "site.saved", "", changed=form.changed_data)
    return redirect("alerts")


@allow(GET=ADMINS, POST=ADMINS)
def edit_channel(request: Request, channel_id: int | None = None, medium: str = "") -> HttpResponse:
    channel = _channel(channel_id) if channel_id else Channel(medium=medium)
    if channel.medium not in Medium.values:
        raise Http404
    is_first = not Channel.objects.shared().exists()
    given = None if channel.is_set_by_yaml else request.POST or None
    form = ChannelForm(given, instance=channel, initial={"is_default": True} if is_first else {})
    if form.is_valid():
        form.save()
        audit(request.actor, "channel.defined", channel.name)
        return redirect("channel", channel.id)
    recent = channel.messages.order_by("-id")[:MESSAGES_SHOWN] if channel_id else []
    context = {"channel": channel, "form": form, "recent": recent}
    return render(request, "outbox/channel.html", context)


@allow(POST=ADMINS)
def send_test(request: Request, channel_id: int) -> HttpResponse:
    channel, now = _channel(channel_id), timezone.now()
    links = [("Open Headwater", Site.load().link("/"))]
    text = f"{request.actor.name} sent this to try the channel {channel.name}. Nothing is wrong."
    with transaction.atomic():  # So that no worker takes it meanwhile.
        notice = Notice("test", "A test from Headwater", text, links=links)
        message = add_to_outbox(channel, notice, now)
        deliver_now(message)
        if channel.medium == Medium.PAGERDUTY and not message.error:
            closing = Notice("test", "The test is over", step="resolve")
            add_to_outbox(channel, closing, now, message.thread)
    audit(request.actor, "channel.tested", channel.name)
    if message.error:
        messages.error(request, f"The test did not arrive. {message.error}")
    else:
        messages.success(request, f"The test was {channel.success_in_words}.")
    return redirect("channel", channel.id)


@allow(POST=ADMINS)
def retry_channel(request: Request, channel_id: int) -> HttpResponse:
    channel = _channel(channel_id)
    try_again(channel, timezone.now())
    audit(request.actor, "channel.retried", channel.name)
    messages.success(request, "What has not arrived will be tried again in a moment.")
    return redirect("channel", channel.id)


@allow(POST=ADMINS)
def release_channel(request: Request, channel_id: int) -> HttpResponse:
    channel = _channel(channel_id)
    channel.is_set_by_yaml = False
    channel.save(update_fields=["is_set_by_yaml"])
    audit(request.actor, "channel.released", channel.name)
    return redirect("channel", channel.id)


@allow(POST=ADMINS)
def delete_channel(request: Request, channel_id: int) -> HttpResponse:
    channel = _channel(channel_id)
    with transaction.atomic():
        if channel.medium == Medium.PAGERDUTY and not resolve_open_alerts(channel, timezone.now()):
            messages.error(request, "Some of its alerts are still open. Resolve them in PagerDuty.")
        channel.delete()
    audit(request.actor, "channel.deleted", channel.name)
    return redirect("alerts")


def _channel(channel_id: int) -> Channel:
    return get_object_or_404(Channel.objects.shared(), id=channel_id)
