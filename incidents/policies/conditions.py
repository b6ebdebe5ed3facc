"""Conditions, in CEL. Its library is loaded only where a condition is first met."""

import re
from collections.abc import Mapping
from datetime import timedelta
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

from incidents.policies.signals import SIGNALS

MAX_LENGTH = 2_000
TEXT = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
# What people bring from SQL, Python, YAML's durations and word processors.
SYNTAX_HINTS = {
    r"[\u2018\u2019\u201c\u201d]": "Use straight quotes.",
    r"(?i)\b(and|or|not)\b": "Write && for and, || for or, and ! for not.",
    r"(?<![=!<>])=(?!=)": "Write == to compare.",
    r"\b\d+[smhd]\b": 'Write a duration as duration("30m").',
}


class BadCondition(Exception):
    pass


class Condition:
    """An empty one always holds. Raises BadCondition."""

    def __init__(self, text: str) -> None:
        try:
            self._expression = _environment().compile(text or "true")
        except RuntimeError as error:
            raise BadCondition(f"{_explain(str(error))} {_hints(text)}".strip()) from None
        if self._expression.return_type().name() != "BOOL":
            raise BadCondition('It must be true or false, as run.state == "failed" is.')
        self._is_empty = not text
        compiled = self._expression.serialize()
        self.signals = [name for name in SIGNALS if name.encode() in compiled]

    def holds(self, inputs: Mapping[str, object]) -> bool:
        value = self._is_empty or self._evaluate(inputs)
        if not isinstance(value, bool):
            raise BadCondition(_explain(str(value)))
        return value

    def may_hold(self, some_inputs: Mapping[str, object]) -> bool:
        """Whatever the other signals are: in CEL, `false && unknown` is false."""
        return self._evaluate(some_inputs) is not False

    def _evaluate(self, inputs: Mapping[str, object]) -> object:
        try:
            return self._expression.eval(data=dict(inputs)).value()
        except RuntimeError as error:  # Such as too many turns of a loop.
            return error


compiled = lru_cache(maxsize=2_000)(Condition)


def check_values(text: str) -> None:
    """Raises BadCondition for a value that CEL compiles, but that could never match or be read."""
    for name in compiled(text).signals:
        known = SIGNALS[name].values
        after = rf"{name}\s*(?:[=!]=\s*{TEXT}|in\s*\[[^]]*\])"
        for comparison in re.findall(rf"{after}|{TEXT}\s*[=!]=\s*{name}", text) if known else ():
            for value in re.findall(TEXT, comparison):
                if value[1:-1] not in ("", *known):
                    raise BadCondition(f"{name} is never {value}. It is one of {', '.join(known)}.")
    for value in re.findall(rf"\bduration\(\s*({TEXT})\s*\)", text):
        if not _can_be_worked_out(f"duration({value}) == duration({value})"):
            raise BadCondition(f'{value} is no duration. Use h, m and s: a day is "24h".')
    for value in re.findall(rf"\.matches\(\s*([rR]?{TEXT})\s*\)", text):
        if not _can_be_worked_out(f'"".matches({value})'):
            raise BadCondition(f"{value} is no regular expression.")


def _can_be_worked_out(text: str) -> bool:
    try:
        Condition(text).holds({})
    except BadCondition:
        return False
    return True


def _hints(text: str) -> str:
    bare = re.sub(TEXT, '""', text)
    return " ".join(hint for pattern, hint in SYNTAX_HINTS.items() if re.search(pattern, bare))


@cache
def _environment() -> Any:
    from cel_expr_python import cel  # type: ignore[import-untyped]

    types = {
        bool: cel.Type.BOOL,
        int: cel.Type.INT,
        float: cel.Type.DOUBLE,
        str: cel.Type.STRING,
        timedelta: cel.Type.DURATION,
        list: cel.Type.List(cel.Type.STRING),
    }
    return cel.NewEnv(variables={name: types[each.type] for name, each in SIGNALS.items()})


def _explain(error: str) -> str:
    if unknown := re.search(r"undeclared reference to '([^']+)'", error):
        close = get_close_matches(unknown[1], SIGNALS, n=1)
        hint = f"Did you mean {close[0]}?" if close else "Text needs quotes around it."
        return f"There is no signal or function named {unknown[1]}. {hint}"
    said = re.sub(
        r"^[A-Z_]+: (ERROR: <input>:-?\d+:-?\d+: )?| \[[A-Z_]+\]$", "", error.splitlines()[0]
    )
    if types := re.search(r"overload for '_?(.+?)_?' applied to '\((.*)\)'", said):
        return (
            f"{types[1]} cannot take {types[2].replace(', ', ' and ')}. "
            'Write a rate as 0.5 or 1.0, and a duration as duration("30m").'
        )
    return f"{said[:1].upper()}{said[1:300].rstrip('.')}."
