"""Plays the shop's orchestrator: a webhook that runs the loyalty jobs again when it is asked to."""

import json
import secrets
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec

from headwater.connection import Connection
from headwater.home import DEMO_FILE, Home
from metadata_app.demo.loyalty import JOBS, run_of
from metadata_app.operations.database import free_port

ADDRESS_FILE = "demo-orchestrator.json"


def channel_for(home: Home) -> str:
    """Chooses its address for this start, and returns the definition that tells Headwater."""
    address = {"port": free_port(), "path": f"/{secrets.token_urlsafe()}"}
    home.write(ADDRESS_FILE, address)
    url = "http://127.0.0.1:{port}{path}".format(**address)
    return json.dumps({"channel": "orchestrator", "webhook": url})


def listen(home: Home, connect: Callable[[Home], Connection]) -> None:
    address, done = home.read(ADDRESS_FILE), set()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            if self.path != address["path"]:
                return self.send_error(HTTPStatus.NOT_FOUND)
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"]
            runs = [each for each in asked.get("runs", ()) if each["job"] in JOBS]
            if runs and asked["key"] not in done:
                now = datetime.now(UTC)
                began_at = datetime.fromisoformat(home.read(DEMO_FILE)["began_at"])
                events = [
                    run_of(each["job"], datetime.fromisoformat(each["start"]), now, began_at)
                    for each in runs
                ]
                connect(home).send_events([msgspec.json.encode(event) for event in events])
                done.add(asked["key"])
            self.send_response(HTTPStatus.NO_CONTENT)
            return self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", address["port"]), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
