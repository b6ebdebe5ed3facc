"""Which database a data folder uses, and whether it answers."""

import os
import random
import secrets
import socket

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from headwater.errors import CannotDo
from headwater.home import SERVER_FILE, Home

PRIVATE_FILE = "postgres.json"
CLUSTER_FOLDER = "postgres"
OLDEST_MAJOR_VERSION = 15


def external_url(home: Home) -> str:
    """The operator's own database, if any. The demo never writes to it."""
    if home.is_demo:
        return ""
    running = home.read(SERVER_FILE) if home.is_serving() else {}
    return os.environ.get("DATABASE_URL") or running.get("database_url", "")


def connection_parameters(home: Home) -> dict[str, str]:
    defaults = {"connect_timeout": "5", "application_name": "headwater"}
    if not (url := external_url(home)):
        return defaults | private_parameters(home)
    try:
        parameters = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except psycopg.Error:
        parameters = {}  # The error would quote the password.
    if "dbname" not in parameters:
        raise CannotDo("DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    return defaults | parameters


def private_parameters(home: Home) -> dict[str, str]:
    def generate() -> dict[str, str]:
        if (home.path / CLUSTER_FOLDER / "PG_VERSION").exists():
            raise CannotDo(
                f"{home.path / PRIVATE_FILE} is missing, and the database beside it cannot be "
                "opened without the password it held; restore that file."
            )
        return {"port": str(free_port()), "password": secrets.token_urlsafe(32)}

    saved = home.read_or_create(PRIVATE_FILE, generate)
    return {"host": "127.0.0.1", "user": "headwater", "dbname": "postgres", **saved}


def why_cannot_listen(host: str, port: int) -> OSError | None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        return error
    return None


def free_port() -> int:
    # Below the range that the kernel hands to outgoing connections, so that it stays free.
    ports = random.SystemRandom().sample(range(20_000, 32_000), 100)
    return next(port for port in ports if not why_cannot_listen("127.0.0.1", port))


def connect(parameters: dict[str, str]) -> psycopg.Connection:
    return psycopg.connect(make_conninfo(**parameters), autocommit=True)


def why_unreachable(parameters: dict[str, str]) -> str | None:
    try:
        with connect(parameters):
            return None
    except psycopg.Error as error:
        return str(error).partition("\n")[0].removeprefix("connection failed: ")


def check_external(parameters: dict[str, str]) -> None:
    if reason := why_unreachable(parameters):
        raise CannotDo(f"Cannot reach the database in DATABASE_URL: {reason}.")
    with connect(parameters) as connection:
        major = connection.info.server_version // 10_000
        encoding = connection.info.parameter_status("server_encoding")
    if major < OLDEST_MAJOR_VERSION or encoding != "UTF8":
        raise CannotDo(
            f"Headwater needs PostgreSQL {OLDEST_MAJOR_VERSION} or newer with UTF8 encoding, "
            f"and DATABASE_URL has {major} with {encoding}."
        )
