"""What changed between two versions of a contract's fields, and which modes allow it.

The modes mean what schema registries mean: BACKWARD, that a reader of the new schema can read old
data; FORWARD, that a reader of the old one can read new data; FULL, both.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from catalog.schemas.nesting import parts_of
from catalog.schemas.types import Type, are_alike, is_widening, parse_type

MODES = (
    *("BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE"),
    *("FULL", "FULL_TRANSITIVE", "NONE"),
)
DEFAULT_MODE = "BACKWARD"
DEEPEST = 20
WITHOUT_NOTICE = {
    "BACKWARD": "Optional fields may be added, types may widen, and fields may become optional. "
    "A field that no consumer has registered may be removed.",
    "FORWARD": "Fields may be added or become required. An optional field that no consumer has "
    "registered may be removed, and its type may narrow.",
    "FULL": "Optional fields may be added. An optional field that no consumer has registered may "
    "be removed. No type changes.",
    "NONE": "Anything may change, except that a registered field is not removed or narrowed.",
}

Kind = Literal[
    "added", "removed", "widened", "narrowed", "retyped", "optional", "required", "meaning"
]
RISKS: dict[Kind, str] = {
    **dict.fromkeys(("added", "widened", "required"), "low"),
    **dict.fromkeys(("optional", "meaning"), "review"),
    **dict.fromkeys(("removed", "narrowed", "retyped"), "high"),
}


class Field(Struct, frozen=True, omit_defaults=True):
    name: str  # Nested ones are dotted.
    type: str = ""
    logical_type: str = ""
    is_required: bool = False
    description: str = ""
    unit: str = ""

    @property
    def shown_type(self) -> str:
        return self.type or self.logical_type


class Change(Struct, frozen=True):
    kind: Kind
    field: str
    before: str = ""
    after: str = ""
    is_required: bool = False  # Of a field that was added or removed.

    @property
    def risk(self) -> str:
        return RISKS[self.kind]

    @property
    def hurts_readers(self) -> bool:
        return self.risk == "high"

    @property
    def in_words(self) -> str:
        return {
            "added": f"{self.field} is added{', as required' * self.is_required}",
            "removed": f"{self.field} is removed",
            "widened": f"{self.field} widens from {self.before} to {self.after}",
            "narrowed": f"{self.field} narrows from {self.before} to {self.after}",
            "retyped": f"{self.field} changes from {self.before} to {self.after}",
            "optional": f"{self.field} may now be null",
            "required": f"{self.field} is now required",
            "meaning": f"{self.field} means '{self.after}', and meant '{self.before}'",
        }[self.kind]

    def breaks(self, mode: str) -> bool:
        kind = self.kind
        backward = kind in ("narrowed", "retyped", "required") or (
            kind == "added" and self.is_required
        )
        forward = kind in ("widened", "retyped", "optional") or (
            kind == "removed" and self.is_required
        )
        directions = {"BACKWARD": backward, "FORWARD": forward, "FULL": backward or forward}
        return directions.get(mode.removesuffix("_TRANSITIVE"), False)


def changes_between(
    before: Sequence[Field], after: Sequence[Field], platform: str = ""
) -> list[Change]:
    old, new = _by_name(before, after), _by_name(after, before)
    changes = [
        change
        for name in new
        if name in old
        for change in _of_field(old[name], new[name], platform)
    ]
    for kind, ours, theirs in (("removed", old, new), ("added", new, old)):
        alone = ours.keys() - theirs.keys()
        # A record's fields come and go with it.
        changes += [
            Change(kind, field.name, is_required=field.is_required)  # type: ignore[arg-type]
            for name, field in ours.items()
            if name in alone and name.rpartition(".")[0] not in alone
        ]
    return changes


def _by_name(fields: Sequence[Field], others: Sequence[Field]) -> dict[str, Field]:
    """With those spelt out inside a type, unless the other side says nothing of what it holds."""
    listed = {each.name.casefold(): each for each in fields}
    opened = {each.name.casefold().rpartition(".")[0] for each in others}
    opened |= {each.name.casefold() for each in others if parts_of(each.type)}
    inner = (part for name in listed if name in opened for part in _inside(listed[name]))
    return listed | {
        each.name.casefold(): each for each in inner if each.name.casefold() not in listed
    }


def _inside(field: Field, depth: int = 0) -> Iterator[Field]:
    for suffix, type_ in parts_of(field.type) if depth < DEEPEST else ():
        part = Field(
            field.name + suffix, type_, is_required=bool(parse_type(type_).is_nullable is False)
        )
        yield part
        yield from _inside(part, depth + 1)


def change_of_type(name: str, before: str, after: str, platform: str = "") -> Change | None:
    old, new = parse_type(before, platform), parse_type(after, platform)
    if are_alike(old, new, is_same_tool=True):
        return None
    if _fits(old, new):
        return Change("widened", name, before, after)
    return Change("narrowed" if _fits(new, old) else "retyped", name, before, after)


def _fits(old: Type, new: Type) -> bool:
    """As in Avro, a whole number can also be read as a floating one."""
    return is_widening(old, new) or (old.family, new.family) == ("integer", "float")


def _of_field(old: Field, new: Field, platform: str) -> Iterator[Change]:
    if old.type and new.type:
        retyped = change_of_type(new.name, old.type, new.type, platform)
    elif old.logical_type and new.logical_type:
        retyped = change_of_type(new.name, old.logical_type, new.logical_type)
    else:  # A logical type says no more than the family.
        types = (old.shown_type, new.shown_type)
        is_alike = are_alike(parse_type(types[0]), parse_type(types[1]), is_same_tool=False)
        retyped = None if is_alike else Change("retyped", new.name, *types)
    if retyped:
        yield retyped
    if old.is_required != new.is_required:
        yield Change("required" if new.is_required else "optional", new.name)
    for was, now in ((old.unit, new.unit), (old.description, new.description)):
        if was and was.split() != now.split():
            yield Change(
                "meaning", new.name, " ".join(was.split())[:200], " ".join(now.split())[:200]
            )


def structural(changes: Sequence[Change]) -> list[Change]:
    """Against columns that no one has promised, of which only names and types are known."""
    kinds = ("removed", "widened", "narrowed", "retyped")
    return [replace(c, is_required=False) for c in changes if c.kind in (*kinds, "added")]
