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


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CannotDo(f"{path} is not UTF-8 text (byte {error.start}); save it as such.") from None
    except OSError as error:
        raise CannotDo(f"Cannot read {path}: {error.strerror}.") from error
