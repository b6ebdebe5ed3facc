"""Check results from other tools, as OpenLineage events that hold no sample values."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from headwater.naming import NO_NAMESPACE, PARTIAL_NAME

Result = Literal["pass", "warn", "fail", "error"]


@dataclass(frozen=True)
class CheckResult:
    kind: str
    result: Result
    column: str | None = None
    title: str | None = None
    failure_count: int | None = None


def checks_event(
    tool: str,
    suite: str,
    dataset: str,
    namespace: str | None,
    at: datetime,
    results: list[CheckResult],
) -> dict[str, Any]:
    """One run of a suite on one dataset. The same results give the same event."""
    tested = {
        "namespace": namespace or NO_NAMESPACE,
        "name": dataset,
        "facets": {PARTIAL_NAME: {}},
        "inputFacets": {"dataQualityAssertions": {"assertions": list(map(_assertion, results))}},
    }
    kind = {"processingType": "BATCH", "integration": tool.upper(), "jobType": "TEST"}
    event = {
        "eventType": "COMPLETE",
        "eventTime": at.isoformat(),
        "producer": tool,
        "job": {"namespace": tool, "name": f"{dataset}: {suite}", "facets": {"jobType": kind}},
        "inputs": [tested],
    }
    run_id = UUID(bytes=hashlib.sha256(json.dumps(event).encode()).digest()[:16])
    return event | {"run": {"runId": str(run_id)}}


def _assertion(check: CheckResult) -> dict[str, Any]:
    counted = {"expected": "0", "actual": str(check.failure_count)}
    return {
        "assertion": check.kind,
        "column": check.column,
        "name": check.title,
        "success": None if check.result == "error" else check.result == "pass",
        "severity": "warn" if check.result == "warn" else "error",
        **({} if check.failure_count is None else counted),
    }
