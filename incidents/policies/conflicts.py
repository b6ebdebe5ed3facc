"""Finds pairs of policies that can fire on the same occasion with actions that clash."""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import product

from catalog.wording import parse_duration
from incidents.models import Mode, Policy
from incidents.policies.conditions import BadCondition, compiled
from incidents.policies.rules import ROLLBACK, Rule, Scope, Trigger, Verb
from incidents.policies.signals import SIGNALS

CLASHES: dict[tuple[str, str], str] = {
    (Verb.RETRY, Verb.RETRY): "both retry the same run",
    (Verb.BACKFILL, Verb.BACKFILL): "both backfill the same data",
    (Verb.RETRY, Verb.BACKFILL): "one retries the run that the other backfills",
    (Verb.RETRY, ROLLBACK): "one retries what the other rolls back",
    (Verb.BACKFILL, ROLLBACK): "one backfills what the other rolls back",
    (Verb.QUARANTINE, Verb.RELEASE): "one quarantines what the other releases",
}
MOST_CASES = 5_000


def conflicts_of(policy_ids: Collection[int]) -> list[str]:
    """Between one of these and any other that is not paused."""
    active = list(Policy.objects.exclude(mode=Mode.PAUSED).order_by("id"))
    return [
        f"{one.name} and {other.name} can fire together, and {clash}."
        for one in active
        if one.id in policy_ids
        for other in active
        if other.id > one.id or other.id not in policy_ids
        if (clash := _clash(one.rule, other.rule))
    ]


def _clash(one: Rule, other: Rule) -> str:
    # Whatever else goes wrong also opens an incident.
    triggers = {one.trigger, other.trigger}
    if len(triggers) > 1 and (Trigger.INCIDENT_OPENED not in triggers or one.cron or other.cron):
        return ""
    pairs = product(_effects(one), _effects(other))
    clash = next(filter(None, (CLASHES.get((a, b)) or CLASHES.get((b, a)) for a, b in pairs)), "")
    is_possible = clash and _overlap(one.scope, other.scope) and _can_both_hold(one, other)
    return clash if is_possible else ""


def _effects(rule: Rule) -> list[str]:
    return [order.purpose or order.verb for order in rule.orders]


def _overlap(one: Scope, other: Scope) -> bool:
    if one == other or not (one and other):
        return True
    if (
        one.teams
        and other.teams
        and not {*map(str.lower, one.teams)} & {*map(str.lower, other.teams)}
    ):
        return False
    if one.datasets and other.datasets and not {*one.datasets} & {*other.datasets}:
        return False
    is_by_team = not (one.tags or one.datasets or other.tags or other.datasets)
    return is_by_team or one.watched().filter(id__in=other.watched().values("id")).exists()


def _can_both_hold(one: Rule, other: Rule) -> bool:
    """Tries the values that the conditions name, and their neighbours. In doubt, they can."""
    text = f"{one.condition}\n{other.condition}"
    try:
        conditions = [compiled(one.condition), compiled(other.condition)]
    except BadCondition:
        return False
    tried = {
        name: values
        for name in sorted({name for each in conditions for name in each.signals})
        if (values := list(dict.fromkeys(_telling_values(name, text))))
    }
    if math.prod(map(len, tried.values())) > MOST_CASES:
        return True
    cases = (dict(zip(tried, values, strict=True)) for values in product(*tried.values()))
    return any(all(each.may_hold(case) for each in conditions) for case in cases)


def _telling_values(name: str, text: str) -> Iterator[object]:
    """None for a signal that is put to more than comparisons: it then stays unknown."""
    kind = SIGNALS[name].type
    if re.search(rf"{name}\s*[-+*/%.\[]|[-+*/%]\s*{name}|\w\(\s*{name}", text):
        return
    texts = [a or b for a, b in re.findall(r'"([^"]*)"|\'([^\']*)\'', text)]
    numbers = [0.0, *(float(each) for each in re.findall(r"\b\d{1,15}(?:\.\d+)?", text))]
    if kind is bool:
        yield from (False, True)
    elif kind is str:
        yield from (*texts, "another")
    elif kind is int:
        yield from (max(int(number) + step, 0) for number in numbers for step in (-1, 0, 1))
    elif kind is float:
        yield from (number + step for number in numbers for step in (-1e-9, 0, 1e-9))
    elif kind is timedelta:
        yield timedelta(0)
        for each in texts:
            with suppress(ValueError):
                yield from (parse_duration(each) + timedelta(0, 0, step) for step in (-1, 0, 1))
