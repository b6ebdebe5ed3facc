"""What the tests of faults share."""

import json
import threading
from datetime import UTC, datetime

import httpx

from metadata_app.operations.database import connect
from tests.factories import load, run_id
from tests.servers import eventually

COPIES = """
    SELECT run.id::text, count(*)
    FROM catalog_run AS run
    JOIN catalog_event ON run_id = run.id
    JOIN catalog_access ON activity_id = run.id
    GROUP BY 1
"""


class Producer(threading.Thread):
    """Sends events throughout, and remembers which were acknowledged."""

    def __init__(self, server):
        super().__init__(daemon=True)
        self.server, self.acknowledged, self.statuses = server, [], set()
        self.done = threading.Event()

    def run(self):
        for _ in range(20_000):
            if self.done.wait(0.01):
                return
            event = load("steady", datetime.now(UTC))
            try:
                status = self.server.request(
                    "POST", "/api/v1/lineage", json.dumps(event)
                ).status_code
            except httpx.TransportError:
                continue
            self.statuses.add(status)
            if status == 201:
                self.acknowledged.append(run_id(event))

    def __enter__(self):
        self.start()
        self.wait_for_more()
        return self

    def __exit__(self, *_):
        self.done.set()

    def wait_for_more(self):
        count = len(self.acknowledged)
        eventually(lambda: len(self.acknowledged) > count + 30)

    def check_nothing_is_lost(self, refusals=(503,)):
        self.wait_for_more()
        self.done.set()
        self.join()
        self.server.settle()
        with connect(self.server.database) as connection:
            stored = dict(connection.execute(COPIES).fetchall())
        assert {stored.get(each) for each in self.acknowledged} == {1}
        assert self.statuses <= {201, *refusals}
        assert self.server.get("ingestion")["failed"] == 0


def one_sentence(done):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def wait_for_the_sweep(server):
    """With no events coming, only beat and the worker together can move this."""
    for _ in range(2):
        seen_at = eventually(
            lambda: server.http.get("/healthz").is_success and worker_seen_at(server)
        )
        eventually(lambda seen_at=seen_at: worker_seen_at(server) not in (None, seen_at))


def worker_seen_at(server):
    response = server.http.get("/healthz")
    return response.json()["worker_seen_at"] if response.is_success else None
