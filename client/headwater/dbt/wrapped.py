"""Imports the artifacts of a dbt command that `headwater run` has just run."""

import argparse
import os
from pathlib import Path

import click

from headwater.connection import Connection
from headwater.dbt.sending import Upload, read_upload
from headwater.dbt.targets import KINDS, Target
from headwater.errors import CannotDo, Refused
from headwater.sdk.delivery import sender, without_secrets

FILE_TIME_PRECISION_SECONDS = 0.05


def send_what_it_wrote(
    arguments: tuple[str, ...], began_at: float, namespace: str, run_id: str, has_failed: bool
) -> None:
    folder = _target_folder(arguments)
    # What an earlier command left there says nothing of this one.
    written = [
        file
        for file in (folder / name for name in KINDS)
        if file.exists() and file.stat().st_mtime >= began_at - FILE_TIME_PRECISION_SECONDS
    ]
    # It stopped before running anything, perhaps at a wrong address, which would name its tables.
    if not written or (has_failed and [file.name for file in written] == ["manifest.json"]):
        return
    try:
        told = _send_or_keep(read_upload(Target(folder, written), namespace, "", run_id))
    except CannotDo as error:
        told = f"{error.message} Send them later with: headwater import {folder}"
    click.echo(told, err=True)


def _send_or_keep(upload: Upload) -> str:
    try:
        return upload.send(Connection.from_environment())
    except Refused:
        raise
    except CannotDo:  # dbt's next command overwrites the files.
        spool = sender().spool.of_dbt
        spool.add(without_secrets(upload.body))
        return f"dbt's results wait in {spool.folder}, to be sent later."


def _target_folder(arguments: tuple[str, ...]) -> Path:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--project-dir", nargs="?", default=os.environ.get("DBT_PROJECT_DIR"))
    parser.add_argument("--target-path", nargs="?", default=os.environ.get("DBT_TARGET_PATH"))
    options, _ = parser.parse_known_args(arguments[1:])
    return Path(options.project_dir or "", options.target_path or "target")
