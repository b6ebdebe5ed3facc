"""Saves, approves and retires the checks that Headwater runs itself."""

from collections.abc import Collection
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog.assets.restricting import closed_to
from catalog.checks.terms import Terms, terms_of
from catalog.ingest.rejudging import judge_assets_again
from catalog.models import CheckRule, DatasetName
from catalog.models.warehouses import DRIFT
from catalog.parsing.digests import key_of
from headwater.redaction import redact_text

LONGEST_TITLE = 160


def new_rule(
    name: DatasetName,
    kind: str,
    columns: list[str],
    title: str,
    terms: Terms,
    every: timedelta | None = None,
) -> CheckRule:
    """Its title is part of its results' key, and keeps them apart from another tool's."""
    title = " ".join(title.split())
    if len(title) > LONGEST_TITLE or redact_text(title) != title:
        title = f"{redact_text(title[: LONGEST_TITLE - 10])} ({key_of(title)[:6]})"
    title = redact_text(title)  # As the log will have it.
    key = key_of(str(name.key), key_of(kind, ", ".join(columns), title))
    stated = msgspec.to_builtins(terms)
    return CheckRule(
        name=name, check_key=key, kind=kind, title=title, columns=columns, terms=stated, every=every
    )


@transaction.atomic
def save_rule(rule: CheckRule, actor: Actor, by_yaml: bool = False) -> bool:
    """Add it, or replace the one with its key. Returns whether anything changed."""
    now = timezone.now()
    stored = CheckRule.objects.filter(check_key=rule.check_key).first()
    terms, is_probe = terms_of(rule), _reads_closed_values(rule, actor)
    rule.is_approved = actor.is_admin or not (terms.has_sql or is_probe)
    rule.is_set_by_yaml = by_yaml
    if stored:
        rule.id, old = stored.id, terms_of(stored)
        is_same_sql = (old.query, old.where, old.other) == (terms.query, terms.where, terms.other)
        is_same = (old, stored.every) == (terms, rule.every)
        rule.is_approved |= stored.is_approved and (is_same if is_probe else is_same_sql)
        compared = ("terms", "every", "is_approved", "is_set_by_yaml", "retired_at")
        if all(getattr(stored, name) == getattr(rule, name) for name in compared):
            return False
    rule.defined_by, rule.defined_at, rule.due_at = actor.name, now, now
    rule.save()
    _changed(rule, "check.defined", actor, now)
    return True


@transaction.atomic
def approve_rule(rule: CheckRule, actor: Actor) -> None:
    rule.is_approved, rule.due_at = True, timezone.now()
    rule.save(update_fields=["is_approved", "due_at"])
    _changed(rule, "check.approved", actor, rule.due_at)


@transaction.atomic
def retire_rules(rules: Collection[CheckRule], actor: Actor) -> bool:
    """Their results stay, and no longer count."""
    now = timezone.now()
    for rule in rules:
        rule.retired_at = now
        rule.save(update_fields=["retired_at"])
        _changed(rule, "check.removed", actor, now)
    return bool(rules)


def _reads_closed_values(rule: CheckRule, actor: Actor) -> bool:
    """Anyone may see a count of failures, so whoever words a check can learn the values."""
    names = filter(None, (str(rule.name_id), terms_of(rule).other))
    return rule.kind != DRIFT and closed_to(actor).filter(names__key__in=list(names)).exists()


def _changed(rule: CheckRule, action: str, actor: Actor, now: datetime) -> None:
    audit(actor, action, rule.name.asset.address, check=rule.title, terms=rule.terms)
    judge_assets_again([rule.name.asset_id], now)
