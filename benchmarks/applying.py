"""A backlog, applied and judged by the worker, against COPY of the same events."""

import json
import statistics
import time
import uuid
from datetime import datetime, timedelta

from benchmarks.events import encoded_events
from headwater.event_files import SUFFIXES, read_events
from headwater.files import find_files
from metadata_app.operations import database
from tests.needs import CHECKOUT
from tests.servers import Server

EVENTS = 40_000
CORPUS = CHECKOUT.parent / "shared/corpus/openlineage"


def corpus_events():
    """The captured events, over and over, each round with new run ids and an hour later."""
    folders = [path for path in CORPUS.iterdir() if path.name != "spec"]
    files = find_files(folders, SUFFIXES)
    events = [
        json.loads(each.event) for file in files for each in read_events(file, lambda _: None)
    ]
    run_ids = {event["run"]["runId"] for event in events if "run" in event}
    for hour in range(EVENTS // len(events)):
        text = json.dumps(events)
        for run_id in run_ids:
            text = text.replace(run_id, str(uuid.uuid4()))
        for event in json.loads(text):
            at = datetime.fromisoformat(event["eventTime"]) + timedelta(hours=hour)
            yield json.dumps(event | {"eventTime": at.isoformat()}, separators=(",", ":")).encode()


def copy_rate(server, events):
    with database.connect(server.database) as connection:
        connection.execute(
            "CREATE TABLE copied (id bigserial PRIMARY KEY, body bytea COMPRESSION lz4)"
        )
        began = time.perf_counter()
        with connection.cursor().copy("COPY copied (body) FROM STDIN (FORMAT binary)") as copy:
            for event in events:
                copy.write_row([event])
        return len(events) / (time.perf_counter() - began)


def send(server, events):
    for start in range(0, len(events), 500):
        body = b"[%s]" % b",".join(events[start : start + 500])
        assert server.request("POST", "/api/v1/lineage/batch", body).json()["status"] == "success"


def measure(folder, label, events):
    folder.mkdir()
    with Server(folder) as server:
        worker = server.part("worker")
        worker.suspend()
        began = time.perf_counter()
        send(server, events)
        received = len(events) / (time.perf_counter() - began)
        copied = copy_rate(server, events)
        began = time.perf_counter()
        worker.resume()
        server.settle()
        applied = len(events) / (time.perf_counter() - began)
        assert server.get("ingestion")["failed"] == 0
        yield f"{label}, {statistics.mean(map(len, events)):,.0f} bytes each", ""
        yield "  received in batches of 500", f"{received:,.0f}/s"
        yield (
            "  applied and judged",
            f"{applied:,.0f}/s; COPY {copied:,.0f}/s: {applied / copied:.2f}",
        )


def run(folder):
    if CORPUS.exists():
        yield from measure(folder / "corpus", "The corpus, repeated", list(corpus_events()))
    for tables in (1_000, EVENTS // 2):
        events = list(encoded_events(EVENTS, tables, seed=2))
        yield from measure(folder / str(tables), f"{tables:,} tables, all new", events)
