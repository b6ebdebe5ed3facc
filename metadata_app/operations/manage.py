"""Runs Django in this process, on the data folder's database."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import django
from django.core.management import execute_from_command_line
from django.db import DatabaseError

from headwater.errors import CannotDo
from headwater.home import Home
from metadata_app.operations.postgres import database_running
from metadata_app.operations.upgrading import pending_migrations, upgrade

NEED_NO_DATABASE = {"help", "--help", "-h", "version", "--version", "spectacular", "findstatic"}


def set_up_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "metadata_app.settings")
    django.setup()


@contextmanager
def django_ready(home: Home | None = None) -> Iterator[Home]:
    """For a command that works on the database, whether or not the server is running."""
    home = home or Home.active()
    os.environ["HEADWATER_HOME"] = str(home.path)
    with database_running(home):
        set_up_django()
        try:
            if not home.is_serving():
                upgrade()
            elif pending_migrations():
                raise CannotDo("An older Headwater is running here. Start it again to upgrade it.")
            yield home
        except DatabaseError as error:
            reason = str(error).partition("\n")[0]
            raise CannotDo(f"The database is not ready ({reason}); try again shortly.") from error


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "metadata_app.settings")
    needs_database = sys.argv[1:] and sys.argv[1] not in NEED_NO_DATABASE
    try:
        with database_running(Home.active()) if needs_database else nullcontext():
            execute_from_command_line()
    except CannotDo as error:
        error.show()
        sys.exit(error.exit_code)
