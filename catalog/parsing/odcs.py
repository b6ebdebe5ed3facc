"""Reads the Open Data Contract Standard, version 3.

Only what Headwater acts on is checked and read. The text is stored whole, so nothing is lost, and
a contract may use keys from a later version than it declares.
"""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from catalog.schemas.compatibility import DEFAULT_MODE, MODES, Field

MAX_BYTES, MAX_NODES, MAX_DEPTH = 4 * 1024 * 1024, 500_000, 40
REQUIRED = ("apiVersion", "kind", "id", "version", "status")
TEXTS = (
    *REQUIRED,
    "name",
    "tenant",
    "dataProduct",
    "domain",
    "slaDefaultElement",
    "contractCreatedTs",
)
LISTS = (
    "tags",
    "servers",
    "schema",
    "support",
    "roles",
    "slaProperties",
    "authoritativeDefinitions",
    "customProperties",
)
KEYS = (*TEXTS, *LISTS, "description", "price", "team")
LOGICAL_TYPES = (
    "string",
    "date",
    "timestamp",
    "time",
    "number",
    "integer",
    "object",
    "array",
    "boolean",
)
FORMATS = {
    "i8": "int1",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f32": "float32",
    "f64": "float64",
}

Json = dict[str, Any]


class BadContract(Exception):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))


@dataclass(frozen=True)
class Object:
    """A table, a topic or a file."""

    name: str
    physical_name: str
    description: str
    fields: list[Field]
    properties: dict[str, Json]  # As written, by the name of each top-level field.
    quality: list[Json]


@dataclass(frozen=True)
class Contract:
    id: str
    name: str
    version: str
    status: str
    purpose: str
    owner: str
    mode: str
    objects: list[Object]
    servers: list[Json]
    service_levels: list[Json]


