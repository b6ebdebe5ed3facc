"""A check's result, as an entry of the `dataQualityAssertions` facet."""

from typing import Literal, SupportsFloat, TypedDict

from headwater.sdk.facets import Json, count, number, present, text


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
    # Any other value that is true, such as "failed" or 12 bad rows, would read as a pass.
    if passed not in (True, False):
        raise TypeError(f"`passed` must be True or False, not {passed!r}")
    failures = text(count(failure_count))
    return present(
        assertion=str(kind),
        success=bool(passed),
        column=text(column),
        name=text(name),
        severity=str(severity),
        expected=failures and "0",
        actual=failures,
    )


def reconciliation(
    expected: SupportsFloat, actual: SupportsFloat, tolerance: SupportsFloat, name: str | None
) -> Json:
    agrees = abs(number(actual) - number(expected)) <= number(tolerance)
    return assertion("reconciliation", agrees, name=name) | {
        "expected": str(expected),
        "actual": str(actual),
        "params": {"tolerance": number(tolerance)},
    }
