"""Finds dbt's artifacts among files, and reads them."""

import gzip
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from headwater import json_text
from headwater.errors import CannotDo

KINDS = {
    f"{kind}.json{ending}": kind
    for kind in ("manifest", "run_results", "catalog", "sources")
    for ending in ("", ".gz")
}
_ANY_VALUE = msgspec.json.Decoder(msgspec.Raw)


@dataclass(frozen=True, slots=True)
class Target:
    """The artifacts in one folder."""

    folder: Path
    files: list[Path]

    def read(self) -> dict[str, msgspec.Raw]:
        artifacts = {}
        for file in self.files:
            kind = KINDS[file.name]
            if kind in artifacts:
                raise CannotDo(f"it holds both {kind}.json and {kind}.json.gz; name one of them")
            try:
                artifacts[kind] = json_text.decode(_content(file), _ANY_VALUE)
            except (ValueError, RecursionError) as error:
                raise CannotDo(f"{file.name}: not JSON in UTF-8: {error}") from None
        return artifacts


def split_off_targets(files: list[Path]) -> tuple[list[Target], list[Path]]:
    """Returns dbt's artifacts, and the files of events. dbt's other files are neither."""
    by_folder = defaultdict(list)
    for file in files:
        if file.name in KINDS:
            by_folder[file.parent].append(file)
    targets = [
        Target(folder, found)
        for folder, found in by_folder.items()
        if any(_holds(file, b'"dbt_schema_version"') for file in found)
    ]
    artifacts = {file for target in targets for file in target.files}
    folders = {target.folder for target in targets}
    return targets, [
        file
        for file in files
        if file not in artifacts
        and (folders.isdisjoint(file.parents) or _holds(file, b'"eventTime":'))
    ]


def _holds(file: Path, word: bytes) -> bool:
    with suppress(CannotDo):
        return word in _content(file)
    return True  # Whoever reads it next says what is wrong with it.


def _content(file: Path) -> bytes:
    try:
        content = file.read_bytes()
        return gzip.decompress(content) if file.suffix == ".gz" else content
    except (OSError, EOFError, zlib.error) as error:
        raise CannotDo(f"{file.name}: {getattr(error, 'strerror', None) or error}") from None
