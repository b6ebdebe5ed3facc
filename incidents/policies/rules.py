"""What a policy says. Each version stores one `Rule`, as JSON."""

from collections.abc import Collection
from datetime import timedelta

from django.db import models
from django.db.models.functions import Lower
from msgspec import Struct

from catalog.models import Asset, Kind
from catalog.parsing.names import PRODUCTION
from catalog.wording import duration_in_words

USUAL_LIMIT, USUAL_RETRIES = 20, 3
ROLLBACK = "rollback"


class Trigger(models.TextChoices):
    RUN_ENDED = "run_ended", "A run ended"
    CHECK_FAILED = "check_failed", "A check failed"
    SCHEMA_CHANGED = "schema_changed", "A schema changed"
    DATASET_LATE = "dataset_late", "A dataset is late"
    INCIDENT_OPENED = "incident_opened", "An incident opened"
    SCHEDULE = "schedule", "On a schedule"


class Verb(models.TextChoices):
    RETRY = "retry"
    BACKFILL = "backfill"
    ADVISE = "advise", "Advise the owner"
    ESCALATE = "escalate"
    MUTE = "mute", "Mute downstream"
    QUARANTINE = "quarantine"
    RELEASE = "release"
    WEBHOOK = "webhook", "Call a webhook"


class Order(Struct, frozen=True, omit_defaults=True):
    """One action that a rule or a person asks for, with its options."""

    verb: str
    channel: str = ""
    at_most: int = USUAL_RETRIES
    duration: timedelta = timedelta(0)
    lookback: timedelta = timedelta(0)
    purpose: str = ""
    note: str = ""
    approval: bool = False

    @property
    def in_words(self) -> str:
        parts = [
            self.purpose,
            f"at most {self.at_most} times" if self.verb == Verb.RETRY else "",
            f"for {duration_in_words(self.duration)}" if self.duration else "",
            f"{duration_in_words(self.lookback)} further back" if self.lookback else "",
            f"through {self.channel}" if self.channel else "",
            "after approval" if self.approval else "",
        ]
        return ", ".join([str(Verb(self.verb).label), *filter(None, parts)])


class Scope(Struct, frozen=True, omit_defaults=True):
    """Each list that is given must match, by any one of its entries."""

    teams: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    datasets: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.teams or self.tags or self.datasets)

    def covers(self, owner: str, tags: Collection[str], dataset_id: int | None) -> bool:
        return (
            (not self.teams or owner.lower() in map(str.lower, self.teams))
            and (not self.tags or any(tag in tags for tag in self.tags))
            and (not self.datasets or dataset_id in self.datasets)
        )

    def watched(self) -> models.QuerySet[Asset]:
        found = Asset.objects.filter(
            kind=Kind.DATASET, merged_into=None, environment=PRODUCTION, is_temporary=False
        )
        if self.teams:
            found = found.filter(models.lookups.In(Lower("owner"), [t.lower() for t in self.teams]))
        if self.tags:
            found = found.filter(tags__overlap=list(self.tags))
        if self.datasets:
            found = found.filter(id__in=self.datasets)
        return found


class Rule(Struct, frozen=True, omit_defaults=True):
    trigger: str
    orders: tuple[Order, ...]
    scope: Scope = Scope()
    condition: str = ""
    after: timedelta = timedelta(0)
    cron: str = ""
    limit: int = USUAL_LIMIT  # Firings an hour.

    @property
    def retries(self) -> bool:
        return any(order.verb == Verb.RETRY for order in self.orders)

    @property
    def trigger_in_words(self) -> str:
        later = f", {duration_in_words(self.after)} later" if self.after else ""
        return f"{Trigger(self.trigger).label}{f': {self.cron}' if self.cron else ''}{later}"
