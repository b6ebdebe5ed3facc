"""What reading any facet of one event needs, and the facets that jobs and datasets share."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import msgspec

from catalog.parsing.facts import CheckOutcome, Claim, DatasetDetails, Evidence, Facts, JobDetails
from catalog.parsing.openlineage import facets
from catalog.parsing.openlineage.envelope import Facets, describe

F = TypeVar("F", bound=facets.Facet)
T = TypeVar("T")

MAX_LABEL_LENGTH = 200
MAX_BIGINT = 2**63 - 1


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape | None, strict=False)


def decode_facet(
    text: bytes | msgspec.Raw, name: str, shape: type[F], notes: list[str]
) -> F | None:
    try:
        facet: F | None = _decoder(shape).decode(text)
    except msgspec.ValidationError as error:
        notes.append(f"The {name} facet was not read ({describe(error)}).")
        return None
    return shape(deleted=True) if facet and facet.deleted else facet


@dataclass(slots=True)
class Reading:
    at: datetime
    event: str
    facts: Facts
    notes: list[str]

    def claim(self, value: T) -> Claim[T]:
        return Claim(self.at, self.event, value)

    def facet(self, sent: Facets, name: str, shape: type[F]) -> F | None:
        """None for a facet that is absent, null or malformed; an empty one for a deleted one."""
        if not sent or name not in sent:
            return None
        return decode_facet(sent[name], name, shape, self.notes)

    def describe(self, details: DatasetDetails | JobDetails, sent: Facets) -> list[facets.Tag]:
        """Read documentation, ownership and tags. Returns the tags as they were sent."""
        documentation = self.facet(sent, "documentation", facets.Documentation)
        # dbt sends an empty description for what is undocumented, which must not erase another's.
        if documentation and (documentation.description or documentation.deleted):
            details.description = self.claim(documentation.description or "")
        if ownership := self.facet(sent, "ownership", facets.Ownership):
            owners = [owner.name for owner in ownership.owners or () if owner.name]
            details.owners = self.claim([owner[:MAX_LABEL_LENGTH] for owner in owners])
        if tags := self.facet(sent, "tags", facets.Tags):
            details.tags = self.claim(labels([tag for tag in tags.tags or () if not tag.field]))
        return (tags and tags.tags) or []


def labels(tags: list[facets.Tag]) -> list[str]:
    """`pii` for a bare tag, and `tier:gold` for one with a value."""
    found = set()
    for tag in tags:
        if tag.key and tag.key != "openlineage_client_version":
            is_bare = tag.value in (None, "", "true", tag.key) or tag.value is True
            found.add(f"{tag.key}" if is_bare else f"{tag.key}:{tag.value}")
    return sorted(label[:MAX_LABEL_LENGTH] for label in found)


def count(number: int | None) -> int | None:
    """Drivers report -1 when they do not know."""
    return number if number is not None and 0 <= number <= MAX_BIGINT else None


def as_text(value: object) -> str:
    """Text where a producer sent something else: a list's lines, or else its JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return "" if value is None else msgspec.json.encode(value).decode()


def check_outcomes(sent: list[facets.Outcome | None] | None) -> list[CheckOutcome]:
    return [
        CheckOutcome(
            kind=as_text(outcome.assertion or outcome.expectation_type or outcome.type or "test"),
            result=_result(outcome),
            column=as_text(outcome.column),
            title=as_text(outcome.name),
            failure_count=_failure_count(outcome),
            evidence=_evidence(outcome),
        )
        for outcome in sent or ()
        if outcome and as_text(outcome.status).lower() not in ("skip", "skipped")
    ]


def _evidence(outcome: facets.Outcome) -> Evidence | None:
    try:
        return (outcome.evidence and msgspec.convert(outcome.evidence, Evidence)) or None
    except msgspec.ValidationError:
        return None


def _result(outcome: facets.Outcome) -> str:
    verdict = as_text(outcome.status if outcome.success is None else outcome.success).lower()
    if verdict in ("true", "pass", "success"):
        return "pass"
    if verdict not in ("false", "fail", "warn"):
        return "error"
    is_warning = verdict == "warn" or as_text(outcome.severity).lower() in ("warn", "warning")
    return "warn" if is_warning else "fail"


def _failure_count(outcome: facets.Outcome) -> int | None:
    """Where nothing is expected, as in dbt's tests, what was found is the failing rows."""
    actual = f"{outcome.actual}"
    is_count = f"{outcome.expected}" == "0" and actual.isdecimal() and len(actual) < 19
    return int(actual) if is_count else None
