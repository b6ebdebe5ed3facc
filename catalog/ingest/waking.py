"""Tells the worker that there is work, without making a request wait for the broker."""

import logging
import threading
import time
from functools import cache

from celery import current_app

logger = logging.getLogger(__name__)

PROCESS_EVENTS = "headwater.process_events"
# Under a stream of events, this pause is what turns single events into batches.
PAUSE_SECONDS = 0.25


def wake_worker() -> None:
    _wanted().set()


@cache
def _wanted() -> threading.Event:
    wanted = threading.Event()
    threading.Thread(target=_send_wake_ups, args=[wanted], daemon=True).start()
    return wanted


def _send_wake_ups(wanted: threading.Event) -> None:
    while wanted.wait():
        wanted.clear()
        try:
            current_app.send_task(PROCESS_EVENTS, expires=60, retry=False, ignore_result=True)
        except Exception as error:  # The periodic sweep will find the events.
            logger.warning("Could not wake the worker: %s", error)
        time.sleep(PAUSE_SECONDS)
