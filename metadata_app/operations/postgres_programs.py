"""Finds PostgreSQL's programs on this machine, or fetches conda-forge's build once."""

import asyncio
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import click
import platformdirs

from headwater.errors import CannotDo
from headwater.home import is_root
from metadata_app.operations.database import OLDEST_MAJOR_VERSION
from metadata_app.operations.processes import Account, run_as

FETCHED_MAJOR_VERSION = 18
USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_programs(major: int | None, account: Account | None, needing: str = "initdb") -> Path:
    """A folder with that program: of this major version, or any supported one."""
    for folder in _candidates():
        found = _major_version(folder / needing, account)
        if found == major or (major is None and found >= OLDEST_MAJOR_VERSION):
            return folder
    major = major or FETCHED_MAJOR_VERSION
    click.echo(f"Fetching PostgreSQL {major}, once...", err=True)
    return fetch(major, _cache() / f"postgresql-{major}")


def fetch(major: int, prefix: Path, platform: str | None = None) -> Path:
    import rattler  # Large, and seldom needed.

    async def install() -> None:
        subdir = rattler.Subdir(platform) if platform else rattler.Subdir.current()
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql >={major},<{major + 1}"],
            platforms=[subdir, rattler.Subdir("noarch")],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, platform=subdir, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class.
        shutil.rmtree(prefix, ignore_errors=True)
        reason = " ".join(str(error).split()).rstrip(".")
        raise CannotDo(
            f"PostgreSQL {major} is not installed and could not be fetched ({reason}); "
            "install it with your package manager, or set DATABASE_URL."
        ) from error
    return prefix / "bin"


def _cache() -> Path:
    # PostgreSQL refuses root, and its account cannot read root's home.
    return Path("/var/cache/headwater") if is_root() else platformdirs.user_cache_path("headwater")


def _candidates() -> Iterator[Path]:
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        yield Path(answer.stdout.strip())
    for pattern in USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    yield from sorted(_cache().glob("postgresql-*/bin"), reverse=True)


def _major_version(program: Path, account: Account | None) -> int:
    """0 when this account cannot run it."""
    try:
        answer = subprocess.run(
            [program, "--version"], capture_output=True, text=True, **run_as(account)
        )
    except OSError:
        return 0
    found = re.search(r"\) (\d+)", answer.stdout)
    return int(found[1]) if found else 0
