"""The commands that copy or remove stored data. Each imports what it needs when it runs."""

import json
import os
import sys
from pathlib import Path

import click

from headwater.errors import CannotDo
from headwater.home import Home
from metadata_app import environment

KEY_VARIABLE = "HEADWATER_ENCRYPTION_KEY"
KEY_FILE = environment.KEY_FILES[KEY_VARIABLE]
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write the whole database to FILE. Headwater may keep running."""
    from metadata_app.operations.backups import back_up
    from metadata_app.operations.manage import django_ready

    with django_ready(_home_with_database()) as home:
        from django.conf import settings

        from accounts.actors import OPERATOR
        from accounts.audit import audit

        audit(OPERATOR, "backup", str(file.resolve()))
        try:
            back_up(settings.DATABASE_PARAMETERS, file)
        except CannotDo as error:
            audit(OPERATOR, "backup.failed", str(file.resolve()), reason=error.message)
            raise
    key = KEY_VARIABLE if os.environ.get(KEY_VARIABLE) else home.path / KEY_FILE
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    click.echo(f"The key to its credentials is not in it. Keep a copy of {key} elsewhere.")


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--key", type=EXISTING_FILE, help=f"The {KEY_FILE} of the install that made it.")
def restore(file: Path, key: Path | None) -> None:
    """Fill an empty install from a backup. Headwater must not be running."""
    from metadata_app.operations import backups
    from metadata_app.operations.database import connection_parameters
    from metadata_app.operations.manage import django_ready
    from metadata_app.operations.postgres import database_running

    home, saved_key = Home.configured(), _read_key(key) if key else None
    if home.is_serving():
        raise CannotDo(f"Headwater is running on {home.path}. Stop it first.")
    with database_running(home):
        backups.restore(connection_parameters(home), file.resolve())
        if saved_key:
            home.write(KEY_FILE, {"key": saved_key})
        with django_ready(home):
            from accounts.actors import OPERATOR
            from accounts.audit import audit
            from metadata_app.operations.credentials import count_unreadable

            audit(OPERATOR, "restore", str(file.resolve()))
            unreadable = count_unreadable()
    click.echo(f"Restored {file}.")
    if unreadable:
        click.echo(
            f"This install's key does not open {unreadable:,} of its credentials. Copy the old "
            f"{KEY_FILE} into {home.path} or set {KEY_VARIABLE}; or else enter them again."
        )


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say where it is.")
def purge(dry_run: bool) -> None:
    """Replace a secret with *** wherever it is stored. It is asked for, or read from a pipe."""
    from metadata_app.operations.manage import django_ready

    home, secret = _home_with_database(), _read_secret()
    with django_ready(home):
        from accounts.actors import OPERATOR
        from metadata_app.retention.purging import purge_secret

        found = purge_secret(secret, OPERATOR, dry_run)
    for place, count in found.items():
        click.echo(f"{place}: {count:,}")
    if not found:
        click.echo("It is not stored anywhere.")
        sys.exit(1)
    click.echo("Nothing was changed." if dry_run else "Purged. Older backups still hold it.")


def _home_with_database() -> Home:
    """A mistyped folder would get a new, empty database, and the answer would be about that."""
    from metadata_app.operations.database import CLUSTER_FOLDER, external_url

    home = Home.active()
    if not (external_url(home) or (home.path / CLUSTER_FOLDER).exists()):
        raise CannotDo(f"There is no database in {home.path}; set HEADWATER_HOME or DATABASE_URL.")
    return home


def _read_secret() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Secret", hide_input=True))
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").strip("\r\n")
    except UnicodeDecodeError:
        raise CannotDo("Give the secret in UTF-8.") from None


def _read_key(path: Path) -> str:
    from cryptography.fernet import Fernet

    try:
        Fernet(key := str(json.loads(path.read_bytes())["key"]))
        return key
    except (ValueError, KeyError, TypeError):
        raise CannotDo(f"{path} is not an {KEY_FILE}.") from None
