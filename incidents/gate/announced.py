"""Which breaking changes of schema a contract has announced, so that the gate stays open."""

from catalog.consumers.advising import consumers_of, needs
from catalog.models import Promise, SchemaChange
from catalog.schemas.compatibility import Field, change_of_type
from catalog.schemas.diffing import Difference
from incidents.models import Finding, FindingKind


def is_allowed_by_contract(finding: Finding) -> bool:
    if finding.kind != FindingKind.SCHEMA_CHANGED:
        return False
    promise = Promise.objects.filter(dataset=finding.dataset, contract__is_drafted=False).first()
    if not (promise and promise.fields):  # One that lists no field says nothing of them.
        return False
    changes = SchemaChange.objects.filter(dataset=finding.dataset, changed_at=finding.began_at)
    breaking = [each for change in changes for each in change.differences if each.is_breaking]
    return bool(breaking) and all(_is_allowed(each, promise) for each in breaking)


def _is_allowed(difference: Difference, promise: Promise) -> bool:
    name = difference.before if difference.kind == "renamed" else difference.column
    if field := _find(name, promise.fields):
        if difference.kind == "retyped" and field.shown_type:
            platform = promise.dataset.platform if promise.dataset else ""
            left = change_of_type(name, field.shown_type, difference.after, platform)
            return not (left and left.hurts_readers)
        return difference.kind == "nullability" and not field.is_required
    if not any(needs(each, name) for each in consumers_of([promise.dataset_id or 0])):
        return True
    # Its consumers were told when a version dropped it. One never listed was never announced.
    versions = promise.contract.versions.defer("text")
    return any(_find(name, each.fields_of(promise.name) or []) for each in versions)


def _find(name: str, fields: list[Field]) -> Field | None:
    return next((each for each in fields if each.name.casefold() == name.casefold()), None)
