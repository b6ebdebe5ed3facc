"""Names a dataset, and gathers what one run says of it."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NamedTuple, TypedDict, get_args

from headwater.redaction import redact_text
from headwater.sdk import surroundings
from headwater.sdk.facets import Json, Moment, count, facet, moment, present, text
from headwater.sdk.guard import guarded

Reference = str | os.PathLike[str]
Side = Literal["input", "output"]
VersionKind = Literal["snapshot", "object", "fingerprint", "lakefs"]

_ADDRESS = re.compile(r"([a-z][a-z0-9+.:-]*://[^/]*)/?(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Version:
    """A table's snapshot id, a file's object version or fingerprint, or a lakeFS commit."""

    id: str | int
    kind: VersionKind = "snapshot"
    branch: str | None = None


@dataclass(frozen=True)
class Partition:
    key: str
    min_time: Moment | None = None
    max_time: Moment | None = None
    checksum: str | None = None
    rows: int | None = None


class Details(TypedDict, total=False):
    rows: int | None
    size_bytes: int | None
    rejected_rows: int | None
    version: Version | str | int | None
    schema: Mapping[str, object] | None
    schema_version: str | int | None
    partitions: Iterable[Partition] | None
    offsets: Mapping[Any, tuple[int | str, int | str]] | None
    lag_records: int | None
    lag: timedelta | None


class Name(NamedTuple):
    namespace: str
    name: str


def name_of(dataset: Reference, namespace: str | None) -> Name:
    """By OpenLineage's naming, so that it is the dataset which other tools report."""
    name = os.fspath(dataset).removeprefix("file://")
    if isinstance(dataset, os.PathLike) or name.startswith(("/", "./", "../")):
        return Name("file", os.path.abspath(name))  # noqa: PTH100 (a symlink keeps its name)
    # Once split at its slash, a password would no longer look like one.
    if address := _ADDRESS.fullmatch(redact_text(name)):
        namespace, name = address.groups()
    if not name:
        raise ValueError(f"'{dataset}' has no dataset's name in it")
    namespace = namespace or surroundings.setting("HEADWATER_NAMESPACE")
    return Name(str(namespace or surroundings.default_namespace()), name)


def assertions_facet(assertions: Iterable[Json]) -> Json:
    return facet("dataQualityAssertions", assertions=list(assertions))


def describe(name: Name, side: Side, said: Json, assertions: Iterable[Json] = ()) -> Json:
    """An entry of an event's `inputs` or `outputs`. `said` is from `read_details`."""
    version = said.get("version", {})
    partitions = list(said.get("partitions", {}).values())
    of_dataset = (
        facet("version", datasetVersion=version.get("id"))
        | facet("schema", fields=said.get("schema"))
        | _environment_tag(name)
    )
    of_run = (
        facet(f"{side}Statistics", rowCount=said.get("rows"), size=said.get("size_bytes"))
        | facet("subset", **{f"{side}Condition": _subset(partitions)})
        | assertions_facet(assertions)
        | facet(
            "headwater_usage",
            version=version,
            schemaVersion=said.get("schema_version"),
            rejectedRows=said.get("rejected_rows"),
            partitions=partitions,
            offsets=said.get("offsets"),
            lagRecords=said.get("lag_records"),
            lagSeconds=said.get("lag"),
        )
    )
    return name._asdict() | present(**{"facets": of_dataset, f"{side}Facets": of_run})


def read_details(details: Details, earlier: Json) -> Json:
    """What is now known. A bad value is left out alone, and partitions and offsets add up."""
    said = dict(earlier)
    for name, value in details.items():
        with guarded(f"A dataset's `{name}`"):
            if name not in _READERS:
                raise TypeError(f"expected one of {', '.join(_READERS)}")
            if value is not None:
                said[name] = _READERS[name](value)
    said["partitions"] = earlier.get("partitions", {}) | said.get("partitions", {})
    # A run that reads batch after batch has covered them all, and must not seem to skip any.
    began = {each["partition"]: each for each in earlier.get("offsets", ())}
    said["offsets"] = list(
        (
            began
            | {
                each["partition"]: each | {"start": began.get(each["partition"], each)["start"]}
                for each in said.get("offsets", ())
            }
        ).values()
    )
    return said


def _environment_tag(name: Name) -> Json:
    """Only where the SDK chose the namespace: a developer's run may read production's tables."""
    environment = surroundings.environment()
    if environment == surroundings.PRODUCTION or name.namespace != surroundings.default_namespace():
        return {}
    return facet("tags", tags=[{"key": "environment", "value": environment}])


def _subset(partitions: list[Json]) -> Json | None:
    listed = [
        {"identifier": key, "dimensions": dict(re.findall(r"([^/=]+)=([^/]*)", key))}
        for key in (partition["key"] for partition in partitions)
    ]
    return {"type": "partition", "partitions": listed} if listed else None


def _version(given: Version | str | int) -> Json:
    version = given if isinstance(given, Version) else Version(given)
    if version.kind not in get_args(VersionKind):
        raise ValueError(f"its kind must be one of {', '.join(get_args(VersionKind))}")
    return present(id=str(version.id), kind=version.kind, branch=text(version.branch))


def _partitions(partitions: Iterable[Partition]) -> Json:
    return {
        str(each.key): present(
            key=str(each.key),
            minTime=moment(each.min_time),
            maxTime=moment(each.max_time),
            checksum=text(each.checksum),
            rowCount=count(each.rows),
        )
        for each in partitions
    }


def _schema(columns: Mapping[str, object]) -> list[Json]:
    return [present(name=str(name), type=text(kind)) for name, kind in columns.items()]


def _offsets(offsets: Mapping[Any, tuple[int | str, int | str]]) -> list[Json]:
    return [
        {"partition": str(partition), "start": str(start), "end": str(end)}
        for partition, (start, end) in offsets.items()
    ]


_READERS: dict[str, Any] = {
    "rows": count,
    "size_bytes": count,
    "rejected_rows": count,
    "version": _version,
    "schema": _schema,
    "schema_version": str,
    "partitions": _partitions,
    "offsets": _offsets,
    "lag_records": count,
    "lag": timedelta.total_seconds,
}
