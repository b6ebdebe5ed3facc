"""Why a dataset that shows no fault should still not be green."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F, Q

from catalog.checks.results import Outcome
from catalog.models import CheckRule, SourceTable
from catalog.models.warehouses import DRIFT
from catalog.wording import counted

GRACE = timedelta(minutes=30)


class Doubt(NamedTuple):
    reason: str = ""  # Empty while there is none.
    from_at: datetime | None = None  # When there will be one, if nothing more is heard.


def period_of(rule: CheckRule, is_view: bool) -> timedelta:
    """A check that follows loads also runs without one, since not every change can be seen."""
    return rule.every or (timedelta(hours=1) if is_view else timedelta(days=1))


def source_doubts(asset_ids: Collection[int]) -> dict[int, str]:
    """They hold for both signals."""
    blind = SourceTable.objects.filter(
        ~Q(source__error="") | Q(is_unreadable=True), name__asset__in=asset_ids, is_gone=False
    )
    return {
        asset_id: f"The source {source} cannot see it."
        for asset_id, source in blind.values_list("name__asset", "source__name")
    }


def check_doubts(
    asset_ids: Collection[int], results: Mapping[int, list[Outcome]], now: datetime
) -> dict[int, Doubt]:
    """One check's pass does not vouch for another that has not run, or is overdue."""
    rules = CheckRule.objects.filter(name__asset__in=asset_ids, retired_at=None).annotate(
        asset_id=F("name__asset"),
        is_view=F("name__asset__is_view"),
        loaded_at=F("name__asset__last_loaded_at"),
    )
    deadlines: dict[int, list[datetime | None]] = defaultdict(list)
    for rule in rules:
        own = (
            each.checked_at for each in results.get(rule.asset_id, ()) if each.rule_id == rule.id
        )
        ran_at = rule.ran_at if rule.kind == DRIFT else next(own, None)
        if not ran_at or ran_at < rule.defined_at:
            deadlines[rule.asset_id] += [] if rule.kind == DRIFT else [None]
            continue
        due_at = ran_at + period_of(rule, rule.is_view)
        if not rule.every and rule.loaded_at and rule.loaded_at > ran_at:
            due_at = min(due_at, rule.loaded_at)
        deadlines[rule.asset_id].append(due_at + GRACE)
    return {asset_id: _doubt(found, now) for asset_id, found in deadlines.items()}


def _doubt(deadlines: list[datetime | None], now: datetime) -> Doubt:
    known = [deadline for deadline in deadlines if deadline]
    if unrun := len(deadlines) - len(known):
        return Doubt(f"{counted(unrun, 'check')} not run yet.")
    if overdue := sum(deadline <= now for deadline in known):
        return Doubt(f"{counted(overdue, 'check')} overdue.")
    return Doubt("", min(known, default=None))
