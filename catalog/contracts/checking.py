"""What a proposed contract or dbt manifest would change, and for whom."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from catalog.assets.names import AmbiguousDataset, NoSuchDataset
from catalog.consumers.advising import consumers_of, needs
from catalog.contracts.applying import ENDED, dataset_for, has_moved
from catalog.contracts.rules import checks_of, freshness_of
from catalog.lineage.columns import Follower
from catalog.models import Asset, Contract, Kind, Promise
from catalog.models.assets import CONSUMING
from catalog.parsing import odcs
from catalog.schemas.compatibility import DEFAULT_MODE, Change, Field, changes_between, structural

NAMES_LISTED, COLUMNS_FOLLOWED = 50, 200


class Checked(Struct):
    dataset: str
    field: str
    kind: str
    change: str
    risk: str  # `low`, `review` or `high`.
    breaks_mode: str  # The mode that forbids it, if one does.
    is_blocking: bool
    consumers: list[dict[str, str]]
    models: list[str]
    dashboards: list[str]


class Report(Struct):
    changes: list[Checked] = []
    undetermined: list[str] = []  # What could not be told, each with the reason.
    notes: list[str] = []
    notified: list[str] = []


Proposed = list[tuple[Asset, list[Change]]]


def check_contract(read: odcs.Contract) -> tuple[Report, Proposed]:
    """By the mode in force, so that a change cannot loosen the rule that judges it."""
    report, proposed = Report(), []
    stored = Contract.objects.filter(key=read.id).first()
    versions = list(stored.versions.defer("text").order_by("-id")) if stored else []
    promises = {each.name.casefold(): each for each in stored.promises.all()} if stored else {}
    if stored and stored.mode != read.mode:
        report.notes.append(
            f"The mode changes from {stored.mode} to {read.mode}, for later changes."
        )
    for of in read.objects:
        promise = promises.pop(of.name.casefold(), None)
        dataset = promise.dataset if promise else None
        try:
            dataset = dataset or dataset_for(read, of)
        except AmbiguousDataset as error:
            report.undetermined.append(f"{of.name}: {error}")
        except NoSuchDataset:
            report.notes.append(f"{of.name} is no dataset yet, so nobody reads it.")
        earlier = [fields for each in versions if (fields := each.fields_of(of.name)) is not None]
        mode = stored.mode if stored and earlier else mode_of(dataset, read.mode)
        platform = dataset.platform if dataset else ""
        changes = (
            changes_between(earlier[0], of.fields, platform)
            if earlier
            else _against_today(dataset, of.fields, platform)
        )
        older = (c for fields in earlier[1:] for c in changes_between(fields, of.fields, platform))
        if mode.endswith("_TRANSITIVE"):
            changes = list(dict.fromkeys([*changes, *(c for c in older if c.breaks(mode))]))
        if promise and dataset and has_moved(promise, read, of):
            report.notes.append(f"{of.name} moves from {dataset.name} to {of.physical_name}.")
            changes = changes_between(promise.fields or [Field("*")], [])
        if promise:
            report.notes += _weakened(promise, read, of)
        report.changes += assess(dataset, of.name, changes, mode)
        proposed += [(dataset, changes)] if dataset else []
    for promise in promises.values():
        changes = changes_between(promise.fields, [])
        report.changes += assess(promise.dataset, promise.name, changes, promise.contract.mode)
        proposed += [(promise.dataset, changes)] if promise.dataset else []
    return report, proposed


def _weakened(promise: Promise, read: odcs.Contract, of: odcs.Object) -> Iterator[str]:
    """What it would no longer promise, beyond its fields."""
    if read.status in ENDED:
        yield f"{of.name}: The contract is retired, so nothing more is promised (needs a person)."
        return
    rules = [*freshness_of(read, of)[1], *checks_of(of, of.physical_name)]
    kept = {rule.words for rule in rules}
    for words, _ in promise.rules:
        if words not in kept:
            yield f"{of.name}: This rule changes or ends (needs a person): {words}."


def mode_of(dataset: Asset | None, default: str = DEFAULT_MODE) -> str:
    promise = getattr(dataset, "promise", None)
    return promise.contract.mode if promise and not promise.contract.is_drafted else default


def fields_of(dataset: Asset) -> list[Field]:
    return [Field(column.name, column.type) for column in dataset.columns]


def _against_today(dataset: Asset | None, fields: list[Field], platform: str) -> list[Change]:
    """With no earlier version: against the contract that covers it, or else its own columns."""
    promise = getattr(dataset, "promise", None)
    if promise and not promise.contract.is_drafted:
        return changes_between(promise.fields, fields, platform)
    before = promise.fields if promise else fields_of(dataset) if dataset else []
    return structural(changes_between(before, fields, platform)) if before else []


def assess(dataset: Asset | None, name: str, changes: Sequence[Change], mode: str) -> list[Checked]:
    registrations = consumers_of([dataset.id]) if dataset and changes else []
    checked, follower = [], Follower()
    for position, change in enumerate(changes):
        is_felt = change.kind not in ("added", "required")
        consumers = [each for each in registrations if is_felt and needs(each, change.field)]
        is_followed = dataset and is_felt and position < COLUMNS_FOLLOWED
        reached = (
            follower.spread_of(dataset.id, change.field).hops if dataset and is_followed else {}
        )
        names = (
            Asset.objects.filter(id__any=reached).order_by("leaf").values_list("name", flat=True)
        )
        is_blocking = change.breaks(mode) or (change.hurts_readers and bool(consumers))
        checked.append(
            Checked(
                dataset.name if dataset else name,
                change.field,
                change.kind,
                change.in_words,
                "high" if is_blocking else change.risk,
                mode if change.breaks(mode) else "",
                is_blocking,
                [{"name": each.consumer.name, "contact": each.contact} for each in consumers],
                list(names.filter(kind=Kind.DATASET)[:NAMES_LISTED]),
                list(names.filter(kind__in=CONSUMING)[:NAMES_LISTED]),
            )
        )
    return checked
