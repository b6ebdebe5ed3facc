"""Imports the artifacts of a dbt command that `headwater run` has just run."""

import argparse
import os
from pathlib import Path

import click

from headwater.connection import Connection
from headwater.dbt.sending import send_artifacts
from headwater.dbt.targets import KINDS, Target
from headwater.errors import CannotDo

FILE_TIME_PRECISION_SECONDS = 0.05


def send_what_it_wrote(
    arguments: tuple[str, ...], began_at: float, namespace: str, run_id: str
) -> None:
    folder = _target_folder(arguments)
    # What an earlier command left there says nothing of this one.
    written = [
        file
        for file in (folder / name for name in KINDS)
        if file.exists() and file.stat().st_mtime >= began_at - FILE_TIME_PRECISION_SECONDS
    ]
    try:
        if written:
            server = Connection.from_environment()
            click.echo(
                send_artifacts(server, Target(folder, written), namespace, "", run_id), err=True
            )
    except CannotDo as error:
        click.echo(f"{error.message} Send them later with: headwater import {folder}", err=True)


def _target_folder(arguments: tuple[str, ...]) -> Path:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--project-dir", nargs="?", default=os.environ.get("DBT_PROJECT_DIR"))
    parser.add_argument("--target-path", nargs="?", default=os.environ.get("DBT_TARGET_PATH"))
    options, _ = parser.parse_known_args(arguments[1:])
    return Path(options.project_dir or "", options.target_path or "target")
