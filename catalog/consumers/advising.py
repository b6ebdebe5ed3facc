"""Tells each consumer, once, of a change to a field that it needs."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from catalog.lineage.columns import is_same_data
from catalog.models import Advisory, Registration, SchemaChange
from catalog.parsing.digests import key_of
from catalog.schemas.compatibility import Change, change_of_type
from catalog.schemas.diffing import Difference
from catalog.schemas.types import parse_type

# The same change after this long is news again: it was undone, and has come back.
REMEMBERED_FOR = timedelta(days=90)


def consumers_of(dataset_ids: Collection[int]) -> list[Registration]:
    approved = Registration.objects.filter(dataset__id__any=dataset_ids).exclude(approved_at=None)
    return list(approved.select_related("consumer").order_by("consumer__leaf"))


def needs(registration: Registration, field: str) -> bool:
    """One that ticked no field needs them all."""
    return not registration.fields or any(is_same_data(field, each) for each in registration.fields)


def advise(
    dataset_id: int, changes: Iterable[Change], now: datetime, is_proposed: bool = False
) -> list[str]:
    """Returns the names of the consumers for whom any of it is news."""
    told = [change for change in changes if change.kind not in ("added", "required")]
    return [
        registration.consumer.name
        for registration in (consumers_of([dataset_id]) if told else ())
        if _raise(registration, told, now, is_proposed)
    ]


def advise_of_landed(since: dict[int, datetime], now: datetime) -> None:
    """Of what the datasets' own schemas show, whether or not a contract said so first."""
    registrations = consumers_of(since)
    if not registrations:
        return
    earliest = max(min(since[each.dataset_id] for each in registrations), now - timedelta(days=7))
    landed = SchemaChange.objects.filter(
        dataset__in={r.dataset_id for r in registrations}, changed_at__gte=earliest
    )
    for change in landed.order_by("changed_at"):
        changes = list(filter(None, map(_as_change, change.differences)))
        for each in registrations:
            if each.dataset_id == change.dataset_id and each.registered_at <= change.changed_at:
                _raise(each, changes, now, is_proposed=False)


def _raise(
    registration: Registration, changes: list[Change], now: datetime, is_proposed: bool
) -> bool:
    registration.advisories.filter(raised_at__lt=now - REMEMBERED_FOR).delete()
    known = {str(key) for key in registration.advisories.values_list("key", flat=True)}
    wanted = {_key_of(change): change for change in changes if needs(registration, change.field)}
    new = [
        Advisory(
            registration=registration,
            key=key,
            text=change.in_words,
            is_proposed=is_proposed,
            raised_at=now,
        )
        for key, change in wanted.items()
        if key not in known
    ]
    return bool(Advisory.objects.bulk_create(new, ignore_conflicts=True))


def _key_of(change: Change) -> str:
    """The same whoever spelt the type: a contract's int64 is a warehouse's bigint."""
    if change.kind in ("widened", "narrowed", "retyped"):
        after = parse_type(change.after)
        return key_of(change.field.casefold(), str(after[:3]))
    return key_of(change.field.casefold(), change.kind, change.after)


def _as_change(difference: Difference) -> Change | None:
    if difference.kind == "retyped":
        return change_of_type(difference.column, difference.before, difference.after)
    if difference.kind in ("removed", "renamed"):
        return Change(
            "removed", difference.column if difference.kind == "removed" else difference.before
        )
    return (
        Change("optional", difference.column)
        if difference.kind == "nullability" and difference.is_breaking
        else None
    )
