"""Celery's broker: a queue in Headwater's own database, unless CELERY_BROKER_URL names another."""

import os
import warnings
from typing import Any

from kombu.transport import pgmq as kombu_pgmq
from pgmq import PGMQueue
from pgmq.base import PGMQConfig
from psycopg.conninfo import make_conninfo
from psycopg_pool import ConnectionPool

# kombu silences this itself, but in a way that fails when two threads connect at once.
warnings.filterwarnings("ignore", "list_queues", UserWarning)


def broker_settings(database: dict[str, str]) -> dict[str, Any]:
    if os.environ.get("CELERY_BROKER_URL"):
        return {}  # Celery reads the variable itself.
    return {
        "broker_url": "pgmq://database",
        "broker_transport": f"{__name__}:Transport",
        "broker_transport_options": {
            "conn_string": make_conninfo(**database),
            "use_notify": True,
            "notify_throttle_interval_ms": 0,
            "wait_time_seconds": 0,
            "visibility_timeout": 60,
        },
    }


class _WholeConnectionString(PGMQConfig):
    """pgmq rebuilds it from five unquoted fields, losing `sslmode` and a password with a space."""

    @property
    def dsn(self) -> str:
        return str(self.conn_string)


class _Client(PGMQueue):
    def _init_pool(self) -> None:
        self.config = _WholeConnectionString(conn_string=self.conn_string, init_extension=False)
        self._own_pool = True
        self.pool = ConnectionPool(
            self.config.dsn,
            min_size=1,
            max_size=2,
            timeout=3,
            check=ConnectionPool.check_connection,
            open=True,
        )


class Transport(kombu_pgmq.Transport):
    client: Any

    def _create_pgmq_client(self) -> PGMQueue:
        return _Client(conn_string=self.client.transport_options["conn_string"])
