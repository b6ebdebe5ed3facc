"""From a final FAIL event to the webhook, idle and while a scan runs."""

import json
import statistics
import subprocess
import time
from datetime import UTC, datetime

from benchmarks.warehouses import make, our_checks
from tests.factories import failure, load
from tests.receivers import SECRET, Hook
from tests.servers import Server, eventually
from tests.warehouses import Postgres

ROUNDS, ROWS = 10, 3_000_000


def run(folder):
    with Server(folder) as server:
        yield "idle (goal 5 s)", latencies(server, "idle", lambda: None)
        shop = Postgres(server.database)
        shop.run(*make("orders", ROWS))
        source = {"source": "shop", "url": shop.url, "every": "1d"}
        server.apply(json.dumps([source, {"dataset": "orders", "checks": our_checks()}]))
        scans = []

        def keep_scanning():
            if not scans or scans[-1].poll() is not None:
                command = [server.command, "scan", "shop"]
                scans.append(
                    subprocess.Popen(command, env=server.environment, stdout=subprocess.DEVNULL)
                )

        yield (
            f"while {ROWS:,} rows are scanned (goal 5 s)",
            latencies(server, "busy", keep_scanning),
        )
        scans[-1].wait()


def latencies(server, label, meanwhile):
    """Each fault has an owner and a channel of its own, so that none is part of a storm."""
    seconds = []
    with Hook() as hook:
        for name in (f"{label}_{number}" for number in range(ROUNDS)):
            server.send(load(name, datetime.now(UTC)))
            documents = [
                {"dataset": name, "owner": name, "tier": 1},
                {"channel": name, "webhook": hook.url, "secret": SECRET},
                {"owner": name, "channels": name},
            ]
            server.apply(json.dumps(documents))
            began = time.time()
            server.post(failure(name, datetime.now(UTC)))
            eventually(lambda: meanwhile() or len(hook.times) > len(seconds))
            seconds.append(hook.times[-1] - began)
    return f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
