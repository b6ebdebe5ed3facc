"""Turns a contract's service levels and quality rules into a freshness rule and checks."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from catalog.parsing.odcs import Contract, Json, Object, is_true
from catalog.wording import duration_in_words, parse_duration

FRESHNESS = ("latency", "ly", "freshness")
COMPARISONS = {
    "mustBe": "= {}",
    "mustNotBe": "<> {}",
    "mustBeGreaterThan": "> {}",
    "mustBeGreaterOrEqualTo": ">= {}",
    "mustBeLessThan": "< {}",
    "mustBeLessOrEqualTo": "<= {}",
    "mustBeBetween": "BETWEEN {} AND {}",
    "mustNotBeBetween": "NOT BETWEEN {} AND {}",
}
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,9})?")
_PLACEHOLDER = re.compile(r"\$?\{(object|model|table|property|field|column)\}")


@dataclass
class Rule:
    words: str
    kind: str = ""
    terms: dict[str, Any] = field(default_factory=dict)
    problem: str = ""
    is_blocking: bool = True  # Else it only warns, or is not Headwater's to check.


class CannotRun(Exception):
    pass


def freshness_of(contract: Contract, of: Object) -> tuple[timedelta | None, list[Rule]]:
    names, ages, rules = {of.name.casefold(), of.physical_name.casefold()}, [], []
    for level in contract.service_levels:
        table = str(level["element"] or "").casefold().partition(",")[0].rpartition(".")[0]
        if table and table not in names:
            continue
        amount = f"{level.get('value')} {level.get('unit') or ''}".strip()
        rule = Rule(f"{level['property']}: {amount}", problem="Headwater does not monitor this.")
        rule.is_blocking = level["property"].lower() in FRESHNESS
        if rule.is_blocking:
            try:
                ages.append(parse_duration(amount))
                rule = Rule(f"A load at least every {duration_in_words(ages[-1])}")
            except ValueError as error:
                rule.problem = str(error)
        rules.append(rule)
    return min(ages, default=None), rules


def checks_of(of: Object, table: str) -> Iterator[Rule]:
    keys = [name for name, written in of.properties.items() if is_true(written.get("primaryKey"))]
    if keys:
        yield Rule(f"{', '.join(keys)} is unique", "unique", {"columns": keys})
    required = {each.name for each in of.fields if each.is_required}
    for name, written in of.properties.items():
        column = {"columns": [name]}
        if name in required:
            yield Rule(f"{name} is never null", "not_null", column)
        if (is_true(written.get("unique")) or is_true(written.get("isUnique"))) and keys != [name]:
            yield Rule(f"{name} is unique", "unique", column)
        options = written.get("logicalTypeOptions")
        options = options if isinstance(options, dict) else {}
        if pattern := options.get("pattern"):
            yield Rule(f"{name} matches {pattern}", "matches", column | {"pattern": pattern})
        bounds = {key[:3]: options[key] for key in ("minimum", "maximum") if options.get(key)}
        if bounds:
            said = " and ".join(
                f"at {'least' if k == 'min' else 'most'} {v}" for k, v in bounds.items()
            )
            yield Rule(f"{name} is {said}", "between", column | bounds)
        yield from (_stated(each, table, name) for each in written.get("quality") or ())
    yield from (_stated(each, table, "") for each in of.quality)


def _stated(written: Json, table: str, column: str) -> Rule:
    metric = str(written.get("metric") or written.get("rule") or "")
    limits = " ".join(f"{key} {written[key]}" for key in COMPARISONS if key in written)
    said = (
        written.get("name")
        or written.get("description")
        or f"{metric or written.get('type')} {limits}"
    )
    rule = Rule(" ".join(f"{f'{column}: ' if column else ''}{said}".split())[:150])
    only_warns = str(written.get("severity")).lower() in ("warning", "warn", "info")
    rule.is_blocking = bool(written.get("query") or metric) and not only_warns
    try:
        if written.get("query"):
            rule.kind, rule.terms = "sql", {"query": _query(written, table, column)}
        elif metric:
            rule.kind, rule.terms = _library(written, metric, column)
        elif written.get("engine"):
            raise CannotRun(f"It is written for {written['engine']}.")
        else:
            raise CannotRun("It is only a description.")
        if only_warns:
            rule.terms["warn"] = rule.terms.pop("fail", "0")
    except CannotRun as reason:
        rule.kind, rule.problem = "", str(reason)
    return rule


def _limit(written: Json) -> tuple[str, list[str]]:
    if not (key := next((key for key in COMPARISONS if key in written), None)):
        raise CannotRun("It has no limit, such as mustBe.")
    values = written[key] if isinstance(written[key], list) else [written[key]]
    if len(values) != COMPARISONS[key].count("{}") or not all(
        _NUMBER.fullmatch(str(v)) for v in values
    ):
        raise CannotRun(f"{key} is not given as it should be, in numbers.")
    return key, values


def _query(written: Json, table: str, column: str) -> str:
    """Its query gives a number; a check's gives a row when that is wrong, or null."""
    key, values = _limit(written)
    query = _PLACEHOLDER.sub(
        lambda found: table if found[1] in ("object", "model", "table") else column,
        str(written["query"]).strip().rstrip(";"),
    )
    return f"SELECT 1 WHERE NOT COALESCE((\n{query}\n) {COMPARISONS[key].format(*values)}, FALSE)"


def _library(written: Json, metric: str, column: str) -> tuple[str, dict[str, Any]]:
    given = written.get("arguments")
    arguments = written | (given if isinstance(given, dict) else {})
    columns = {"columns": [column] if column else arguments.get("properties") or []}
    if metric == "rowCount":
        return "row_count", _row_bounds(*_limit(written))
    tolerated = {"fail": _tolerated(written)}
    if metric in ("nullValues", "nullCheck"):
        return "not_null", columns | tolerated
    if metric in ("duplicateValues", "duplicateCount"):
        return "unique", columns | tolerated
    if metric in ("invalidValues", "validValues") and isinstance(
        arguments.get("validValues"), list
    ):
        values = [str(value) for value in arguments["validValues"] if value]
        return "accepted_values", columns | tolerated | {"values": values}
    if metric == "invalidValues" and arguments.get("pattern"):
        return "matches", columns | tolerated | {"pattern": arguments["pattern"]}
    raise CannotRun(f"Headwater has no check for {metric} with these arguments.")


def _tolerated(written: Json) -> str:
    if not written.keys() & COMPARISONS.keys():
        return "0"
    key, (value, *_) = _limit(written)
    is_share = str(written.get("unit")).lower() in ("percent", "%")
    if key == "mustBeLessThan" and float(value) > 0:
        return f"{float(value) - 1e-9:.9f}%" if is_share else str(math.ceil(float(value)) - 1)
    if key == "mustBeLessOrEqualTo" or (key == "mustBe" and not float(value)):
        return f"{value}%" if is_share else str(int(float(value)))
    raise CannotRun("Only an upper limit on the bad rows can be checked.")


def _row_bounds(key: str, values: list[str]) -> dict[str, int]:
    first, last = int(float(values[0])), int(float(values[-1]))
    bounds = {
        "mustBe": {"min": first, "max": first},
        "mustBeGreaterThan": {"min": first + 1},
        "mustBeGreaterOrEqualTo": {"min": first},
        "mustBeLessThan": {"max": first - 1},
        "mustBeLessOrEqualTo": {"max": first},
        "mustBeBetween": {"min": first, "max": last},
    }
    if key not in bounds:
        raise CannotRun("A row count can only be held within bounds.")
    return bounds[key]
