"""Conditions, in CEL. Its library is loaded only where a condition is first met."""

import re
from collections.abc import Mapping
from datetime import timedelta
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

from incidents.policies.signals import SIGNALS

MAX_LENGTH = 2_000


class BadCondition(Exception):
    pass


class Condition:
    """An empty one always holds. Raises BadCondition."""

    def __init__(self, text: str) -> None:
        try:
            self._expression = _environment().compile(text or "true")
        except RuntimeError as error:
            raise BadCondition(_explain(str(error))) from None
        if self._expression.return_type().name() != "BOOL":
            raise BadCondition('It must be true or false, as run.state == "failed" is.')
        compiled = self._expression.serialize()
        self.signals = [name for name in SIGNALS if name.encode() in compiled]

    def holds(self, inputs: Mapping[str, object]) -> bool:
        value = self._evaluate(inputs)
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
