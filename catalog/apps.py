from django.apps import AppConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created


def configure_session(connection: BaseDatabaseWrapper, **_: object) -> None:
    # Compiling a query takes longer than any of ours runs. And whatever the server's default,
    # an acknowledged event must be on disk.
    connection.connection.execute(
        """
        SELECT
            set_config('jit', 'off', false),
            set_config('synchronous_commit', replace(setting, 'off', 'on'), false)
        FROM current_setting('synchronous_commit') AS setting
        """
    )


class CatalogConfig(AppConfig):
    name = "catalog"

    def ready(self) -> None:
        connection_created.connect(configure_session)
