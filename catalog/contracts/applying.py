"""Stores a contract's version, and binds its objects to datasets, monitors and checks."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from uuid import UUID

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit
from accounts.roles import Role
from catalog import sql
from catalog.assets.names import AmbiguousDataset, NoSuchDataset, find_dataset
from catalog.assets.restricting import closed_to, require
from catalog.checks.defining import retire_rules, save_rule
from catalog.checks.forms import CheckForm
from catalog.consumers.advising import advise
from catalog.contracts.rules import Rule, checks_of, freshness_of
from catalog.ingest.rejudging import judge_assets_again
from catalog.models import Asset, CheckRule, Contract, ContractVersion, Promise
from catalog.parsing import odcs
from catalog.schemas.compatibility import changes_between, structural
from catalog.warehouses.connecting import place_of
from headwater.redaction import redact_text

ENDED = ("retired",)
# It binds what was waiting for a dataset or a source. It vouches for nothing: see `save_rule`.
BINDER = Actor("contracts", Role.EDITOR)


@transaction.atomic
def apply_contract(
    path: str, text: str, actor: Actor, is_drafted: bool = False
) -> tuple[Contract, bool]:
    """Raises BadContract. Returns the contract, and whether anything changed."""
    sql.take_lock(sql.Lock.CATALOG)
    text, now = redact_text(text), timezone.now()
    read = odcs.read_contract(path, text)
    described = ("name", "version", "status", "purpose", "owner", "mode")
    values = {name: getattr(read, name) for name in described} | {"is_drafted": is_drafted}
    contract, _ = Contract.objects.update_or_create(key=read.id, defaults=values)
    latest = contract.versions.order_by("-id").first()
    is_new = latest is None or latest.text.split("\n") != text.replace("\r\n", "\n").split("\n")
    if is_new:
        platforms = dict(contract.promises.values_list("name", "dataset__platform"))
        changes = {
            each.name: changes_between(earlier, each.fields, platforms.get(each.name) or "")
            for each in read.objects
            if latest and (earlier := latest.fields_of(each.name)) is not None
        }
        ContractVersion.objects.create(
            contract=contract,
            version=read.version,
            text=text.replace("\r\n", "\n"),
            fields={
                each.name.casefold(): msgspec.to_builtins(each.fields) for each in read.objects
            },
            changes=[
                f"{name}: {change.in_words}" for name, found in changes.items() for change in found
            ],
            applied_at=now,
            applied_by=actor.name,
        )
        audit(actor, "contract.applied", read.name, version=read.version)
    is_rebound = bind(contract, read, actor, now)
    for promise in contract.promises.exclude(dataset=None) if is_new else ():
        advise(promise.dataset_id or 0, changes.get(promise.name, []), now)
    return contract, is_new or is_rebound


def bind(contract: Contract, read: odcs.Contract, actor: Actor, now: datetime) -> bool:
    objects = [] if read.status in ENDED else read.objects
    stored = {promise.name.casefold(): promise for promise in contract.promises.all()}
    kept = [stored.pop(each.name.casefold(), Promise(contract=contract)) for each in objects]
    for promise in stored.values():
        withdraw(promise, actor, now)
    changes = [
        _bind_object(promise, read, each, actor, now)
        for promise, each in zip(kept, objects, strict=True)
    ]
    return any(changes) or bool(stored)


def bind_waiting(now: datetime) -> None:
    """For contracts that came before their datasets, or before a source that reaches those."""
    for contract in Contract.objects.filter(promises__is_settled=False).distinct():
        with transaction.atomic():
            sql.take_lock(sql.Lock.CATALOG)
            read = odcs.read_contract(contract.name, contract.versions.latest("id").text)
            bind(contract, read, BINDER, now)


def withdraw(promise: Promise, actor: Actor, now: datetime) -> None:
    _retire_checks(promise.check_keys, actor)
    _judge_again(promise, now)
    promise.delete()


def dataset_for(read: odcs.Contract, of: odcs.Object) -> Asset:
    """By its name, narrowed by each server's database and schema if that is ambiguous."""
    datasets = Asset.objects.datasets().filter(kind="dataset")
    try:
        return find_dataset(datasets, of.physical_name, suggest=False)
    except AmbiguousDataset:
        for server in read.servers:
            place = [
                server.get(key) for key in ("database", "project", "catalog", "dataset", "schema")
            ]
            with suppress(NoSuchDataset):
                return find_dataset(
                    datasets, ".".join([*map(str, filter(None, place)), of.physical_name]), False
                )
        raise


