"""Completes the dataset names that a producer knew only in part; see `headwater.naming`.

It happens on receipt and is written into the event, so that a replay means the same dataset.
"""

from typing import Any

import msgspec

from catalog.assets.names import AmbiguousDataset, NoSuchDataset, find_dataset, named_exactly
from catalog.models import Asset
from catalog.parsing.errors import BadEvent
from catalog.parsing.names import dataset_name
from catalog.parsing.openlineage.envelope import Envelope
from headwater.naming import NO_NAMESPACE, PARTIAL_NAME

MAX_NAMES_MATCHED = 200


def with_whole_names(body: bytes, envelope: Envelope, refuse_ambiguous: bool) -> bytes:
    partial = [
        (side, index)
        for side, datasets in (("inputs", envelope.inputs), ("outputs", envelope.outputs))
        for index, dataset in enumerate(datasets or ())
        if dataset.namespace == NO_NAMESPACE or PARTIAL_NAME in (dataset.facets or ())
    ]
    if not partial:
        return body
    event = msgspec.json.decode(body)
    for side, index in partial[:MAX_NAMES_MATCHED]:
        try:
            _complete(event[side][index])
        except AmbiguousDataset:
            if refuse_ambiguous:
                name = event[side][index]["name"]
                raise BadEvent(f"'{name}' could be several datasets; give its whole name") from None
        except NoSuchDataset:
            pass
    return msgspec.json.encode(event)


def _complete(sent: dict[str, Any]) -> None:
    candidates = Asset.objects.datasets()
    # Once a name stands for a dataset, it keeps doing so, whatever appears later.
    if named_exactly(candidates, sent["namespace"], sent["name"]).exists():
        return
    if sent["namespace"] != NO_NAMESPACE:
        namespace = dataset_name(sent["namespace"], "").namespace
        candidates = candidates.filter(names__namespace=namespace)
    found = find_dataset(candidates, sent["name"], suggest=False)
    sent.update(namespace=found.namespace, name=found.name)
