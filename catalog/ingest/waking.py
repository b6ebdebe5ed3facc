"""Tells the worker that there is work, without making a request wait for the broker."""

import logging
import threading
import time
from functools import cache

from celery import current_app

logger = logging.getLogger(__name__)

PROCESS_EVENTS = "headwater.process_events"
# The queue for slow outside work. Its worker starts for each message, so send only what is due.
SCANS = "scans"
# The pause between wake-ups grows under a stream of events, so that they are applied in batches.
SHORTEST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.0


def wake_worker() -> None:
    _wanted().set()


@cache
def _wanted() -> threading.Event:
    wanted = threading.Event()
    threading.Thread(target=_send_wake_ups, args=[wanted], daemon=True).start()
    return wanted


def _send_wake_ups(wanted: threading.Event) -> None:
    pause = SHORTEST_PAUSE_SECONDS
    while wanted.wait():
        wanted.clear()
        try:
            current_app.send_task(PROCESS_EVENTS, expires=60, retry=False, ignore_result=True)
        except Exception as error:  # The periodic sweep will find the events.
            logger.warning("Could not wake the worker: %s", error)
        time.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE_SECONDS) if wanted.is_set() else SHORTEST_PAUSE_SECONDS
