"""Edits that start from what someone saw, and so can clash with another's."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db import transaction

from accounts.actors import Actor
from catalog import sql
from catalog.assets.curating import ONLY_ITS_OWNER, curation_of, may_change, save_curations
from catalog.assets.refreshing import details_of
from catalog.assets.written import Values, from_json, set_values, values_of
from catalog.models import Asset, Curation, Revision
from catalog.parsing.facts import value_of

MOST_AT_ONCE = 10_000
SET_BY_YAML = "YAML has set this; change it there, or release it."


class Refused(Exception):
    def __init__(self, keys: list[str], reason: str) -> None:
        super().__init__(reason)
        self.keys = keys


class Conflict(Refused):
    pass


@dataclass
class Edited:
    changed: int = 0
    left: list[str] = field(default_factory=list)  # Each dataset that was passed over, and why.


def latest_revision(dataset: Asset) -> int:
    return dataset.revisions.order_by("-id").values_list("id", flat=True).first() or 0


def values_at(dataset: Asset, revision_id: int) -> Values:
    revisions = Revision.objects.filter(asset=dataset, id__lte=revision_id).order_by("-id")
    return values_of(from_json(revisions.values_list("written", flat=True).first()))


@transaction.atomic
def edit(dataset: Asset, values: Values, actor: Actor, seen: int | None, via: str = "") -> None:
    """Save what differs from the revision `seen`, unless someone else has changed the same."""
    sql.take_lock(sql.Lock.CATALOG)
    curation = Curation.objects.filter(asset=dataset).first() or Curation(asset=dataset)
    present = values_of(curation)
    values = _with_successor(values)
    before = present if seen is None else values_at(dataset, seen)
    changes = {k: v for k, v in values.items() if v not in (before.get(k), present.get(k))}
    if locked := [key for key in changes if key in curation.set_by_yaml]:
        raise Refused(locked, SET_BY_YAML)
    if clashing := [key for key in changes if present.get(key) != before.get(key)]:
        raise Conflict(clashing, "Someone else changed this while you were editing.")
    if changes:
        set_values(curation, changes)
        save_curations([(curation, list(changes))], actor, via)


@transaction.atomic
def edit_many(
    ids: Iterable[int], values: Values, added: list[str], removed: list[str], actor: Actor
) -> Edited:
    sql.take_lock(sql.Lock.CATALOG)
    datasets = Asset.objects.visible_to(actor).datasets().filter(id__any=ids)
    edited, changed = Edited(), []
    for dataset in datasets.select_related("curation").order_by("id"):
        curation, wanted = curation_of(dataset), _with_successor(values)
        tags = [tag for tag in dict.fromkeys([*dataset.tags, *added]) if tag not in removed]
        if tags != dataset.tags:
            wanted["tags"] = tags or None
        present = values_of(curation)
        keys = [key for key, value in wanted.items() if value != present.get(key)]
        if "tags" in wanted and not tags and _has_reported_tags(dataset):
            edited.left.append(f"{dataset.name}: With no tag left, its tool's would show.")
        elif set(keys) & set(curation.set_by_yaml):
            edited.left.append(f"{dataset.name}: {SET_BY_YAML}")
        elif not may_change(actor, dataset, keys):
            edited.left.append(f"{dataset.name}: {ONLY_ITS_OWNER}")
        elif keys:
            set_values(curation, wanted)
            changed.append((curation, keys))
    save_curations(changed, actor, "a bulk edit")
    edited.changed = len(changed)
    return edited


def _with_successor(values: Values) -> Values:
    """Only a deprecated dataset has one: left behind, it would make later edits invalid."""
    return ({} if values.get("is_deprecated", True) else {"successor_id": None}) | values


def _has_reported_tags(dataset: Asset) -> bool:
    return bool(value_of(details_of([name.details for name in dataset.names.all()]).tags))


@transaction.atomic
def restore(dataset: Asset, revision: Revision, actor: Actor) -> list[str]:
    """Bring back what people had written then. Returns the keys that YAML keeps as they are."""
    sql.take_lock(sql.Lock.CATALOG)
    curation = Curation.objects.filter(asset=dataset).first() or Curation()
    then, now = values_of(from_json(revision.written)), values_of(curation)
    differing = {key for key in then | now if then.get(key) != now.get(key)}
    values = {key: then.get(key) for key in differing.difference(curation.set_by_yaml)}
    edit(dataset, values, actor, None, f"a restore of {revision.recorded_at:%F %R} UTC")
    return sorted(differing - values.keys())
