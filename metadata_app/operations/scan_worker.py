"""The worker for slow outside work. It ends when idle, and the supervisor starts it on demand."""

import os
import signal
import socket
import threading
import time

from celery.worker import state

from catalog.ingest.waking import SCANS
from metadata_app.celery import app
from metadata_app.operations.worker import work

IDLE_SECONDS = 20


def stop_when_idle() -> None:
    idle_since, accepted = time.monotonic(), 0
    while time.monotonic() - idle_since < IDLE_SECONDS:
        time.sleep(1)
        if state.reserved_requests or accepted != state.all_total_count[0]:
            idle_since, accepted = time.monotonic(), state.all_total_count[0]
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Celery would announce each such stop.
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    if not os.environ.get("CELERY_BROKER_URL"):  # The supervisor cannot watch another broker.
        threading.Thread(target=stop_when_idle, daemon=True).start()
    app.conf.include = ["metadata_app.operations.tasks"]
    work(queues=[SCANS], hostname=f"scans@{socket.gethostname()}")
