"""A check's result, as an entry of the `dataQualityAssertions` facet."""

from typing import Literal, SupportsFloat, TypedDict

from headwater.sdk.facets import Json, count, number, present, text
from headwater.sdk.guard import guarded


class CheckOptions(TypedDict, total=False):
    column: str | None
    name: str | None
    failure_count: int | None
    severity: Literal["error", "warn"]


def assertion(
    kind: str,
    passed: bool,
    column: str | None = None,
    name: str | None = None,
    failure_count: int | None = None,
    severity: str = "error",
) -> Json:
    # A mistake must not lose the result, or the last pass would stand. No verdict is an error.
    verdict = failures = None
    with guarded("The verdict"):
        # Any other value that is true, such as "failed" or 12 bad rows, would read as a pass.
        if passed not in (True, False):
            raise TypeError(f"`passed` must be True or False, not {passed!r}")
        verdict = bool(passed)
    with guarded("`failure_count`"):
        failures = text(count(failure_count))
    return present(
        assertion=str(kind),
        success=verdict,
        column=text(column),
        name=text(name),
        severity=str(severity),
        expected=failures and "0",
        actual=failures,
    )


def reconciliation(
    expected: SupportsFloat, actual: SupportsFloat, tolerance: SupportsFloat, name: str | None
) -> Json:
    compared = {"expected": str(expected), "actual": str(actual)}
    with guarded("The verdict of reconcile()"):
        agrees = abs(number(actual) - number(expected)) <= number(tolerance)
        params = {"params": {"tolerance": number(tolerance)}}
        return assertion("reconciliation", agrees, name=name) | compared | params
    return present(assertion="reconciliation", name=text(name), **compared)
