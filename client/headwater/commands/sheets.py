from pathlib import Path

import click

from headwater.connection import Connection
from headwater.errors import CannotDo
from headwater.limits import MAX_SHEET_BYTES

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")


def import_sheet(server: Connection, path: Path, dry_run: bool) -> None:
    try:
        with path.open("rb") as file:
            upload = {"file": (path.name, file.read(MAX_SHEET_BYTES + 1))}
    except OSError as error:
        raise CannotDo(f"Cannot read {path}: {error.strerror}.") from error
    edits = server.call("POST", "/sheets", files=upload, data={"dry_run": dry_run})["edits"]
    for edit in edits:
        subject = ".".join(filter(None, [edit["dataset"], edit["column"]]))
        click.echo(f"{subject}: {edit['field']}: {edit['old']!r} -> {edit['new']!r}")
    outcome = "Dry run: nothing was changed." if dry_run else f"Changes saved: {len(edits):,}."
    click.echo(outcome if edits else "Nothing to change.")
