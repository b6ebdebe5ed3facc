"""What a dataset's page shows of its checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from accounts.actors import Actor
from catalog.assets.restricting import may_see_dataset
from catalog.checks.forms import KINDS
from catalog.checks.results import Outcome, latest_results
from catalog.checks.suggesting import Suggestion, suggest
from catalog.checks.terms import AWAITS_APPROVAL
from catalog.models import Asset, CheckRule, Profile
from catalog.models.warehouses import DRIFT
from catalog.parsing.facts import CheckOutcome
from catalog.warehouses.connecting import tables_of

SUGGESTIONS_SHOWN = 12


@dataclass(frozen=True)
class Unrun:
    kind: str
    column: str
    title: str
    rule_id: int
    message: str
    result: str = ""


def results_for(actor: Actor, dataset: Asset) -> list[Outcome]:
    """Each check's latest result, with its evidence if they may see that."""
    results = latest_results([dataset.id])[dataset.id]
    is_open = may_see_dataset(actor, dataset)
    return results if is_open else [each._replace(evidence_json=None) for each in results]


def checks_panel(dataset: Asset, declared: Sequence[CheckOutcome], actor: Actor) -> dict[str, Any]:
    results = results_for(actor, dataset)
    rules = CheckRule.objects.filter(name__asset=dataset, retired_at=None).order_by("id")
    ran_rules, ran_titles = {each.rule_id for each in results}, {each.title for each in results}
    unrun = [
        Unrun(rule.kind, rule.column, rule.title, rule.id, _why_unrun(rule))
        for rule in rules
        if rule.id not in ran_rules
    ]
    checks: list[Any] = [*results, *unrun, *(c for c in declared if c.title not in ran_titles)]
    suggested = suggestions_for(dataset, checks) if may_see_dataset(actor, dataset) else []
    return {
        "checks": checks,
        "check_kinds": {kind: words for kind, (words, _) in KINDS.items()},
        "suggestions": suggested[:SUGGESTIONS_SHOWN],
    }


def suggestions_for(dataset: Asset, checks: Sequence[Any]) -> list[Suggestion]:
    for row in tables_of(dataset):
        profiles = Profile.objects.filter(name_id=row.name_id, error="").order_by("-profiled_at")
        if not row.is_gone and (profile := profiles.first()):
            covered = {(check.kind, check.column) for check in checks}
            return suggest(profile, row.table, row.source.namespace, covered)
    return []


def _why_unrun(rule: CheckRule) -> str:
    if not rule.is_approved:
        return AWAITS_APPROVAL
    return "Nothing to judge yet." if rule.kind == DRIFT and rule.ran_at else ""
