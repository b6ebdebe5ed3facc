"""Removes secrets from artifacts, in which a model named `tokens` is not a setting."""

from typing import Any

from headwater.redaction import redact

KEYED_BY_NAMES = {
    *("nodes", "sources", "macros", "docs", "exposures", "metrics", "groups", "selectors"),
    *("disabled", "parent_map", "child_map", "group_map", "saved_queries", "semantic_models"),
    *("unit_tests", "functions"),
}


def redact_artifacts(request: Any, hints: list[str]) -> Any:
    if not isinstance(request, dict):
        return request
    return {kind: _redact(artifact, KEYED_BY_NAMES, hints) for kind, artifact in request.items()}


def _redact(value: Any, sections: set[str], hints: list[str]) -> Any:
    if not isinstance(value, dict):
        return redact(value, hints)
    named = {
        key: {name: _redact(entry, {"columns"}, hints) for name, entry in section.items()}
        for key, section in value.items()
        if key in sections and isinstance(section, dict)
    }
    return redact({key: item for key, item in value.items() if key not in named}, hints) | named
