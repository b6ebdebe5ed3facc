import os
from pathlib import Path

import click

from headwater.connection import Connection
from headwater.files import find_files, read_text
from headwater.variables import VARIABLE


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def apply(paths: tuple[Path, ...], dry_run: bool) -> None:
    """Apply YAML definitions: all of them or, after any error, none.

    Folders are searched for .yml and .yaml files. ${NAME} is filled in from the environment.
    A dry run exits with 1 if two policies conflict.
    """
    files = [
        {"path": str(path), "text": read_text(path)}
        for path in find_files(paths, (".yml", ".yaml"))
    ]
    names = {name for file in files for name in VARIABLE.findall(file["text"])}
    # Values go beside the text, not into it, where a quote or a line break would change the YAML.
    variables = {name: os.environ[name] for name in names if name in os.environ}

    server = Connection.from_environment()
    answer = server.call(
        "POST", "/definitions", json={"files": files, "variables": variables, "dry_run": dry_run}
    )
    for line in answer["results"]:
        click.echo(line)
    for line in answer["conflicts"]:
        click.echo(f"Conflict: {line}")
    if dry_run:
        click.echo("Dry run: nothing was changed.")
        raise SystemExit(int(bool(answer["conflicts"])))
    server.wait_until_applied()
