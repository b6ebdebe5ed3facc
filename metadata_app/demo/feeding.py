"""Plays the shop's pipelines: sends their history, then each event as its time comes.

It is an ordinary client. Everything in the demo comes in over HTTP and is found by the monitors.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import msgspec

from headwater.connection import Connection
from headwater.errors import CannotDo
from headwater.home import DEMO_FILE, SERVER_FILE, Home
from metadata_app.demo.events import events_between, loads_between
from metadata_app.demo.returns import returns_between
from metadata_app.demo.shop import HISTORY

SENT_AT_ONCE = timedelta(days=1)
PAUSE_SECONDS = 5


def begin(home: Home) -> None:
    home.read_or_create(DEMO_FILE, lambda: {"began_at": datetime.now(UTC).isoformat()})


def catch_up(home: Home) -> Connection:
    """Send what has happened since the last call, which may have been days ago."""
    state, address = home.read(DEMO_FILE), home.read(SERVER_FILE)
    server = Connection(address["url"], address["token"])
    began_at, now = datetime.fromisoformat(state["began_at"]), datetime.now(UTC)
    if "sent_until" in state:
        sent_until = max(datetime.fromisoformat(state["sent_until"]), now - HISTORY)
    else:
        sent_until = began_at - HISTORY
        text = files("metadata_app.demo").joinpath("definitions.yml").read_text()
        server.call("POST", "/definitions", json={"files": [{"path": "demo", "text": text}]})
    while sent_until < now:
        until = min(sent_until + SENT_AT_ONCE, now)
        if loads := loads_between(sent_until, until):
            server.call("POST", "/loads", json=loads)
        period = (sent_until, until, began_at)
        if events := events_between(*period) + returns_between(*period):
            if refused := server.send_events([msgspec.json.encode(event) for event in events]):
                raise CannotDo(f"The demo's events were refused: {next(iter(refused.values()))}")
            home.write(DEMO_FILE, state | {"sent_until": until.isoformat()})
        sent_until = until
    return server


if __name__ == "__main__":
    while True:
        time.sleep(PAUSE_SECONDS)
        with suppress(CannotDo):  # The server is restarting; the next call catches up.
            catch_up(Home.configured())
