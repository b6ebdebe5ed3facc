"""Single POSTs, against a bare Django view on the same web server, with the worker applying."""

import http.client
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product

import httpx

from benchmarks.applying import CORPUS, corpus_events
from benchmarks.events import encoded_events
from metadata_app.operations import database
from metadata_app.operations.processes import spawn, stop
from metadata_app.operations.supervisor import PYTHON, web_command
from tests.needs import CHECKOUT
from tests.servers import Server, eventually

EVENTS_A_ROUND = 4_000
ROUNDS = 3


def rate(port, token, events, senders):
    def send(share):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        for event in share:
            connection.request("POST", "/api/v1/lineage", event, headers)
            response = connection.getresponse()
            assert response.status == 201, response.read()
            response.read()

    began = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, (events[n::senders] for n in range(senders))))
    return len(events) / (time.perf_counter() - began)


def run(folder):
    streams = {"made-up": encoded_events(EVENTS_A_ROUND * ROUNDS * 2, tables=1_000, seed=1)}
    if CORPUS.exists():
        streams = {"corpus": corpus_events(), **streams}
    with Server(folder) as server:
        with database.connect(server.database) as connection:
            connection.execute("CREATE TABLE bare_event (id bigserial PRIMARY KEY, body text)")
        port = database.free_port()
        command = [*PYTHON, *web_command("127.0.0.1", port, "benchmarks.bare:application")]
        bare = spawn(command, signal.SIGTERM, env=server.environment, cwd=CHECKOUT)
        eventually(lambda: httpx.post(f"http://127.0.0.1:{port}/api/v1/lineage", trust_env=False))
        for (name, stream), senders in product(streams.items(), (1, 8)):
            ours, theirs = [], []
            for _ in range(ROUNDS):
                events = list(islice(stream, EVENTS_A_ROUND))
                theirs.append(rate(port, "", events, senders))
                ours.append(rate(server.port, server.token, events, senders))
                server.settle()
            mine, baseline = statistics.median(ours), statistics.median(theirs)
            figures = f"{mine:,.0f}/s against {baseline:,.0f}/s: {mine / baseline:.2f}"
            size = statistics.mean(map(len, events))
            yield f"{name} events of {size:,.0f} bytes, {senders} at a time", figures
        stop(bare, signal.SIGTERM, patience=5)
