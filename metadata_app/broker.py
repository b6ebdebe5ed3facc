"""Kombu's pgmq transport, made to keep the whole connection string.

The pgmq package rebuilds it from five unquoted fields, which drops `sslmode` and breaks a
password with a space in it.
"""

from typing import Any

from kombu.transport import pgmq as kombu_pgmq
from pgmq import PGMQueue
from pgmq.base import PGMQConfig
from psycopg_pool import ConnectionPool


class _WholeConnectionString(PGMQConfig):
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
