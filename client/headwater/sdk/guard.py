"""Keeps the SDK's troubles out of the job that it reports on."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from typing import ParamSpec

from headwater.redaction import redact_text

P = ParamSpec("P")

log = logging.getLogger("headwater")
# Each is also told of every problem, repeated or not; see `headwater.testing`.
listeners: list[Callable[[str], None]] = []


def warn(problem: str) -> None:
    for listener in listeners:
        listener(problem)
    _log_once(problem)


@lru_cache(maxsize=256)  # A mistake inside a loop must not flood the job's log.
def _log_once(problem: str) -> None:
    log.warning("Headwater: %s", redact_text(problem))


@contextmanager
def guarded(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn(f"{what} was not recorded: {error}")


def never_raises(function: Callable[P, None]) -> Callable[P, None]:
    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> None:
        with guarded(f"{function.__name__}()"):
            function(*arguments, **keywords)

    return call
