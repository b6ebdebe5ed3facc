"""Builds OpenLineage events and facets, and checks the values that go into them."""

import math
import operator
from datetime import UTC, date, datetime, time
from typing import Any, SupportsFloat, SupportsIndex

Json = dict[str, Any]
Moment = datetime | date | str

PRODUCER = "urn:headwater:sdk"
SPECIFICATION = "https://openlineage.io/spec"
STANDARD = {
    "dataQualityAssertions": ("1-1-0", "DataQualityAssertionsDatasetFacet"),
    "errorMessage": ("1-0-1", "ErrorMessageRunFacet"),
    "inputStatistics": ("1-0-0", "InputStatisticsInputDatasetFacet"),
    "jobType": ("2-0-4", "JobTypeJobFacet"),
    "nominalTime": ("1-0-1", "NominalTimeRunFacet"),
    "outputStatistics": ("1-0-2", "OutputStatisticsOutputDatasetFacet"),
    "ownership": ("1-0-1", "OwnershipJobFacet"),
    "parent": ("1-2-0", "ParentRunFacet"),
    "schema": ("1-2-0", "SchemaDatasetFacet"),
    "sourceCodeLocation": ("1-1-0", "SourceCodeLocationJobFacet"),
    "subset": ("1-0-0", "BaseSubsetDatasetFacet"),
    "tags": ("1-0-0", "TagsDatasetFacet"),
    "version": ("1-0-1", "DatasetVersionDatasetFacet"),
}
SCHEMA_URLS = {
    name: f"{SPECIFICATION}/facets/{version}/{title}.json#/$defs/{title}"
    for name, (version, title) in STANDARD.items()
} | {
    # Each is the `$id` of a file in `headwater/schemas/`.
    f"headwater_{name}": f"urn:headwater:facets:1-0-0:{name}"
    for name in ("context", "links", "measures", "process", "usage")
}


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def facet(name: str, /, **fields: Any) -> Json:
    """`{name: facet}`, to merge with others; nothing if it has nothing to say."""
    said = present(**fields)
    return {name: {"_producer": PRODUCER, "_schemaURL": SCHEMA_URLS[name], **said}} if said else {}


def event(kind: str, **fields: Any) -> Json:
    return {
        "eventTime": datetime.now(UTC).isoformat(),
        "producer": PRODUCER,
        "schemaURL": f"{SPECIFICATION}/2-0-2/OpenLineage.json#/$defs/{kind}",
        **fields,
    }


def text(value: object) -> str | None:
    return None if value is None else str(value)


def count(value: SupportsFloat | None) -> int | None:
    """Takes NumPy's numbers and Decimals too. Database drivers give -1 when they do not know."""
    given = -1 if value is None else number(value)
    if given != int(given):
        raise ValueError(f"{value} is not a whole number")
    return None if given < 0 else int(given)


def number(value: SupportsFloat) -> float:
    if isinstance(value, SupportsIndex):
        return operator.index(value)  # A float would round a large count.
    if not math.isfinite(float(value)):
        raise ValueError(f"{value} is not a finite number")
    return float(value)


def moment(value: Moment | None) -> str | None:
    """As on the server, a time without a zone is UTC."""
    if value is None:
        return None
    at = datetime.fromisoformat(value) if isinstance(value, str) else value
    if not isinstance(at, datetime):
        at = datetime.combine(at, time())
    return (at if at.tzinfo else at.replace(tzinfo=UTC)).isoformat()
