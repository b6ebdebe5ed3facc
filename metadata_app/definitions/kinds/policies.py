import json
from typing import Any

import yaml

from catalog.models import Asset
from incidents.airflow.connecting import AirflowForm
from incidents.models import Airflow, Policy
from incidents.policies.registry import PolicyForm
from incidents.policies.templates import TEMPLATES
from metadata_app.definitions.documents import Value, advice
from metadata_app.definitions.kinds.context import Context, name_in, texts_in, validate


def apply_airflow(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("airflow", "url", "namespace", "username", "password", "token")
    name = given["name"] = given.pop("airflow")
    context.require_admin(name)
    context.define_once(name, "airflow", name.text().casefold())
    if ("token" in given) == ("username" in given):
        raise name.problem("Give `username` and `password`, or else `token`.")
    if "token" in given:
        given["password"] = given.pop("token")
    airflow = Airflow.objects.filter(name__iexact=name_in(name)).first() or Airflow()
    is_new, airflow.is_set_by_yaml = not airflow.is_set_by_yaml, True
    data = {"namespace": "default"} | texts_in(given)
    form = AirflowForm(data, instance=airflow, actor=context.actor)
    validate(form, given, name)
    if has_changed := is_new or form.has_changed():
        form.define()
    return name.text(), has_changed


def apply_policy(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only(
        *("policy", "template", "description", "owner", "trigger", "cron", "after", "scope"),
        *("condition", "actions", "limit"),
    )
    name = given["name"] = given.pop("policy")
    context.define_once(name, "policy", name.text().casefold())
    data: dict[str, Any] = {}
    if template := given.pop("template", None):
        if template.text() not in TEMPLATES:
            raise template.problem(f"No such template. {advice(template.text(), tuple(TEMPLATES))}")
        data |= TEMPLATES[template.text()]
    scope, datasets = _scope_in(given.pop("scope", None), context)
    if actions := given.pop("actions", None):
        data["actions"] = json.dumps(
            [_action_in(each) for each in actions.each()], ensure_ascii=False
        )
    if (condition := given.get("condition")) and condition.node.tag.startswith("!"):
        raise condition.problem("Put quotes around a condition that begins with !.")
    data |= scope | texts_in(given)
    policy = Policy.objects.filter(name__iexact=" ".join(name_in(name).split())).first()
    form = PolicyForm(data, policy, context.actor, datasets)
    validate(form, given | ({"actions": actions} if actions else {}), name)
    has_changed = form.save(by_yaml=True)
    context.policy_ids.add(form.policy.id)
    return name.text(), has_changed


def _scope_in(scope: Value | None, context: Context) -> tuple[dict[str, str], list[Asset]]:
    given = scope.only("team", "teams", "tag", "tags", "dataset", "datasets") if scope else {}
    named: dict[str, list[Value]] = {"teams": [], "tags": [], "datasets": []}
    for key, value in given.items():
        if not value.items():  # Or the policy would cover everything.
            raise value.problem("It has no value.")
        named[key.removesuffix("s") + "s"] += value.items()
    datasets = [context.dataset(each) for each in named.pop("datasets")]
    return {key: "\n".join(map(name_in, values)) for key, values in named.items()}, datasets


def _action_in(entry: Value) -> object:
    if not isinstance(entry.node, yaml.MappingNode):
        return entry.text()
    return {
        verb: {name: option.text() for name, option in value.entries().items()}
        if isinstance(value.node, yaml.MappingNode)
        else value.text()
        for verb, value in entry.entries().items()
    }
