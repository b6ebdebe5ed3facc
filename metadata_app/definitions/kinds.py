"""Applies each kind of document, through the form that the browser uses for the same thing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.forms.models import model_to_dict

from accounts.actors import Actor
from accounts.audit import audit
from catalog.assets.curating import CurationForm, curation_of, declare_dataset, save_curation
from catalog.assets.names import NoSuchDataset, find_dataset, named_exactly
from catalog.consumers.registering import RegistrationForm
from catalog.identity.changing import AliasForm, RuleForm, change_rules
from catalog.models import Asset, NamespaceAlias, NamingRule
from catalog.parsing.digests import key_of
from catalog.parsing.names import dataset_name
from catalog.parsing.openlineage.envelope import MAX_NAME_LENGTH
from headwater.redaction import redact_text
from incidents.status.defining import define_report
from incidents.status.forms import ReportForm
from metadata_app.definitions.documents import Value
from metadata_app.models import Binding
from outbox.forms import ChannelForm
from outbox.models import Channel

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass
class Context:
    actor: Actor
    defined: dict[tuple[object, ...], Value] = field(default_factory=dict)

    def define_once(self, value: Value, *identity: object) -> None:
        first = self.defined.setdefault(identity, value)
        if first is not value:
            same = "" if first.text() == value.text() else f" It and '{first.text()}' are one."
            raise value.problem(f"It is already defined in {first.path}, line {first.line}.{same}")

    def require_admin(self, value: Value) -> None:
        if not self.actor.is_admin:
            raise value.problem("Only an admin may define this.")

    def dataset(self, reference: Value) -> Asset:
        text = _name(reference)
        if binding := Binding.objects.filter(key=key_of(text)).first():
            return binding.dataset.merged_into or binding.dataset
        try:
            dataset = find_dataset(Asset.objects.visible_to(self.actor).datasets(), text)
        except NoSuchDataset as error:
            raise reference.problem(str(error)) from None
        Binding.objects.create(key=key_of(text), dataset=dataset)
        return dataset


def apply_dataset(document: Value, context: Context) -> tuple[str, bool]:
    described = ("description", "owner", "tags", "sensitivity", "environment")
    given = document.only("dataset", "namespace", *described, "freshness")
    reference, note = given.pop("dataset"), ""
    if namespace := given.pop("namespace", None):
        name = redact_text(_name(namespace)), _name(reference)
        dataset = named_exactly(Asset.objects.datasets(), *name).first()
        if dataset is None:
            dataset, note = declare_dataset(*name), " (new: no pipeline has reported it yet)"
    else:
        dataset = context.dataset(reference)
    context.define_once(reference, "dataset", dataset.id)

    curation = curation_of(dataset)
    # What YAML set before and no longer mentions is cleared; what people typed is kept.
    cleared, owned = list(curation.set_by_yaml), set(given)
    if freshness := given.pop("freshness", None):
        given |= freshness.only("warn_after", "error_after")
        if given.keys().isdisjoint({"warn_after", "error_after"}):
            raise freshness.problem("Give warn_after, error_after or both.")
        owned = owned - {"freshness"} | {"warn_after", "error_after"}
    data = model_to_dict(curation) | dict.fromkeys([*cleared, *owned], "")
    if tags := given.pop("tags", None):
        data["tags"] = [tag.text() for tag in tags.items()]
    data |= _texts(given)
    form = CurationForm(data | {"sensitivity": data["sensitivity"].lower()}, instance=curation)
    _validate(form, given, reference)
    changed = form.changed_data + (["set_by_yaml"] if sorted(owned) != sorted(cleared) else [])
    if changed:
        curation.set_by_yaml = sorted(owned)
        save_curation(curation, changed, context.actor)
    return dataset.name + note, bool(changed or note)


def apply_report(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("report", "datasets", "target")
    name = given["name"] = given.pop("report")
    listed = given.pop("datasets", None)
    form = ReportForm(_texts(given))
    _validate(form, given, name)
    context.define_once(name, "report", name.text().casefold())
    if not (listed and listed.items()):
        raise (listed or name).problem("A report needs `datasets`, with at least one.")
    datasets = [context.dataset(item) for item in listed.items()]
    target = form.cleaned_data["target"]
    return name.text(), define_report(name.text(), datasets, target, context.actor, by_yaml=True)


def apply_consumer(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("consumer", "reads", "fields", "contact", "use_case")
    name = given["name"] = given.pop("consumer")
    if "reads" not in given:
        raise name.problem("A consumer needs `reads`, with a dataset.")
    dataset, listed = context.dataset(given.pop("reads")), given.pop("fields", None)
    context.define_once(name, "consumer", name.text().casefold(), dataset.id)
    columns = [item.text() for item in listed.items()] if listed else []
    # With no schema yet, there is nothing to check the names against.
    initial = {} if dataset.schema_id else {"columns": columns}
    form = RegistrationForm(_texts(given) | {"columns": columns}, dataset, initial=initial)
    _validate(form, given | {"columns": listed or name}, name)
    return f"{name.text()} of {dataset.name}", form.save(context.actor)


def apply_channel(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("channel", "webhook", "secret", "default")
    name = given["name"] = given.pop("channel")
    context.require_admin(name)
    context.define_once(name, "channel", name.text())
    is_default = _boolean(given.pop("default", None))
    data = _texts(given) | {"is_default": is_default}
    form = ChannelForm(data, instance=Channel.objects.filter(name=_name(name)).first())
    _validate(form, given, name)
    if form.has_changed():
        form.save()
        audit(context.actor, "channel.defined", name.text())
    return name.text(), form.has_changed()


def apply_rule(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("rule", "match", "namespace", "environment", "temporary", "fold_into")
    name = given["name"] = given.pop("rule")
    context.require_admin(name)
    context.define_once(name, "rule", name.text())
    is_temporary = _boolean(given.pop("temporary", None))
    stored = NamingRule.objects.filter(name=_name(name)).first()
    form = RuleForm(_texts(given) | {"temporary": is_temporary}, instance=stored)
    _validate(form, given, name)
    if form.has_changed():
        change_rules(form.save, "rule.defined", name.text(), context.actor)
    return name.text(), form.has_changed()


def apply_alias(document: Value, context: Context) -> tuple[str, bool]:
    given = document.only("alias", "namespace")
    context.require_admin(given["alias"])
    alias = dataset_name(_name(given["alias"]), "").namespace
    context.define_once(given["alias"], "alias", alias)
    stored = NamespaceAlias.objects.filter(alias=alias).first()
    before = stored.namespace if stored else None
    form = AliasForm(_texts(given), instance=stored)
    _validate(form, given, given["alias"])
    if has_changed := form.instance.namespace != before:
        change_rules(form.save, "alias.defined", alias, context.actor)
    return alias, has_changed


# In the order in which they are applied: a report may name a dataset declared further down.
KINDS: dict[str, Callable[[Value, Context], tuple[str, bool]]] = {
    "rule": apply_rule,
    "alias": apply_alias,
    "dataset": apply_dataset,
    "report": apply_report,
    "consumer": apply_consumer,
    "channel": apply_channel,
}


def _name(value: Value) -> str:
    text = value.text()
    if not 0 < len(text) <= MAX_NAME_LENGTH or "\0" in text:
        raise value.problem(f"Give a name, of at most {MAX_NAME_LENGTH:,} characters.")
    return text


def _boolean(value: Value | None) -> bool | None:
    if value and value.text().lower() not in BOOLEANS:
        raise value.problem("Give true or false.")
    return BOOLEANS[value.text().lower()] if value else None


def _texts(given: dict[str, Value]) -> dict[str, Any]:
    for value in given.values():
        if not value.text():
            raise value.problem("It has no value. Put quotes around one that begins with #.")
    return {key: value.text() for key, value in given.items()}


def _validate(form: forms.BaseForm, given: dict[str, Value], document: Value) -> None:
    for key, errors in form.errors.items():
        if key in given:
            raise given[key].problem(str(errors[0]))
        raise document.problem(f"{key}: {errors[0]}")
