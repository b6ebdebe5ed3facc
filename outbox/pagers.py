"""A pager's alert stays open until it is resolved under the key that raised it."""

from copy import copy
from uuid import UUID

from outbox.models import Channel, FormerPager, Medium, Message


def open_threads(channel: Channel) -> list[UUID]:
    """A trigger that was tried may have arrived, whatever the answer."""
    tried = channel.messages.filter(payload__step="trigger", attempts__gt=0)
    ended = channel.messages.filter(payload__step="resolve").exclude(delivered_at=None)
    latest = (tried | ended).order_by("thread", "-id").distinct("thread")
    steps = latest.values_list("thread", "payload__step")
    return [thread for thread, step in steps if step == "trigger"]


def remember_key(pager: Channel) -> None:
    """Before it is replaced."""
    sealed = {"sealed_address": pager.sealed_address, "sealed_secret": pager.sealed_secret}
    FormerPager.objects.bulk_create(
        FormerPager(channel=pager, thread=thread, **sealed) for thread in open_threads(pager)
    )


def copies_for_former_keys(message: Message) -> list[Message]:
    """Not saved. Nobody is paged under a former key."""
    if message.notice.step not in ("acknowledge", "resolve"):
        return []
    copies = []
    for former in FormerPager.objects.filter(thread=message.thread):
        copies.append(each := copy(message))
        each.channel = Channel(
            id=message.channel_id,
            medium=Medium.PAGERDUTY,
            sealed_address=former.sealed_address,
            sealed_secret=former.sealed_secret,
        )
    return copies


def forget_former_keys(delivered: Message) -> None:
    if delivered.notice.step == "resolve":
        FormerPager.objects.filter(thread=delivered.thread).delete()
