"""Which commit some code is from. It reads git's files, since a job's image seldom has git."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_ORIGIN = re.compile(r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
_SCP_ADDRESS = re.compile(r"^(?:[^@/]+@)?([^:/]+):(?!//)/?")
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")


class Checkout(NamedTuple):
    url: str
    revision: str | None
    branch: str | None = None
    path: str | None = None


@lru_cache(maxsize=256)
def checkout_of(source: Path) -> Checkout | None:
    source = source.resolve()
    root = next((each for each in (source, *source.parents) if (each / ".git").exists()), None)
    if root is None:
        return None
    own = root / ".git"
    if own.is_file():  # A worktree or a submodule.
        own = root / _read(own).removeprefix("gitdir: ")
    common = own / _read(own / "commondir")

    revision, branch = _read(own / "HEAD"), None
    if revision.startswith("ref: "):
        reference = revision.removeprefix("ref: ")
        revision = _read(common / reference) or _packed(common, reference)
        branch = reference.removeprefix("refs/heads/") if revision else None
    origin = _ORIGIN.search(_read(common / "config"))
    url = _CREDENTIALS.sub("", _SCP_ADDRESS.sub(r"ssh://\1/", origin[1])) if origin else ""
    path = str(source.relative_to(root)) if source.is_file() else None
    return Checkout(url if "://" in url else root.as_uri(), revision or None, branch, path)


def _packed(common: Path, reference: str) -> str:
    lines = _read(common / "packed-refs").splitlines()
    return next((line.split()[0] for line in lines if line.endswith(f" {reference}")), "")


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
