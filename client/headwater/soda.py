"""Reads the results of Soda Core 4, which gives them only to Python."""

import json
from pathlib import Path
from typing import Any

from headwater.check_results import CheckResult, Result, checks_event

RESULTS: dict[str, Result] = {"PASSED": "pass", "WARN": "warn", "FAILED": "fail"}
COUNTS = {
    "missing": "missing_count",
    "invalid": "invalid_count",
    "duplicate": "duplicate_count",
    "failed_rows": "failed_rows_count",
}


def save_results(session: Any, path: str | Path, namespace: str | None = None) -> None:
    """Write what `verify_contract_locally` returned as a file for `headwater import`."""
    events = [
        _event(verification, namespace) for verification in session.contract_verification_results
    ]
    Path(path).write_text(json.dumps(events), encoding="utf-8")


def _event(verification: Any, namespace: str | None) -> dict[str, Any]:
    contract = verification.contract
    results = [
        _result(result)
        for result in verification.check_results
        if result.outcome.name != "EXCLUDED"
    ]
    # A contract that could not be verified has no results, which must not look like no faults.
    could_run = bool(results) or not verification.has_errors
    results.append(CheckResult("contract_verified", "pass" if could_run else "error"))
    dataset = ".".join([*contract.dataset_prefix, contract.dataset_name])
    return checks_event(
        "soda", "contract", dataset, namespace, verification.ended_timestamp, results
    )


def _result(result: Any) -> CheckResult:
    check = result.check
    count = (result.diagnostic_metric_values or {}).get(COUNTS.get(check.type))
    return CheckResult(
        kind=check.type,
        result=RESULTS.get(result.outcome.name, "error"),
        column=check.column_name,
        title=" ".join(filter(None, [check.name, check.qualifier])),
        failure_count=None if count is None else int(count),
    )
