"""Tells owners of new consumers, and consumers of changes to what they read."""

from collections import defaultdict
from datetime import datetime

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import QuerySet

from accounts.encryption import seal
from accounts.models import Team
from catalog.consumers.registering import shortfalls
from catalog.models import Advisory, Registration
from incidents.alerts.audience import responders, route_of
from incidents.alerts.wording import listed
from outbox.delivery import add_to_outbox
from outbox.models import Channel, Medium, Site
from outbox.notices import Notice

CHANGES_LISTED = 6


@transaction.atomic
def tell_owners_and_consumers(now: datetime) -> int:
    """Returns the number of messages added to the outbox."""
    untold = Registration.objects.filter(is_owner_told=False).select_for_update(
        skip_locked=True, of=["self"]
    )
    sent = sum(_tell_owner(each, now) for each in untold.select_related("consumer", "dataset"))
    waiting = defaultdict(list)
    advisories = Advisory.objects.filter(outcome="").select_for_update(
        skip_locked=True, of=["self"]
    )
    for advisory in advisories.select_related("registration__dataset").order_by("id"):
        waiting[advisory.registration, advisory.is_proposed].append(advisory)
    return sent + sum(_tell_consumer(*key, each, now) for key, each in waiting.items())


def _tell_owner(registration: Registration, now: datetime) -> int:
    dataset, name = registration.dataset, registration.consumer.name
    is_request = registration.approved_at is None
    url = Site.load().link(f"{dataset.get_absolute_url()}?tab=consumers")
    facts = {
        "Fields": listed(registration.fields) or "All",
        "For": registration.use_case,
        "Contact": registration.contact,
        "Registered by": registration.registered_by,
    }
    notice = Notice(
        "consumer.requested" if is_request else "consumer.registered",
        f"{name} {'asks to read' if is_request else 'now reads'} {dataset.name}",
        " ".join(shortfalls(dataset, registration.max_age, registration.min_rows)),
        facts=[fact for fact in facts.items() if fact[1]],
        links=[("Approve or decline" if is_request else "Its consumers", url)],
        data={"consumer": name, "dataset": dataset.name, "url": url},
    )
    channels = channels_of_owner(dataset.owner)
    # A request must reach someone. Mere news is for the owner alone.
    channels = channels or (responders(None, is_page=False) if is_request else [])
    Registration.objects.filter(id=registration.id).update(is_owner_told=True)
    _contacts(registration.contact).update(is_gone=False)  # To register is to ask for mail again.
    return len([add_to_outbox(channel, notice, now) for channel in channels])


def _tell_consumer(
    registration: Registration, is_proposed: bool, advisories: list[Advisory], now: datetime
) -> int:
    dataset, texts = registration.dataset, [each.text for each in advisories]
    url = Site.load().link(f"{dataset.get_absolute_url()}?tab=consumers")
    more = f", and {len(texts) - 1} more" if len(texts) > 1 else ""
    notice = Notice(
        "consumer.advisory",
        f"{'Proposed for' if is_proposed else 'Changed in'} {dataset.name}: {texts[0]}{more}",
        f"You get this because {registration.consumer.name} is registered as needing these fields.",
        facts=[
            *(("Change", text) for text in texts[:CHANGES_LISTED]),
            ("Owner", dataset.owner or "None"),
        ],
        links=[("See the changes", url)],
        data={
            "consumer": registration.consumer.name,
            "dataset": dataset.name,
            "changes": texts[:100],
            "is_proposed": is_proposed,
            "url": url,
        },
    )
    channels = _channels_of(registration.consumer.name, registration.contact, prefers_contact=True)
    outcome = f"Sent to {listed([each.name for each in channels])}."
    if not channels and _contacts(registration.contact).filter(is_gone=True).exists():
        outcome = "Not sent: its contact has unsubscribed."
    elif not channels:
        outcome = (
            "Not sent: its contact is no channel's name, nor an address that a mail server reaches."
        )
    Advisory.objects.filter(id__any=[each.id for each in advisories]).update(outcome=outcome)
    return len([add_to_outbox(channel, notice, now) for channel in channels])


def channels_of_owner(owner: str) -> list[Channel]:
    team = Team.objects.filter(name__iexact=owner).first()
    return _channels_of(owner, team.contact if team else "")


def _channels_of(team: str, contact: str, prefers_contact: bool = False) -> list[Channel]:
    route = route_of(team)
    routed = list(route.channels.filter(is_gone=False, takes_pages_only=False)) if route else []
    if routed and not prefers_contact:
        return routed
    named = Channel.objects.shared().filter(
        name__iexact=contact.removeprefix("#"), takes_pages_only=False
    )
    return list(named) or _inbox(contact) or routed


def _inbox(address: str) -> list[Channel]:
    try:
        validate_email(address)
    except ValidationError:
        return []
    if not Site.load().mail_host:
        return []
    if known := _contacts(address).first():
        return [] if known.is_gone else [known]
    described = {"name": address[:150], "medium": Medium.EMAIL, "sealed_address": seal(address)}
    return [Channel.objects.create(is_personal=True, shown_address=address, **described)]


def _contacts(address: str) -> QuerySet[Channel]:
    return Channel.objects.filter(
        is_personal=True, person=None, subscriber=None, shown_address=address
    )
