from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Min, QuerySet
from django.utils import timezone

from outbox import webhooks
from outbox.models import Channel, Message

LEASE = timedelta(seconds=60)
PAUSES = [timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 1800, *[3600] * 23)]


def add_to_outbox(payload: dict[str, object], now: datetime) -> int:
    """Queue a message for each default channel, and return how many."""
    channels = Channel.objects.filter(is_default=True)
    messages = [Message(channel=channel, payload=payload, due_at=now) for channel in channels]
    return len(Message.objects.bulk_create(messages))


def deliver_due() -> None:
    while message := _claim(timezone.now()):
        now = timezone.now()
        try:
            webhooks.send(message, now)
        except webhooks.NotDelivered as failure:
            message.error, message.due_at = failure.reason, None
            if not failure.is_permanent and message.attempts <= len(PAUSES):
                message.due_at = now + max(PAUSES[message.attempts - 1], failure.retry_after)
        else:
            message.error, message.due_at, message.delivered_at = "", None, now
        message.save()


def failing_channels() -> QuerySet[Message]:
    """The message last tried on each channel, where it did not arrive."""
    tried = Message.objects.filter(attempts__gt=0).order_by("channel", "-id").distinct("channel")
    return (
        Message.objects.filter(id__in=tried.values("id"))
        .exclude(error="")
        .select_related("channel")
    )


@transaction.atomic
def _claim(now: datetime) -> Message | None:
    """Take a channel's oldest message, so that a recovery never overtakes its alert.

    The claim is a lease: if this worker dies, the message falls due again.
    """
    oldest = Message.objects.exclude(due_at=None).values("channel").annotate(first=Min("id"))
    due = Message.objects.filter(id__in=oldest.values("first"), due_at__lte=now)
    if message := due.select_for_update(skip_locked=True).order_by("due_at").first():
        message.due_at, message.attempts = now + LEASE, message.attempts + 1
        message.save()
    return message
