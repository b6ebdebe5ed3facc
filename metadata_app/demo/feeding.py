"""Plays the shop's pipelines: sends their history, then each event as its time comes.

It is an ordinary client. Everything in the demo comes in over HTTP and is found by the monitors.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import msgspec
import psycopg

from headwater.connection import Connection
from headwater.errors import CannotDo
from headwater.home import DEMO_FILE, SERVER_FILE, Home
from metadata_app.demo import orchestrator, warehouse
from metadata_app.demo.closing import closing_between
from metadata_app.demo.events import events_between, loads_between
from metadata_app.demo.loyalty import loyalty_between
from metadata_app.demo.returns import returns_between
from metadata_app.demo.shop import HISTORY

SENT_AT_ONCE = timedelta(days=1)
PAUSE_SECONDS = 5


def begin(home: Home) -> None:
    home.read_or_create(DEMO_FILE, lambda: {"began_at": datetime.now(UTC).isoformat()})


def open_shop(home: Home, while_waiting: Callable[[], None]) -> None:
    """At each start: bring the shop up to now, and wait until Headwater has seen all of it."""
    state, server = home.read(DEMO_FILE), _server_of(home)
    began_at, is_first = datetime.fromisoformat(state["began_at"]), "sent_until" not in state
    variables = {
        "WAREHOUSE_URL": warehouse.prepare(home),
        "BEGAN": f"{began_at - warehouse.ROWS_KEPT_FOR:%Y-%m-%d}",
        "BEFORE_DAMAGE": (began_at - warehouse.DAMAGE_BEGAN_AGO).isoformat(),
    }
    if is_first:
        warehouse.fill(home, began_at, datetime.now(UTC))
    names = [
        "source.yml",
        *(["definitions.yml", "revenue.odcs.yaml", "policies.yml"] if is_first else []),
    ]
    texts = [{"path": n, "text": files("metadata_app.demo").joinpath(n).read_text()} for n in names]
    texts.append({"path": "orchestrator", "text": orchestrator.channel_for(home)})
    server.call("POST", "/definitions", json={"files": texts, "variables": variables})
    if is_first:
        policy = server.call("GET", "/policies", params={"trigger": "schema_changed"})["results"][0]
        approval = {"mode": "live", "version": policy["version"]}
        server.call("POST", f"/policies/{policy['id']}", json=approval)
    if is_first:  # It runs while the history is sent.
        scan = server.call("POST", "/scans", json={"source": "warehouse"})
        while_waiting()
    catch_up(home)
    if not is_first:
        scan = server.call("POST", "/scans", json={"source": "warehouse"})
    while not server.call("GET", f"/scans/{scan['id']}")["ended_at"]:
        while_waiting()
        time.sleep(0.2)
    server.wait_until_applied()


def _server_of(home: Home) -> Connection:
    address = home.read(SERVER_FILE)
    return Connection(address["url"], address["token"])


def catch_up(home: Home) -> None:
    """Send what has happened since the last call, which may have been days ago."""
    state, server = home.read(DEMO_FILE), _server_of(home)
    began_at, now = datetime.fromisoformat(state["began_at"]), datetime.now(UTC)
    if "sent_until" in state:
        sent_until = max(datetime.fromisoformat(state["sent_until"]), now - HISTORY)
    else:
        sent_until = began_at - HISTORY
    while sent_until < now:
        until = min(sent_until + SENT_AT_ONCE, now)
        if loads := loads_between(sent_until, until):
            server.call("POST", "/loads", json=loads)
        period = (sent_until, until, began_at)
        pipelines = (events_between, returns_between, closing_between, loyalty_between)
        if events := [event for between in pipelines for event in between(*period)]:
            if refused := server.send_events([msgspec.json.encode(event) for event in events]):
                raise CannotDo(f"The demo's events were refused: {next(iter(refused.values()))}")
            home.write(DEMO_FILE, state | {"sent_until": until.isoformat()})
        sent_until = until
    if home.read(DEMO_FILE) != state:
        server.wait_until_applied()  # Or a crawl could see the rows before their run is known.
        warehouse.fill(home, began_at, now)


if __name__ == "__main__":
    orchestrator.listen(Home.configured(), _server_of)
    while True:
        time.sleep(PAUSE_SECONDS)
        with suppress(
            CannotDo, psycopg.OperationalError
        ):  # The server is restarting; the next call catches up.
            catch_up(Home.configured())
