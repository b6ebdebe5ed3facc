from typing import Literal, NamedTuple

from catalog.models import Asset

Answer = Literal["yes", "no", "unknown"]
REASONS_GIVEN = 20


class Reason(NamedTuple):
    kind: str
    text: str
    answer: Answer = "no"
    can_pass: bool = False  # It may go away if the caller waits.


def prefix_for(other: Asset | None, dataset: Asset) -> str:
    return "" if other is None or other.id == dataset.id else "Upstream: "
