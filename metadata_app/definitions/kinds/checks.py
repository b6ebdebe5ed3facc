"""The keys of a `dataset` document that say how it is scanned."""

from typing import Any

import yaml

from catalog.checks.defining import retire_rules, save_rule
from catalog.checks.forms import KINDS, NO_SOURCE, CheckForm
from catalog.checks.planning import PlanForm
from catalog.models import Asset, CheckRule, DatasetName, ScanPlan
from catalog.warehouses.connecting import place_of
from metadata_app.definitions.documents import Value, advice
from metadata_app.definitions.kinds.context import Context, boolean_in, texts_in, validate

SCAN_KEYS = ("checks", "drift", "time_column", "profile", "reference")
NEEDS_ACCESS = (
    "It is restricted. Only those with access may remove its checks or change how it is scanned."
)
# Other spellings, from dbt and Soda.
KIND_SPELLINGS = {"custom": "sql", "custom_sql": "sql", "reconcile": "reconciliation"}
KEY_SPELLINGS = {
    **dict.fromkeys(("column", "sum"), "columns"),
    **dict.fromkeys(("to", "with", "dataset"), "other"),
    **dict.fromkeys(("field", "to_column"), "other_column"),
    "regex": "pattern",
    "filter": "where",
    "sql": "query",
}
SHORT_FORMS = {"sql": "query", "reconciliation": "other", "row_count": "min"}


def apply_scanning(
    given: dict[str, Value], dataset: Asset, is_closed: bool, at: Value, context: Context
) -> bool:
    """What YAML set before and no longer mentions is removed; what people added is kept."""
    own = CheckRule.objects.filter(name__asset=dataset, is_set_by_yaml=True, retired_at=None)
    plan = ScanPlan.objects.filter(name__asset=dataset).exclude(set_by_yaml=[]).first()
    place = place_of(dataset) if given else None
    if given and not place:
        raise next(iter(given.values())).problem(" ".join([NO_SOURCE, *context.hints]))
    listed = given.pop("checks", None)
    rules: dict[str, CheckRule] = {}
    for entry in listed.items() if listed else ():
        for rule in _rules_in(entry, dataset, context):
            if rules.setdefault(str(rule.check_key), rule) is not rule:
                raise entry.problem("This check is given twice. Give one of them a `name`.")
    changes = [save_rule(rule, context.actor, by_yaml=True) for rule in rules.values()]
    is_pruned = retire_rules(list(own.exclude(check_key__in=rules)), context.actor)
    name = place[0] if place and given else plan and plan.name
    is_replanned = _apply_plan(given, name, context) if name else False
    if is_closed and (is_pruned or is_replanned):
        raise at.problem(NEEDS_ACCESS)
    return any(changes) or is_pruned or is_replanned


def _rules_in(entry: Value, dataset: Asset, context: Context) -> list[CheckRule]:
    entries = {KIND_SPELLINGS.get(key, key): value for key, value in entry.entries().items()}
    if not (kind := next((key for key in entries if key in KINDS), None)):
        raise entry.problem(f"Unknown check. {advice(next(iter(entries), ''), tuple(KINDS))}")
    stated = entries.pop(kind)
    is_long = isinstance(stated.node, yaml.MappingNode)
    entries |= stated.entries() if is_long else {SHORT_FORMS.get(kind, "columns"): stated}
    known = tuple(CheckForm(None, kind, dataset, context.actor).fields)
    given, data = {}, dict[str, Any]()
    for spelt, value in entries.items():
        key = KEY_SPELLINGS.get(spelt, "latest_partition" if spelt == "scope" else spelt)
        if key not in known:
            raise value.problem(f"Unknown key for {kind}. {advice(spelt, known)}")
        given[key] = value
        if key in ("columns", "values"):
            data[key] = [item.text() for item in value.items()]
        elif key == "other":
            data[key] = context.dataset(value).address
        elif spelt == "scope":
            if value.text().lower().replace(" ", "_") != "latest_partition":
                raise value.problem("The only scope is latest_partition.")
            data[key] = True
        elif key == "latest_partition":
            data[key] = boolean_in(value)
        else:
            data |= texts_in({key: value})
    each_alone = [[name] for name in data.get("columns", ())] if kind == "not_null" else []
    rules = []
    for columns in each_alone or [data.get("columns", [])]:
        form = CheckForm(data | {"columns": columns}, kind, dataset, context.actor)
        validate(form, given, stated)
        rules.append(form.rule())
    return rules


def _apply_plan(given: dict[str, Value], name: DatasetName, context: Context) -> bool:
    if reference := given.pop("reference", None):
        given |= {f"reference_{key}": end for key, end in reference.only("from", "to").items()}
    stored = PlanForm(None, name)
    data = dict(stored.initial) | dict.fromkeys(stored.plan.set_by_yaml, "")
    data |= texts_in({key: value for key, value in given.items() if key != "drift"})
    if "drift" in given:
        data["drift"] = [item.text() for item in given["drift"].items()]
    if "profile" in given:
        data["profile"] = str(boolean_in(given["profile"])).lower()
    form = PlanForm(data, name)
    if given:
        validate(form, given, next(iter(given.values())))
    return form.is_valid() and form.save(context.actor, list(given))
