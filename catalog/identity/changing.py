"""What admins may say of identity: rules, aliases, and that two datasets are one."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from catalog import sql
from catalog.assets.curating import environment_from
from catalog.assets.names import NoSuchDataset, find_dataset, reference_to
from catalog.history.recording import Author
from catalog.identity.rules import Rules
from catalog.ingest.rejudging import judge_assets_again
from catalog.ingest.waking import wake_worker
from catalog.ingest.writing import write_facts
from catalog.models import Asset, DatasetName, NamespaceAlias, NamingRule
from catalog.parsing.facts import Facts
from catalog.parsing.names import Name, dataset_name, environment_of


class RuleForm(forms.ModelForm[NamingRule]):
    class Meta:
        model = NamingRule
        fields = ["name", "match", "namespace", "environment", "temporary", "fold_into"]
        help_texts = {"environment": "production, staging or development."}

    def clean_environment(self) -> str:
        return environment_from(self.cleaned_data["environment"])

    def clean(self) -> None:
        super().clean()
        effects = (self.cleaned_data.get(key) for key in ("environment", "temporary", "fold_into"))
        if not self.errors and all(effect in (None, "") for effect in effects):
            self.add_error("match", "Say what follows: environment, temporary or fold_into.")


class AliasForm(forms.ModelForm[NamespaceAlias]):
    class Meta:
        model = NamespaceAlias
        fields = ["alias", "namespace"]

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        alias, namespace = (
            dataset_name(self.cleaned_data[key], "").namespace for key in self.fields
        )
        self.cleaned_data.update(alias=alias, namespace=namespace)
        if (
            alias == namespace
            or NamespaceAlias.objects.filter(alias=namespace, namespace=alias).exists()
        ):
            self.add_error("alias", "These are one namespace already.")
        elif environment_of(alias, "") != environment_of(namespace, ""):
            self.add_error("alias", "These look like two environments, which never merge.")


class MergeForm(forms.Form):
    first = forms.CharField(label="Dataset", help_text="Its name, or NAMESPACE/NAME.")
    second = forms.CharField(label="Is the same as")

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.actor = actor

    def clean(self) -> None:
        super().clean()
        datasets = Asset.objects.visible_to(self.actor).datasets()
        try:
            self.datasets = [find_dataset(datasets, text) for text in self.cleaned_data.values()]
        except NoSuchDataset as error:
            raise forms.ValidationError(str(error)) from None
        if not self.errors and self.datasets[0] == self.datasets[1]:
            raise forms.ValidationError("These are one dataset already.")
        if len({dataset.environment for dataset in self.datasets}) > 1:
            raise forms.ValidationError("These are in two environments, which never merge.")

    @transaction.atomic
    def save(self) -> None:
        first, second = (dataset_name(each.namespace, each.name) for each in self.datasets)
        audit(self.actor, "datasets.merged", " = ".join(map(reference_to, self.datasets)))
        facts = Facts(confirmed_same={(first.key, second.key)})
        facts.add_dataset(first)
        facts.add_dataset(second)
        write_facts(facts, timezone.now(), is_replay=False, cause=Author.of(self.actor, "a merge"))
        transaction.on_commit(wake_worker)


@transaction.atomic
def change_rules(change: Callable[[], object], action: str, subject: str, actor: Actor) -> None:
    """Call `change`, and bring up to date each dataset that the rules now see differently."""
    sql.take_lock(sql.Lock.CATALOG)
    before = Rules.load()
    change()
    after = Rules.load()
    audit(actor, action, subject)

    facts, asset_ids, now = Facts(), set(), timezone.now()
    names = DatasetName.objects.filter(before.may_differ(after))
    for key, asset_id, *name in names.values_list("key", "asset_id", "namespace", "name"):
        if _verdict(before, *name) != _verdict(after, *name):
            facts.add_dataset(Name(str(key), name[0], name[1]))
            asset_ids.add(asset_id)
    write_facts(facts, now, is_replay=False, cause=Author.of(actor, f"the rule {subject}"))
    # One that has become production may have a standing fault, which now needs an incident.
    judge_assets_again(asset_ids, now)
    transaction.on_commit(wake_worker)


def _verdict(rules: Rules, namespace: str, name: str) -> tuple[object, ...]:
    asked = (rules.environment, rules.is_temporary, rules.stands_for)
    return tuple(ask(namespace, name) for ask in asked)
