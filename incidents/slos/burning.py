"""Tells an objective's owner when its budget is burning, fast or slowly."""

from datetime import datetime, timedelta

from catalog.models import Asset
from catalog.wording import duration_in_words
from incidents.alerts.audience import responders, route_of
from incidents.alerts.storms import is_storming
from incidents.detection.budgets import BURNS
from incidents.models import Objective, Report
from incidents.slos.measuring import Standing, standings_of
from outbox.delivery import add_to_outbox
from outbox.models import Site
from outbox.notices import Notice

REVIEWED_EVERY, REVIEWED_AT_ONCE = timedelta(minutes=5), 100
QUIET_AFTER = timedelta(days=1)


def review_objectives(now: datetime) -> int:
    """Returns the number of messages added to the outbox."""
    due = Objective.objects.filter(review_at__lte=now).exclude(
        asset__report__traced_at=None, asset__kind="report"
    )
    objectives = list(due.select_related("asset").order_by("review_at")[:REVIEWED_AT_ONCE])
    sent = 0
    for standing in standings_of(objectives, now) if objectives else ():
        objective, burn = standing.objective, burn_of(standing, now)
        is_recent = objective.burn_told_at and now - objective.burn_told_at < QUIET_AFTER
        is_worse = burn == "fast" and objective.burn != "fast"
        if burn and (is_worse or not (objective.burn or is_recent)):
            sent += _tell(standing, burn, now)
            objective.burn, objective.burn_told_at = burn, now
        elif not (burn or is_recent):
            objective.burn = ""
        objective.is_met, objective.review_at = standing.budget.is_met, now + REVIEWED_EVERY
    Objective.objects.bulk_update(objectives, ["is_met", "review_at", "burn", "burn_told_at"])
    return sent


def burn_of(standing: Standing, now: datetime) -> str:
    """It must also be burning still: in the last twelfth of that time."""
    for name, (share, span) in BURNS.items():
        spent = standing.spent_between(now - span, now)
        is_going_on = standing.spent_between(now - span / 12, now) > 0
        is_a_pattern = spent > 1 or not standing.is_counted
        if is_going_on and is_a_pattern and standing.budget.share_of(spent) >= share:
            return name
    return ""


def _tell(standing: Standing, burn: str, now: datetime) -> int:
    """Never a page: the incident behind it has paged, if anything should."""
    objective, budget, span = standing.objective, standing.budget, BURNS[burn][1]
    spent, site = standing.amount(standing.spent_between(now - span, now)), Site.load()
    url, owner = site.link(objective.get_absolute_url()), owner_of(objective)
    notice = Notice(
        f"slo.{burn}_burn",
        f"{objective.title} is burning its error budget {'fast' if burn == 'fast' else 'slowly'}",
        f"{spent} bad in the last {duration_in_words(span)}. "
        f"{budget.left_percent}% of the budget is left.",
        facts=[
            ("Target", f"{objective.get_signal_display()}, {objective.target} {objective.period}"),
            ("So far", budget.attained_percent),
        ],
        links=[("Open the SLO", url)],
        data={"id": objective.id, "owner": owner, "budget_left": float(budget.left), "url": url},
    )
    channels = [
        c for c in responders(route_of(owner), is_page=False) if not is_storming(c, False, now)
    ]
    return len([add_to_outbox(channel, notice, now) for channel in channels])


def owner_of(objective: Objective) -> str:
    """For a report that has none, that of its first dataset that has one."""
    if objective.asset.owner:
        return objective.asset.owner
    report = Report.objects.filter(asset=objective.asset_id).first()
    owned = Asset.objects.filter(id__any=report.dataset_ids if report else [])
    return owned.exclude(owner="").order_by("id").values_list("owner", flat=True).first() or ""
