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
    "timestamptz timestampltz timestampwithtimezone timestampwithlocaltimezone datetimeoffset",
    "time": "time timetz timewithouttimezone timewithtimezone",
    "binary": "binary bytes bytea blob varbinary",
    "json": "json jsonb variant object super",
    "struct": "struct record row",
    "array": "array list",
}
_KNOWN = {
    spelling: (family, rank)
    for family, ranks in FAMILIES.items()
    for rank, spellings in enumerate(ranks.split("|"))
    for spelling in spellings.split()
}
_NUMBERS = ("integer", "decimal", "float")


class Type(NamedTuple):
    family: str  # Empty if the tool did not say.
    rank: int = 0
    size: tuple[int, ...] = ()
    is_nullable: bool | None = None


def parse_type(text: str) -> Type:
    spelt, is_nullable = text.strip().lower(), None
    if wrapped := re.fullmatch(r"nullable\((.*)\)", spelt):
        spelt, is_nullable = wrapped[1], True
    elif spelt.endswith(" null"):
        is_nullable = not spelt.endswith(" not null")
        spelt = spelt.removesuffix(" null").removesuffix(" not")
    if spelt.endswith("[]") or spelt.startswith("_"):
        return Type("array", is_nullable=is_nullable)
    outer = re.split(r"[<\[]", spelt)[0]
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
        is_foreign = not families <= {*FAMILIES, "date"} or bool(families & {"json", "struct"})
        return len(families) == 1 or families <= set(_NUMBERS) or is_foreign
    return one[:2] == other[:2] and (one.size == other.size or not (one.size and other.size))


def is_widening(old: Type, new: Type) -> bool:
    """Whether every old value fits the new type, and reads the same."""
    if old.family != new.family:
        return old.family == "integer" and new.family == "decimal" and not new.size
    if old.size and new.size:
        return new.size[1] >= old.size[1] and new.size[0] - new.size[1] >= old.size[0] - old.size[1]
    return new.rank >= old.rank