def has_moved(promise: Promise, read: odcs.Contract, of: odcs.Object) -> bool:
    """Whether the object now names another table than the one that it is bound to."""
    if promise.dataset is None:
        return False
    try:
        return dataset_for(read, of).id != promise.dataset_id
    except AmbiguousDataset:  # A namesake has come since. It stays with the one that it matched.
        return False
    except NoSuchDataset:  # It may be the same name, given more fully.
        names = (promise.dataset.name, of.physical_name)
        shorter, longer = sorted((f".{name.casefold()}" for name in names), key=len)
        return not longer.endswith(shorter)


def _bind_object(
    promise: Promise, read: odcs.Contract, of: odcs.Object, actor: Actor, now: datetime
) -> bool:
    compared = ("name", "dataset_id", "schema", "max_age", "rules", "problem")
    before = [getattr(promise, name, None) for name in compared]
    promise.name, promise.description, promise.problem = of.name, of.description, ""
    promise.schema = msgspec.json.decode(msgspec.json.encode(of.fields))
    if promise.dataset and (promise.dataset.merged_into or has_moved(promise, read, of)):
        _judge_again(promise, now)
        promise.dataset = None
    if promise.dataset is None:
        promise.dataset, promise.problem = _free_dataset(read, of, actor, now)
    promise.max_age, rules = freshness_of(read, of)
    checks = list(checks_of(of, promise.dataset.name if promise.dataset else of.physical_name))
    promise.min_rows = max(
        (int(rule.terms.get("min", 0)) for rule in checks if rule.kind == "row_count"), default=None
    )
    _define_checks(promise, checks, actor)
    promise.rules = [[rule.words, rule.problem] for rule in (*rules, *checks)]
    promise.unchecked = [
        f"{rule.words}. {rule.problem}"
        for rule in (*rules, *checks)
        if rule.problem and rule.is_blocking
    ]
    is_runnable = any(rule.kind for rule in checks) and not promise.contract.is_drafted
    promise.is_settled = promise.dataset is not None and not (
        is_runnable and not place_of(promise.dataset)
    )
    promise.save()
    if has_changed := before != [getattr(promise, name) for name in compared]:
        _judge_again(promise, now)
    return has_changed


def _free_dataset(
    read: odcs.Contract, of: odcs.Object, actor: Actor, now: datetime
) -> tuple[Asset | None, str]:
    try:
        dataset = dataset_for(read, of)
    except NoSuchDataset as error:
        return None, str(error)
    other = Promise.objects.filter(dataset=dataset).select_related("contract").first()
    if other and not other.contract.is_drafted:
        return None, f"{dataset.name} is already covered by the contract {other.contract.name}."
    if other:  # A draft gives way to the real thing.
        changes = changes_between(other.fields, of.fields, dataset.platform)
        advise(dataset.id, structural(changes), now)
        other.contract.delete()
    return dataset, ""


def _define_checks(promise: Promise, rules: list[Rule], actor: Actor) -> None:
    keys = []
    for rule in (each for each in rules if each.kind):
        if promise.dataset is None:
            rule.problem = "It is bound to no dataset."
            continue
        terms = rule.terms | {"name": f"Contract: {rule.words}"[:160]}
        form = CheckForm(
            {k: v if isinstance(v, list) else str(v) for k, v in terms.items()},
            rule.kind,
            promise.dataset,
            actor,
        )
        if form.is_valid():
            check = form.rule()
            if not (actor is BINDER and UUID(str(check.check_key)) in promise.check_keys):
                save_rule(check, actor)
            keys.append(UUID(str(check.check_key)))
        else:
            rule.problem = str(next(iter(form.errors.values()))[0])
    _retire_checks({*promise.check_keys} - {*keys}, actor)
    promise.check_keys = keys


def _retire_checks(keys: Collection[UUID], actor: Actor) -> None:
    rules = CheckRule.objects.filter(check_key__in=keys, retired_at=None)
    require(actor is BINDER or not rules.filter(name__asset__in=closed_to(actor)).exists())
    retire_rules(rules, actor)


def _judge_again(promise: Promise, now: datetime) -> None:
    if promise.dataset_id:
        judge_assets_again([promise.dataset_id], now)
