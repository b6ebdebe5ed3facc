"""Column types, whatever tool spelt them."""

import re
from typing import NamedTuple

# Each family's spellings, narrowest first. Those between two bars are one type.
FAMILIES = {
    "integer": "tinyint byte int1 | smallint short int2 int16 smallserial "
    "| int integer int4 int32 serial mediumint | bigint long int8 int64 bigserial",
    "decimal": "numeric decimal number dec fixed bignumeric bigdecimal",
    "float": "real float4 float32 | float double float8 float64 doubleprecision",
    "text": "text string str utf8 varchar charactervarying char character bpchar nvarchar nchar "
    "varchar2 nvarchar2 clob longtext mediumtext largestring",
    "boolean": "boolean bool bit",
    "timestamp": "timestamp datetime datetime2 datetime64 timestampntz timestampwithouttimezone "
    "| timestamptz timestampltz timestampwithtimezone timestampwithlocaltimezone datetimeoffset",
    "time": "time timetz timewithouttimezone timewithtimezone",
    "binary": "binary bytes bytea blob varbinary",
    "json": "json jsonb variant object super",
    "struct": "struct record row",
    "array": "array list",
    "map": "map",
}
_KNOWN = {
    spelling: (family, rank)
    for family, ranks in FAMILIES.items()
    for rank, spellings in enumerate(ranks.split("|"))
    for spelling in spellings.split()
}
# Names that are several types elsewhere, and one type here.
_WHOLE = ("byteint", "tinyint", "smallint", "int", "integer", "bigint")
_SYNONYMS = {
    "bigquery": dict.fromkeys(_WHOLE, "int64"),
    "snowflake": dict.fromkeys(_WHOLE, "number(38,0)") | dict.fromkeys(("real", "float4"), "float"),
}
_HOLDER = re.compile(
    r"(.+)\[\]|_(.+)|(?:array|list)[<(](?:\w+: )?(.+)[>)]|map[<(][^,]+,(?P<value>.+)[>)]"
)
_SHAPELESS = {"json", "struct", "map"}
_NUMBERS = ("integer", "decimal", "float")
# From these sizes on, a warehouse is spelling out its default: VARCHAR(16777216), NUMBER(38,0).
_UNLIMITED_FROM = {"text": 65_535, "decimal": 38}


class Type(NamedTuple):
    family: str  # Empty if the tool did not say.
    rank: int = 0
    size: tuple[int, ...] = ()
    is_nullable: bool | None = None
    element: "Type | None" = None  # An array's, or a map's value.

    @property
    def is_limited(self) -> bool:
        return bool(self.size) and self.size[0] < _UNLIMITED_FROM[self.family]


def parse_type(text: str, platform: str = "", is_element: bool = False) -> Type:
    spelt, is_nullable = text.strip().lower(), None
    if wrapped := re.fullmatch(r"nullable\((.*)\)", spelt):
        spelt, is_nullable = wrapped[1], True
    elif spelt.endswith(" null"):
        is_nullable = not spelt.endswith(" not null")
        spelt = spelt.removesuffix(" null").removesuffix(" not")
    if holder := _HOLDER.fullmatch(spelt):
        held = next(filter(None, holder.groups()))
        element = None if is_element else parse_type(held, platform, is_element=True)
        return Type("map" if holder["value"] else "array", 0, (), is_nullable, element)
    outer = re.split(r"[<\[]", _SYNONYMS.get(platform, {}).get(spelt.strip(), spelt))[0]
    name = re.sub(r"\(.*\)|unsigned|[\s_]", "", outer).removesuffix("type")
    family, rank = _KNOWN.get(name, ("" if name in ("unknown", "null", "none") else name, 0))
    sizes = re.search(r"\((\d{1,9})(?:, ?(\d{1,9}))?\)", outer)
    size = tuple(int(n or 0) for n in sizes.groups()) if sizes else ()
    return Type(family, rank, size if family in ("text", "decimal") else (), is_nullable)


def are_alike(one: Type, other: Type, is_same_tool: bool) -> bool:
    """Between tools only the family counts: each maps a warehouse's types to its own."""
    if not (one.family and other.family):
        return True
    if not is_same_tool:
        families = {one.family, other.family}
        is_foreign = not families <= {*FAMILIES, "date"} or bool(families & _SHAPELESS)
        return len(families) == 1 or families <= set(_NUMBERS) or is_foreign
    if one[:2] != other[:2]:
        return False
    if one.element and other.element:
        return are_alike(one.element, other.element, is_same_tool)
    if one.size and other.size:
        return one.size == other.size
    return not (one.is_limited or other.is_limited)


def is_widening(old: Type, new: Type) -> bool:
    """Whether every old value fits the new type, and reads the same."""
    if old.family != new.family:
        return old.family == "integer" and new.family == "decimal" and not new.is_limited
    if old.element and new.element:
        return is_widening(old.element, new.element)
    if old.size and new.size:
        return new.size[1] >= old.size[1] and new.size[0] - new.size[1] >= old.size[0] - old.size[1]
    return new.rank >= old.rank and not new.is_limited
