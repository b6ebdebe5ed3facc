"""Removes passwords and tokens from text and from decoded JSON."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import re2

from headwater import secret_patterns as patterns

MASK = "***"

# Text is searched a block at a time, because a regex call stalls every other thread.
BLOCK = 64_000
_REACH = 12_000  # How far past its block a pattern may look: the longest label and quoted value.
_NAME_ENDING = 200

_HINTS = [*(hint for hint, _ in patterns.RULES), patterns.NAME_HINT]
_HINT_SEARCH = re2.Set.SearchSet()  # One pass for all of them.
for _hint in _HINTS:
    _HINT_SEARCH.Add(f"(?i){_hint}")
_HINT_SEARCH.Compile()

# Under these keys the names are a table's columns, a DAG's tasks or dbt's nodes, not settings.
_KEYED_BY_USER_NAMES = {
    *("fields", "columns", "columnMetrics", "tasks", "tasksState", "taskTree"),
    *("nodes", "sources", "parent_map", "child_map", "group_map", "disabled", "macros", "docs"),
    *("exposures", "metrics", "groups", "semantic_models", "saved_queries", "unit_tests"),
    *("selectors", "functions"),
}
_LISTS_OF_NAMES = {"sources", "refs"}  # dbt writes these as pairs, such as [source, table].
_VALUE_KEYS = {"value", "Value", "VALUE"}
_NAME_KEYS = ("name", "Name", "NAME", "key", "Key", "KEY")


def hints_in(encoded_json: bytes) -> list[str]:
    """The hints in JSON that has no needless escapes. With none, it holds no secret we know."""
    return [_HINTS[index] for index in _HINT_SEARCH.Match(encoded_json) or ()]


def redact_text(text: str, hints: list[str] = _HINTS) -> str:
    pieces: list[str] = []
    done = 0
    for block in range(0, len(text), BLOCK):
        for start, end in sorted(_secrets_in(text, max(block, done), block + BLOCK, hints)):
            if start > done or not pieces:
                pieces.append(text[done:start])
            done = max(done, end)
    return MASK.join([*pieces, text[done:]]) if pieces else text


def redact(value: Any, hints: list[str] = _HINTS) -> Any:
    """Decoded JSON without its secrets. `hints` narrows the search; see `hints_in`.

    `value` is not changed. Its parts that hold no secret are shared with the result, not copied.
    """
    if isinstance(value, str):
        return redact_text(value, hints)
    if isinstance(value, dict):
        return _redact_object(value, hints) if value else value
    return _redact_list(value, hints) if isinstance(value, list | tuple) else value


def _secrets_in(text: str, start: int, stop: int, hints: list[str]) -> Iterator[tuple[int, int]]:
    """Where the secrets are whose match begins from `start` to `stop`. They may end later."""
    limit = stop + _REACH
    for index in _HINT_SEARCH.Match(text[start:limit].encode(errors="replace")) or ():
        if _HINTS[index] == patterns.NAME_HINT or _HINTS[index] not in hints:
            continue
        _, pattern = patterns.RULES[index]
        for found in pattern.finditer(text, start, limit):
            if found.start() >= stop:
                break
            whole = pattern.match(text, found.start()) if found.end() == limit else found
            if whole and whole["secret"] and (span := _bare_span(whole))[0] < span[1]:
                yield span


def _bare_span(found: re.Match[str]) -> tuple[int, int]:
    start, end = found.span("secret")
    if quoted := patterns.QUOTED_VALUE.fullmatch(found.string, start, end):
        return quoted.span("inside")
    # Punctuation that ends an unquoted value belongs to the sentence around it.
    secret = found["secret"]
    return start + secret.startswith(("'", '"')), start + len(secret.rstrip(",)]"))


def _redact_list(items: Any, hints: list[str], has_pairs: bool = True) -> Any:
    redacted, previous = items, None
    for index, item in enumerate(items):
        if _is_secret_flag(previous):
            new = _mask_whole(item)
        elif has_pairs and _is_secret_pair(item):
            new = [redact_text(item[0], hints), _mask_whole(item[1])]
        else:
            new = redact(item, hints)
        if new is not item:
            redacted = list(items) if redacted is items else redacted
            redacted[index] = new
        previous = item
    return redacted


def _redact_object(value: dict[str, Any], hints: list[str], by_user: bool = False) -> Any:
    redacted, renamed = value, {}
    for key, item in value.items():
        if isinstance(item, dict) and (by_user or key in _KEYED_BY_USER_NAMES):
            new = _redact_object(item, hints, by_user=not by_user)
        elif isinstance(item, list) and (key in _LISTS_OF_NAMES or (by_user and "." in key)):
            new = _redact_list(item, hints, has_pairs=False)
        elif _is_secret_entry(value, key):
            new = _mask_whole(item)
        else:
            new = redact(item, hints)
        if new is not item:
            redacted = dict(value) if redacted is value else redacted
            redacted[key] = new
        if not (key.isidentifier() and len(key) < 20) and (name := redact_text(key, hints)) != key:
            renamed[key] = name
    return _rename(redacted, renamed) if renamed else redacted


def _rename(value: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for place, (key, item) in enumerate(value.items(), 1):
        name = names.get(key, key)
        while name in renamed:  # Keys that differed only in their secret stay two entries.
            name = f"{name} ({place})"
        renamed[name] = item
    return renamed


def _is_secret_entry(value: dict[str, Any], key: str) -> bool:
    if key in _VALUE_KEYS:  # Settings also come as {"name": "DB_PASSWORD", "value": "..."}.
        return any(_is_secret(value.get(name), value[key]) for name in _NAME_KEYS)
    return _is_secret(key, value[key])


def _is_secret(name: Any, item: Any) -> bool:
    if not isinstance(name, str):
        return False
    if isinstance(item, str):
        is_named = _is_named(patterns.SECRET_NAME, name) or _is_named(patterns.DOUBTFUL_NAME, name)
        return is_named and item.lower() not in patterns.ANSWERS
    is_number = isinstance(item, int | float)  # `max_tokens` is a count.
    return _is_named(patterns.PASSWORD_NAME if is_number else patterns.SECRET_NAME, name)


def _is_secret_flag(item: Any) -> bool:
    is_flag = isinstance(item, str) and item.startswith("--") and "=" not in item
    return is_flag and _is_named(patterns.SECRET_NAME, item)


def _is_secret_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and _is_secret(*item)


def _is_named(pattern: re.Pattern[str], name: str) -> bool:
    return _is_found(pattern.search, name[-_NAME_ENDING:])


@lru_cache(maxsize=10_000)
def _is_found(search: Callable[[str], object], name: str) -> bool:
    return search(name) is not None


def _mask_whole(value: Any) -> Any:
    if isinstance(value, dict):
        masked: Any = {key: _mask_whole(item) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        masked = [_mask_whole(item) for item in value]
    else:
        return value if value is None or isinstance(value, bool) or value == "" else MASK
    return value if masked == value else masked
