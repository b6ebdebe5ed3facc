"""Runs a real peer against a started server, on a warehouse of its own."""

import subprocess

from metadata_app.operations.database import connect
from tests import needs

PEERS = needs.CHECKOUT / "tests/peers"


def create_warehouse(server, name, *statements):
    with connect(server.database) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    with connect(server.database | {"dbname": name}) as connection:
        for statement in statements:
            connection.execute(statement)
    return f"postgres://localhost:{server.database['port']}"


def run_peer(name, command, server, folder, **settings):
    programs = needs.peer(name)
    environment = (
        server.environment | settings | {"PYTHONDONTWRITEBYTECODE": "1", "DO_NOT_TRACK": "1"}
    )
    environment["PATH"] = f"{programs}:{environment['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    server.settle()
    assert server.get("ingestion")["failed"] == 0
    return done
