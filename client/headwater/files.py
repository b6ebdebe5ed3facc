from collections.abc import Iterable
from pathlib import Path

from headwater.errors import CannotDo


def find_files(paths: Iterable[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """Each path that is a file, and the files with one of the suffixes beneath each folder."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = sorted(
            file
            for file in path.rglob("*")
            if file.name.lower().endswith(suffixes)
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        )
        if not found:
            raise CannotDo(f"{path} holds no file ending in {', '.join(suffixes)}.")
        files += found
    return list(dict.fromkeys(files))
