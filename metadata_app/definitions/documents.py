"""Reads YAML into documents that remember the line of each key.

Every value stays text, so `no` is not false and `1:30` is not ninety; the forms give it a type.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import yaml

from headwater.variables import VARIABLE

# YAML would read the braces of `[${A}]` as a mapping, so they are swapped while it parses.
OPEN, CLOSE = "\ue000", "\ue001"
HIDDEN_VARIABLE = re.compile(rf"\${OPEN}(\w+){CLOSE}")


class Problem(Exception):
    def __init__(self, path: str, line: int, key: str, reason: str) -> None:
        super().__init__(f"{path}, line {line}: {f'{key}: ' if key else ''}{reason}")


@dataclass(frozen=True)
class Value:
    path: str
    line: int
    key: str
    node: yaml.Node
    variables: Mapping[str, str]

    def problem(self, reason: str) -> Problem:
        return Problem(self.path, self.line, self.key, reason)

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.problem("Give one value, not a list or a mapping.")
        text = "" if self._is_null else HIDDEN_VARIABLE.sub(self._fill, self.node.value).strip()
        if "\0" in text:
            raise self.problem("It holds a NUL character.")
        return text

    def items(self) -> list["Value"]:
        """A list's entries. One value stands for a list of one."""
        if not isinstance(self.node, yaml.SequenceNode):
            return [self] if self.text() else []
        return [self._child(self.key, node, node) for node in self.node.value]

    def each(self) -> list["Value"]:
        """A list's mappings. One mapping stands for a list of one."""
        return [self] if isinstance(self.node, yaml.MappingNode) else self.items()

    def entries(self) -> dict[str, "Value"]:
        if not isinstance(self.node, yaml.MappingNode):
            if self._is_null:
                return {}
            raise self.problem("Expected lines of `key: value`, with a space after each colon.")
        entries: dict[str, Value] = {}
        inherited: dict[str, Value] = {}
        for key_node, node in self.node.value:
            key = re.sub(r"[ -]", "_", self._child(self.key, key_node, key_node).text().lower())
            value = self._child(key, key_node, node)
            if key in entries:
                raise value.problem("It is given twice. Separate documents with a line of `---`.")
            if key == "<<" and node.end_mark.index <= key_node.start_mark.index:
                inherited |= value.entries()
            else:
                entries[key] = value
        return entries | {key: value for key, value in inherited.items() if key not in entries}

    def named_texts(self) -> dict[str, str]:
        """A mapping whose keys are people's own words, kept as they are written."""
        if not isinstance(self.node, yaml.MappingNode):
            raise self.problem("Expected lines of `name: value`, with a space after each colon.")
        texts = {
            self._child(self.key, key, key).text(): self._child(self.key, key, node).text()
            for key, node in self.node.value
        }
        if len(texts) < len(self.node.value):
            raise self.problem("A name is given twice.")
        return texts

    def only(self, *known: str) -> dict[str, "Value"]:
        entries = self.entries()
        for key, value in entries.items():
            if key not in known:
                raise value.problem(f"Unknown key. {advice(key, known)}")
        return entries

    @property
    def _is_null(self) -> bool:
        return self.node.tag == "tag:yaml.org,2002:null"

    def _child(self, key: str, marked: yaml.Node, node: yaml.Node) -> "Value":
        return Value(self.path, marked.start_mark.line + 1, key, node, self.variables)

    def _fill(self, found: re.Match[str]) -> str:
        if found[1] not in self.variables:
            raise self.problem(f"The environment variable {found[1]} is not set.")
        return self.variables[found[1]]


def advice(word: str, known: tuple[str, ...]) -> str:
    close = get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Expected one of {', '.join(known)}."


def read_documents(path: str, text: str, variables: Mapping[str, str]) -> Iterator[Value]:
    """A file's documents; one that is a list gives each of its entries."""
    text = VARIABLE.sub(rf"${OPEN}\1{CLOSE}", text)
    try:
        nodes = list(yaml.compose_all(text, yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(text.splitlines()))
        has_tab = "\t" in "".join(text.splitlines()[line - 1 : line])
        hint = " Indent with spaces, not tabs." if has_tab else " Try quotes around the value."
        raise Problem(path, line, "", f"Not valid YAML: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise Problem(path, line, "", f"Not valid YAML: {error.reason}.") from None
    for node in nodes:
        document = Value(path, node.start_mark.line + 1, "", node, variables)
        yield from document.items() if isinstance(node, yaml.SequenceNode) else [document]