def read_contract(path: str, text: str) -> Contract:
    """Raises BadContract, with each error and its line."""
    if len(text) > MAX_BYTES:
        raise BadContract([f"{path}: A contract may be {MAX_BYTES // 2**20} MB."])
    try:
        root = yaml.compose(text, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise BadContract(
            [f"{path}, line {mark.line + 1 if mark else 1}: Not valid YAML: {reason}."]
        ) from None
    reader = _Reader(path)
    document = reader.plain(root, 0) if root else None
    contract = reader.contract(document if isinstance(document, Mapping) else Mapping(1))
    if reader.problems:
        raise BadContract([problem for _, problem in sorted(reader.problems)])
    return contract


class Mapping(dict[str, Any]):
    """Its values stay text, so `1.10` is not 1.1; and it knows where each key stands."""

    def __init__(self, line: int) -> None:
        self.line, self.lines = line, dict[str, int]()


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on")


def custom(element: Json, *names: str) -> str:
    """A custom property's value, under any of these names."""
    listed = element.get("customProperties")
    for each in listed if isinstance(listed, list) else ():
        if isinstance(each, dict) and str(each.get("property")).casefold() in names:
            return str(each.get("value") or "")
    return ""


@dataclass
class _Reader:
    path: str
    problems: list[tuple[int, str]] = field(default_factory=list)
    nodes: int = 0

    def problem(self, within: Mapping, key: str, reason: str) -> None:
        line = within.lines.get(key, within.line)
        self.problems.append((line, f"{self.path}, line {line}: {key}: {reason}"))

    def plain(self, node: yaml.Node, depth: int) -> Any:
        self.nodes += 1
        if self.nodes > MAX_NODES or depth > MAX_DEPTH:
            raise BadContract(
                [f"{self.path}, line {node.start_mark.line + 1}: It is too large or deep."]
            )
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(each, depth + 1) for each in node.value]
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value.replace("\0", "")
        found = Mapping(node.start_mark.line + 1)
        for key_node, value_node in node.value:
            key, value = str(self.plain(key_node, depth + 1)), self.plain(value_node, depth + 1)
            merged = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(each, dict) for each in merged):
                found.update(ChainMap(found, *merged))
                continue
            is_repeated, found.lines[key] = key in found.lines, key_node.start_mark.line + 1
            if is_repeated:
                self.problem(found, key, "It is given twice.")
            found[key] = value
        return found

    def text(self, within: Mapping, key: str, is_required: bool = False) -> str:
        value = within.get(key)
        if key in within and not isinstance(value, str):
            self.problem(within, key, "Give a text." if value else "It has no value.")
        elif is_required and not value:
            self.problem(within, key, "It is required.")
        return value if isinstance(value, str) else ""

    def mappings(self, within: Mapping, key: str) -> list[Mapping]:
        listed = within.get(key) or []
        if isinstance(listed, list) and all(isinstance(each, Mapping) for each in listed):
            return listed
        self.problem(within, key, "Give a list of mappings, each beginning with `- `.")
        return []

    def contract(self, document: Mapping) -> Contract:
        for key in document.keys() - set(KEYS):
            self.problem(document, key, "The standard has no such key. Put it in customProperties.")
        said = {key: self.text(document, key, key in REQUIRED) for key in TEXTS}
        if said["kind"] and said["kind"] != "DataContract":
            self.problem(document, "kind", "Give DataContract.")
        if said["apiVersion"] and not re.fullmatch(r"v3\.\d+\.\d+", said["apiVersion"]):
            self.problem(document, "apiVersion", "Give a version 3, such as v3.1.0.")
        if len(said["id"]) > 200:
            self.problem(document, "id", "Give at most 200 characters.")
        mode = custom(document, "compatibility", "compatibilitymode", "compatibility_mode")
        if (mode := re.sub("[ -]", "_", mode.upper()) or DEFAULT_MODE) not in MODES:
            self.problem(
                document, "customProperties", f"compatibility is one of {', '.join(MODES)}."
            )
        description = document.get("description")
        purpose = description.get("purpose") if isinstance(description, dict) else description
        objects = [self.object(each) for each in self.mappings(document, "schema")]
        if len({each.name.casefold() for each in objects}) < len(objects):
            self.problem(document, "schema", "Two objects have one name.")
        service_levels = self.mappings(document, "slaProperties")
        for each in service_levels:
            self.text(each, "property", is_required=True)
            each.setdefault("element", said["slaDefaultElement"])
        return Contract(
            said["id"],
            said["name"] or said["dataProduct"] or said["id"],
            said["version"],
            said["status"].lower(),
            str(purpose or ""),
            _owner(document.get("team")),
            mode,
            objects,
            list(self.mappings(document, "servers")),
            list(service_levels),
        )

    def object(self, written: Mapping) -> Object:
        name = self.text(written, "name", is_required=True)
        properties = self.mappings(written, "properties")
        return Object(
            name,
            self.text(written, "physicalName") or name,
            self.text(written, "description"),
            list(self.fields(properties, "")),
            {str(each.get("physicalName") or each.get("name")): each for each in properties},
            list(self.mappings(written, "quality")),
        )

    def fields(self, properties: list[Mapping], prefix: str) -> Iterator[Field]:
        for written in properties:
            name = self.text(written, "name", is_required=True)
            name = prefix + (self.text(written, "physicalName") or name)
            logical = self.text(written, "logicalType")
            if logical and logical not in LOGICAL_TYPES:
                self.problem(written, "logicalType", f"Give one of {', '.join(LOGICAL_TYPES)}.")
            for key in written.keys() & {"required", "unique", "primaryKey"}:
                if str(written[key]).lower() not in ("true", "false"):
                    self.problem(written, key, "Give true or false.")
            self.mappings(written, "quality")
            items = written["items"] if isinstance(written.get("items"), Mapping) else Mapping(0)
            physical = self.text(written, "physicalType") or _sized(written)
            if logical == "array" and (held := items.get("physicalType") or _sized(items)):
                physical = physical if "<" in physical or "[" in physical else f"array<{held}>"
            if logical == "array" and items.get("logicalType"):
                logical = f"array<{items['logicalType']}>"
            is_required = is_true(written.get("required")) or is_true(written.get("primaryKey"))
            yield Field(
                name,
                physical,
                "struct" if logical == "object" else logical,
                is_required or str(written.get("isNullable")).lower() == "false",
                self.text(written, "description"),
                custom(written, "unit", "units", "currency"),
            )
            inner = self.mappings(written, "properties") + self.mappings(items, "properties")
            yield from self.fields(inner, f"{name}.")


def _sized(written: Json) -> str:
    options = written.get("logicalTypeOptions")
    options = options if isinstance(options, dict) else {}
    length = options.get("maxLength")
    return FORMATS.get(str(options.get("format")), f"varchar({length})" if length else "")


def _owner(team: object) -> str:
    """Version 3.1 has a team with members, and 3.0 only the members."""
    members = team.get("members") if isinstance(team, dict) else team
    owners = (
        each.get("username")
        for each in (members if isinstance(members, list) else ())
        if isinstance(each, dict) and "owner" in str(each.get("role")).lower()
    )
    return str((team.get("name") if isinstance(team, dict) else None) or next(owners, None) or "")
