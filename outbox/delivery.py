"""Sends what is due: each channel's messages one at a time, and the channels side by side."""

import logging
import time
import uuid
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from outbox import channels, pagers
from outbox.channels.failures import NotDelivered
from outbox.channels.webhook import GONE
from outbox.models import Channel, Medium, Message, Site
from outbox.notices import Notice

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=10)  # Renewed while the send goes on.
PAUSES = [timedelta(seconds=seconds) for seconds in (5, 30, 120, 300, *[600] * 143)]
STALE_AFTER = timedelta(minutes=10)
SENT_AT_ONCE = 8
LOOK_AGAIN_SECONDS = 0.25
WORTH_WAITING = timedelta(seconds=1.5)  # Slack's pace, which beat would slow fivefold.


def add_to_outbox(
    channel: Channel, notice: Notice, now: datetime, thread: uuid.UUID | None = None
) -> Message:
    """Messages of one thread go in order. With none, the message begins a thread."""
    public_id = uuid.uuid4()
    return Message.objects.create(
        public_id=public_id,
        channel=channel,
        thread=thread or public_id,
        payload=msgspec.to_builtins(notice),
        is_page=notice.is_page,
        created_at=now,
        due_at=now,
    )


def deliver_due() -> None:
    sending: dict[Future[NotDelivered | None], Message] = {}
    idle_until = time.monotonic()
    _drop_overtaken(timezone.now())
    with ThreadPoolExecutor(SENT_AT_ONCE) as pool:
        while True:
            while len(sending) < SENT_AT_ONCE and (message := _claim(timezone.now())):
                copies = pagers.copies_for_former_keys(message)
                sending[pool.submit(_try_all, message, copies, Site.load())] = message
            if not sending:
                if time.monotonic() >= idle_until or not _is_paced(timezone.now()):
                    return
                time.sleep(LOOK_AGAIN_SECONDS)
                continue
            for done in wait(sending, LOOK_AGAIN_SECONDS, FIRST_COMPLETED).done:
                _record(sending.pop(done), done.result(), timezone.now())
                idle_until = time.monotonic() + WORTH_WAITING.total_seconds()
            _lease(list(sending.values()), timezone.now())


def deliver_now(message: Message) -> None:
    """One try, for a person who waits for the answer."""
    failure = _try_all(message, pagers.copies_for_former_keys(message), Site.load())
    message.attempts = len(PAUSES) + 1
    _record(message, failure, timezone.now())


def resolve_open_alerts(channel: Channel, now: datetime) -> bool:
    """Before a pager is deleted, since nothing could resolve them later. False if one stays."""
    notice = Notice("channel.deleted", "The channel was deleted", step="resolve")
    for thread in pagers.open_threads(channel):
        deliver_now(message := add_to_outbox(channel, notice, now, thread))
        if message.error:
            return False
    return True


def failing_channels() -> QuerySet[Channel]:
    """Those whose latest try failed, or that lost a message in the last day."""
    lost = Message.objects.filter(
        channel=OuterRef("id"),
        due_at=None,
        delivered_at=None,
        tried_at__gte=timezone.now() - timedelta(days=1),
    ).exclude(payload__type="test")
    return Channel.objects.shared().filter(~Q(failure="") | Exists(lost))


def try_again(channel: Channel, now: datetime) -> None:
    """Send what is waiting, and what was given up unless its thread has moved on."""
    newer = Message.objects.filter(thread=OuterRef("thread"), id__gt=OuterRef("id"))
    undelivered = channel.messages.filter(delivered_at=None).exclude(payload__type="test")
    overtaken = undelivered.filter(Exists(newer.exclude(delivered_at=None)))
    overtaken.delete()
    undelivered.update(due_at=now, attempts=0)
    Channel.objects.filter(id=channel.id).update(paused_until=None)


def resend_standing(channel: Channel, now: datetime) -> None:
    """To a corrected address: the alerts that failed, and that nobody has taken or ended since."""
    newer = Message.objects.filter(thread=OuterRef("thread"), id__gt=OuterRef("id"))
    failed = channel.messages.filter(delivered_at=None, payload__step="trigger").exclude(error="")
    failed.filter(~Exists(newer)).update(due_at=now, attempts=0)


