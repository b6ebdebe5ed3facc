"""One small sender a medium. Each raises `NotDelivered`, and none touches the database."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from accounts.encryption import WrongKey
from outbox.channels import mail, pagerduty, slack, teams, webhook
from outbox.channels.failures import NotDelivered
from outbox.models import Medium, Message, Site


class Sender(NamedTuple):
    send: Callable[[Message, Site], None]
    limit: tuple[int, timedelta] | None = None  # The service takes so many in so long.


SENDERS: dict[str, Sender] = {
    Medium.EMAIL: Sender(mail.send),
    Medium.SLACK: Sender(slack.send, (1, timedelta(seconds=1))),
    Medium.TEAMS: Sender(teams.send, (25, timedelta(seconds=300))),
    Medium.PAGERDUTY: Sender(pagerduty.send, (120, timedelta(minutes=1))),
    Medium.WEBHOOK: Sender(webhook.send),
}


def send(message: Message, site: Site) -> None:
    if message.channel.is_gone:
        raise NotDelivered("Its address is gone. Give it a new one.", is_permanent=True)
    try:
        SENDERS[message.channel.medium].send(message, site)
    except WrongKey as error:
        raise NotDelivered(str(error)) from None
