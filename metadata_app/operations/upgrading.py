"""Brings the database to this code's version, with a backup to go back to."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from headwater.errors import CannotDo
from metadata_app.operations.backups import back_up
from metadata_app.operations.database import connect

UPGRADE_LOCK = 0x4857_0100
BACKUPS_FOLDER = "backups"


def pending_migrations() -> list[str]:
    """Raises CannotDo if a newer Headwater has migrated the database."""
    executor = MigrationExecutor(connection)
    graph, applied = executor.loader.graph, executor.loader.applied_migrations
    if unknown := sorted(applied.keys() - graph.nodes.keys()):
        raise CannotDo(
            f"The database is from a newer Headwater (it has {'.'.join(unknown[0])}). Install that "
            "version again, or restore the backup that it made before upgrading."
        )
    return [str(migration) for migration, _ in executor.migration_plan(graph.leaf_nodes())]


def upgrade() -> None:
    """Of parts that start together, one migrates and the others wait."""
    with connect(settings.DATABASE_PARAMETERS) as lock:
        lock.execute("SELECT pg_advisory_lock(%s)", [UPGRADE_LOCK])
        if not pending_migrations():
            return
        if "catalog_event" in connection.introspection.table_names():
            folder = settings.HOME.path / BACKUPS_FOLDER
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            name = f"before-upgrade-{timezone.now():%Y%m%dT%H%M%S}.dump"
            back_up(settings.DATABASE_PARAMETERS, folder / name)
        call_command("migrate", verbosity=0)
