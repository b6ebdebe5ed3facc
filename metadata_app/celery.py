"""Celery. A task is only a wake-up call: losing it or running it twice changes nothing."""

import os
import warnings
from typing import Any

from celery import Celery
from celery.exceptions import SecurityWarning
from django.conf import settings
from psycopg.conninfo import make_conninfo

from catalog.ingest.waking import PROCESS_EVENTS

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "metadata_app.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # They would import every view into the worker.
# Celery warns root of pickled tasks, and takes only JSON here.
os.environ.setdefault("C_FORCE_ROOT", "1")
warnings.filterwarnings("ignore", category=SecurityWarning)

SWEEP_SECONDS = 5
HOUR_SECONDS = 3600


def _broker() -> dict[str, Any]:
    if os.environ.get("CELERY_BROKER_URL"):
        return {}  # Celery reads the variable itself.
    return {
        "broker_url": "pgmq://database",
        "broker_transport": "metadata_app.broker:Transport",
        "broker_transport_options": {
            "conn_string": make_conninfo(**settings.DATABASE_PARAMETERS),
            "use_notify": True,
            "notify_throttle_interval_ms": 0,
            "wait_time_seconds": 0,
            "visibility_timeout": 60,
        },
    }


def _every(seconds: int, task: str) -> dict[str, Any]:
    return {"task": task, "schedule": seconds, "options": {"expires": seconds * 2}}


app = Celery("headwater", include=["metadata_app.tasks"])
app.add_defaults(
    lambda: {
        **_broker(),
        "broker_connection_max_retries": None,
        "task_ignore_result": True,
        "worker_enable_remote_control": False,
        "worker_hijack_root_logger": False,
        # pgmq acknowledges between polls, so a full prefetch would stall the worker for seconds.
        "worker_prefetch_multiplier": 0,
        "beat_scheduler": "celery.beat:Scheduler",
        "beat_schedule": {
            "process": _every(SWEEP_SECONDS, PROCESS_EVENTS),
            "deliver": _every(SWEEP_SECONDS, "headwater.deliver_messages"),
            "tidy": _every(HOUR_SECONDS, "headwater.remove_expired_sign_ins"),
        },
    }
)
app.set_default()
