"""Saves an assigning rule, and brings what it covers, or covered, up to date."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from catalog import sql
from catalog.assets.forms import OwnerField, TierField
from catalog.assets.refreshing import refresh_assets
from catalog.assigning.jobs import refresh_owners
from catalog.assigning.rules import CONDITIONS, conditions_of
from catalog.defining import DefinitionForm
from catalog.fields import DurationField
from catalog.history.recording import Author
from catalog.identity.rules import certain_text
from catalog.ingest.rejudging import judge_assets_again
from catalog.ingest.waking import wake_worker
from catalog.models import AssigningRule, DatasetName, Job

EFFECTS = ("owner", "tier", "warn_after", "error_after")
# Where each condition's text must occur, for a dataset's name to be worth a closer look.
OCCURS_IN = {
    "match": "name",
    "namespace": "namespace",
    "schema": "name",
    "folder": "asset__names__details",
    "tag": "asset__tags",
    "dag": "asset__names__accesses__job__name",
}


class AssigningForm(DefinitionForm):
    noun = "assigning rule"

    owner = OwnerField()
    tier = TierField()
    warn_after = DurationField(required=False, help_text="Yellow after this long without a load.")
    error_after = DurationField(required=False, help_text="Red after this long without a load.")

    class Meta:
        model = AssigningRule
        fields = ["name", "schema", "folder", "tag", "dag", "match", "namespace", *EFFECTS]
        labels = {"folder": "dbt folder", "dag": "DAG", "match": "Dataset name"}
        help_texts = {
            "schema": "All the conditions that you give must hold. In each, * stands for anything.",
            "folder": "Such as models/marts/finance, with the folders inside it.",
            "dag": "Its jobs, and the datasets that they load.",
        }

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        if not any(given[key].strip("/") for key in CONDITIONS):
            self.add_error("name", "Say what it covers: schema, folder, tag, dag or match.")
        elif not any(given[key] for key in EFFECTS):
            self.add_error("name", "Say what it assigns: owner, tier or freshness.")
        elif given["warn_after"] and given["warn_after"] > (
            given["error_after"] or given["warn_after"]
        ):
            self.add_error("warn_after", "It must not be longer than error_after.")

    def define(self) -> None:
        _change(self.instance, super().define, self.actor)

    def remove(self) -> None:
        _change(self.instance, super().remove, self.actor)


@transaction.atomic
def _change(rule: AssigningRule, change: Callable[[], None], actor: Actor) -> None:
    sql.take_lock(sql.Lock.CATALOG)
    versions = [rule, *AssigningRule.objects.filter(pk=rule.pk)]
    change()
    ids, now = set[int]().union(*map(_candidates, versions)), timezone.now()
    refresh_assets(assets=ids, cause=Author.of(actor, f"the rule {rule.name}"))
    if any(each.warn_after or each.error_after or each.tier for each in versions):
        judge_assets_again(ids, now)
    if any(each.owner and (each.dag or each.tag or each.folder) for each in versions):
        refresh_owners(list(Job.objects.all()))
    transaction.on_commit(wake_worker)


def _candidates(rule: AssigningRule) -> set[int]:
    names, conditions = DatasetName.objects.all(), conditions_of(rule)
    for key in conditions:
        certain = certain_text(getattr(rule, key))
        names = names.filter(**{f"{OCCURS_IN[key]}__icontains": certain})
    found, pattern = names.values_list("asset", "name").distinct(), conditions.get("match", "*")
    return {id_ for id_, name in found if fnmatchcase(name.casefold(), pattern)}
