"""The five-field load event, which is shorthand for one succeeded OpenLineage run."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from catalog.parsing.digests import digest
from catalog.parsing.errors import BadEvent
from catalog.parsing.openlineage.envelope import MAX_NAME_LENGTH, describe
from catalog.parsing.openlineage.reading import MAX_BIGINT
from catalog.parsing.times import parse_time
from headwater.naming import NO_NAMESPACE

Text = Annotated[str, Meta(pattern=r"\S", max_length=MAX_NAME_LENGTH // 4)]

JOB_NAMESPACE = "loads"


class Load(Struct, forbid_unknown_fields=True):
    dataset: Text
    ingestion_time: str
    namespace: Text | None = None
    source: Text | None = None
    schema_version: Text | int | None = None
    record_count: Annotated[int, Meta(ge=0, le=MAX_BIGINT)] | None = None


_DECODER = msgspec.json.Decoder(Load, strict=False)


def as_openlineage(body: bytes) -> bytes:
    try:
        load = _DECODER.decode(body)
        load.ingestion_time = parse_time(load.ingestion_time).isoformat()
    except msgspec.ValidationError as error:
        raise BadEvent(describe(error)) from None
    except ValueError:
        raise BadEvent("ingestion_time: expected ISO 8601, such as 2026-01-20T10:00Z") from None

    output = _dataset(load.dataset, load.namespace)
    if load.record_count is not None:
        output["outputFacets"] = {"outputStatistics": {"rowCount": load.record_count}}
    version = load.schema_version
    tags = [] if version is None else [{"key": "schema_version", "value": version}]
    event = {
        "eventType": "COMPLETE",
        "eventTime": load.ingestion_time,
        "producer": "load events",
        # The same load sent twice is the same run.
        "run": {"runId": digest(msgspec.json.encode(load)), "facets": {"tags": {"tags": tags}}},
        # A job for each source, so that two sources of one dataset both keep their edge.
        "job": {
            "namespace": JOB_NAMESPACE,
            "name": " to ".join(filter(None, [load.source, load.dataset])),
        },
        "inputs": [_dataset(load.source, None)] if load.source else [],
        "outputs": [output],
    }
    return msgspec.json.encode(event)


def _dataset(text: str, namespace: str | None) -> dict[str, Any]:
    address = re.fullmatch(r"(\w[\w+.-]*://[^/]+)/(.+)", text)
    namespace, name = address.groups() if address and not namespace else (namespace, text.strip())
    return {"namespace": namespace or NO_NAMESPACE, "name": name}
