"""What a type such as `struct<city: text, zip: int>` holds."""

import re

_NESTED = re.compile(r"\s*(struct|row|record|array|list|map)\s*[<(](.*)[>)]\s*", re.I | re.S)
_MEMBER = re.compile(r"""\s*(?:[`"]([^`"]+)[`"]|([^\s:]+))[\s:]+(.+)""", re.S)


def parts_of(type_: str) -> list[tuple[str, str]]:
    """Each part's suffix to the field's name, and its type. A plain element is left out."""
    if not (nested := _NESTED.fullmatch(type_)):
        return []
    kind, held = nested[1].lower(), _split(nested[2])
    if kind in ("struct", "row", "record"):
        members = filter(None, map(_MEMBER.fullmatch, held))
        return [(f".{each[1] or each[2]}", each[3].strip()) for each in members]
    parts = [(".key", held[0].strip())] if kind == "map" else []
    if not (element := _NESTED.fullmatch(held[-1])):
        return parts
    if kind != "map" and element[1].lower() in ("struct", "row", "record"):
        return parts_of(held[-1])  # As a contract names the fields of an array's items.
    return [*parts, (".value" if kind == "map" else ".item", held[-1].strip())]


def _split(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    pieces, depth, start = [], 0, 0
    for mark in re.finditer(r"[<(),>]", text):
        depth += (mark[0] in "<(") - (mark[0] in ">)")
        if mark[0] == "," and not depth:
            pieces.append(text[start : mark.start()])
            start = mark.end()
    return [*pieces, text[start:]]
