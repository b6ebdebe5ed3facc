"""Reads Great Expectations' validation results, of versions 0.x and 1.x.

Only names, verdicts and counts are declared below, so no value from the data is even read.
"""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from headwater.check_results import CheckResult, Result, checks_event


class _Arguments(Struct):
    column: str | None = None
    column_A: str | None = None


class _Configuration(Struct):
    type: str | None = None
    expectation_type: str | None = None
    severity: str | None = None
    kwargs: _Arguments = field(default_factory=_Arguments)


class _Counts(Struct):
    unexpected_count: int | None = None


class _Expectation(Struct):
    expectation_config: _Configuration
    success: bool | None = None
    result: _Counts | None = None
    exception_info: dict[str, Any] | None = None


class _Batch(Struct):
    table_name: str | None = None
    table: str | None = None
    schema_name: str | None = None
    schema: str | None = None
    data_asset_name: str | None = None
    path: str | None = None


class _Meta(Struct):
    expectation_suite_name: str | None = None
    data_asset_name: str | None = None
    validation_time: str | None = None
    batch_spec: _Batch | None = None
    batch_kwargs: _Batch | None = None
    active_batch_definition: _Batch | None = None


class _Validation(Struct):
    """One validation, or a checkpoint's or an operator's collection of them."""

    meta: _Meta = field(default_factory=_Meta)
    suite_name: str | None = None
    results: list[_Expectation] = []
    run_results: "dict[str, _Validation]" = {}
    validation_result: "_Validation | None" = None


def events_from(document: bytes, namespace: str | None, saved_at: datetime) -> list[dict[str, Any]]:
    """`saved_at` stands in for a result with no time of its own. Raises ValueError."""
    whole = msgspec.json.decode(document, type=_Validation, strict=False)
    validations = [each.validation_result or each for each in whole.run_results.values()] or [whole]
    events = []
    for validation in validations:
        if not validation.results:
            raise ValueError("it has no results")
        meta = validation.meta
        suite = validation.suite_name or meta.expectation_suite_name or "default"
        at = datetime.fromisoformat(meta.validation_time) if meta.validation_time else saved_at
        results = _results(validation.results, suite)
        at = at if at.tzinfo else at.replace(tzinfo=UTC)
        dataset = _dataset(meta) or suite
        events.append(checks_event("great_expectations", suite, dataset, namespace, at, results))
    return events


def _dataset(meta: _Meta) -> str | None:
    batch = meta.batch_spec or meta.batch_kwargs or _Batch()
    if table := batch.table_name or batch.table:
        return ".".join(filter(None, [batch.schema_name or batch.schema, table]))
    asset = (meta.active_batch_definition or batch).data_asset_name
    return asset or meta.data_asset_name or batch.path


def _results(expectations: list[_Expectation], suite: str) -> list[CheckResult]:
    seen: Counter[tuple[str, str | None]] = Counter()
    results = []
    for expectation in expectations:
        config = expectation.expectation_config
        kind = config.type or config.expectation_type or "expectation"
        column = config.kwargs.column or config.kwargs.column_A
        # A suite may expect the same kind of thing of a column twice.
        seen[kind, column] += 1
        title = suite if seen[kind, column] == 1 else f"{suite} ({seen[kind, column]})"
        count = expectation.result.unexpected_count if expectation.result else None
        results.append(CheckResult(kind, _verdict(expectation), column, title, count))
    return results


def _verdict(expectation: _Expectation) -> Result:
    # Either one record, or one for each metric.
    info = expectation.exception_info or {}
    records = [info, *(record for record in info.values() if isinstance(record, dict))]
    if expectation.success is None or any(record.get("raised_exception") for record in records):
        return "error"
    is_mild = (expectation.expectation_config.severity or "").lower() in ("warning", "info")
    return "pass" if expectation.success else "warn" if is_mild else "fail"
