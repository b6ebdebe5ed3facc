"""Asks whether a dataset may be read. Unlike the rest of the SDK, this is meant to stop a job."""

import time
from dataclasses import dataclass
from typing import Literal

from headwater.connection import Connection
from headwater.errors import CannotDo

LONGEST_PAUSE_SECONDS = 2.0


class GateClosed(Exception):
    pass


@dataclass(frozen=True)
class Verdict:
    """True only for a yes."""

    dataset: str
    answer: Literal["yes", "no", "unknown"]
    reasons: list[str]
    overridden_by: str | None = None

    def __bool__(self) -> bool:
        return self.answer == "yes"

    def __str__(self) -> str:
        words = {"yes": "may be read", "no": "must not be read", "unknown": "cannot be vouched for"}
        override = (
            f", by an override of {self.overridden_by}" if self and self.overridden_by else ""
        )
        return "\n- ".join([f"{self.dataset} {words[self.answer]}{override}.", *self.reasons])

    def require(self) -> None:
        if not self:
            raise GateClosed(str(self))


def gate(dataset: str, *, partition: str = "", wait: bool = False, timeout: float = 300) -> Verdict:
    """With `wait`, for the events sent so far and their checks, up to `timeout` seconds."""
    asked, began = {"dataset": dataset, "partition": partition}, time.monotonic()
    try:
        if wait and not _has_sent_everything(timeout):
            return Verdict(
                dataset, "unknown", ["Events from this machine have not been delivered."]
            )
        server = Connection.from_environment()
        found = server.call("GET", "/gate", params=asked)
        asked["after"] = found["now"]
        while wait:
            found, waited = server.call("GET", "/gate", params=asked), time.monotonic() - began
            if found["is_settled"]:
                break
            if waited >= timeout:
                reasons = [
                    f"Gave up after {timeout:g} s.",
                    *(each["text"] for each in found["reasons"]),
                ]
                return Verdict(found["dataset"], "unknown", reasons)
            time.sleep(min(0.1 + waited / 10, LONGEST_PAUSE_SECONDS))
    except CannotDo as error:
        return Verdict(dataset, "unknown", [error.message])
    reasons = [each["text"] for each in found["reasons"]]
    return Verdict(found["dataset"], found["answer"], reasons, found["overridden_by"])


def _has_sent_everything(timeout: float) -> bool:
    from headwater.sdk.delivery import flush  # Only a caller that waits needs the SDK.

    return bool(flush(timeout))