@transaction.atomic
def _drop_overtaken(now: datetime) -> None:
    """A channel that comes back is not paged for what has ended since. It hears of the end."""
    waiting = Message.objects.exclude(due_at=None)
    ends = waiting.filter(thread=OuterRef("thread"), id__gt=OuterRef("id"), payload__step="resolve")
    is_held_up = ~Q(error="") | ~Q(channel__failure="") | Q(created_at__lt=now - STALE_AFTER)
    stale = waiting.filter(is_held_up, Exists(ends), payload__step__in=("trigger", "acknowledge"))
    ids = stale.select_for_update(skip_locked=True, of=("self",)).values_list("id", flat=True)
    Message.objects.filter(id__in=list(ids)).delete()


@transaction.atomic
def _claim(now: datetime) -> Message | None:
    """Pages go first, and a recovery never overtakes its alert.

    The claim is a lease: if this worker dies, the message and its channel fall due again.
    """
    waiting = Message.objects.exclude(due_at=None)
    earlier = waiting.filter(thread=OuterRef("thread"), id__lt=OuterRef("id"))
    due = waiting.filter(~Exists(earlier), due_at__lte=now).exclude(channel__paused_until__gt=now)
    locked = due.select_for_update(skip_locked=True, of=("self", "channel"), no_key=True)
    message = locked.select_related("channel__person").order_by("-is_page", "due_at", "id").first()
    if message:
        message.attempts += 1
        message.save(update_fields=["attempts"])
        _lease([message], now)
    return message


def _lease(messages: list[Message], now: datetime) -> None:
    Message.objects.filter(id__in=[m.id for m in messages]).update(due_at=now + LEASE)
    Channel.objects.filter(id__in=[m.channel_id for m in messages]).update(paused_until=now + LEASE)


def _is_paced(now: datetime) -> bool:
    soon = now + WORTH_WAITING
    return Message.objects.filter(due_at__lte=now, channel__paused_until__lte=soon).exists()


def _try_all(message: Message, copies: list[Message], site: Site) -> NotDelivered | None:
    """A former key that is refused for good has been revoked, and holds nothing up."""
    failure, *others = [_try(each, site) for each in (message, *copies)]
    return failure or next((each for each in others if each and not each.is_permanent), None)


def _try(message: Message, site: Site) -> NotDelivered | None:
    try:
        channels.send(message, site)
    except NotDelivered as failure:
        return failure
    except Exception as error:  # One message that cannot be sent must not hold up the others.
        logger.exception("Could not send message %s", message.public_id)
        return NotDelivered(f"Headwater could not send it ({type(error).__name__}).")
    return None


@transaction.atomic
def _record(message: Message, failure: NotDelivered | None, now: datetime) -> None:
    due_at = None
    if failure and not failure.is_permanent and message.attempts <= len(PAUSES):
        due_at = now + max(PAUSES[message.attempts - 1], failure.retry_after)
    error = failure.reason if failure else ""
    Message.objects.filter(id=message.id).update(
        due_at=due_at, tried_at=now, delivered_at=None if failure else now, error=error
    )
    if not failure:
        pagers.forget_former_keys(message)
    message.error, channel = error, message.channel
    is_gone = failure and failure.status == GONE and channel.medium == Medium.WEBHOOK
    Channel.objects.filter(id=channel.id).update(
        failure=error,
        paused_until=max(_free_at(channel, now), now + failure.retry_after if failure else now),
        **({"is_gone": True} if is_gone else {}),
    )


def _free_at(channel: Channel, now: datetime) -> datetime:
    """When the service's rate limit allows the next message."""
    if limit := channels.SENDERS[channel.medium].limit:
        count, span = limit
        recent = channel.messages.filter(tried_at__gt=now - span).order_by("-tried_at")
        for tried_at in recent.values_list("tried_at", flat=True)[count - 1 : count]:
            return (tried_at or now) + span
    return now
