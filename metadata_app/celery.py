"""Celery. A task is only a wake-up call: losing it or running it twice changes nothing."""

import os
import warnings

from celery import Celery
from celery.exceptions import SecurityWarning
from celery.signals import task_prerun
from django.conf import settings
from django.db import close_old_connections

from metadata_app.broker import broker_settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "metadata_app.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # They would import every view into the worker.
# Celery warns root of pickled tasks, and takes only JSON here.
os.environ.setdefault("C_FORCE_ROOT", "1")
warnings.filterwarnings("ignore", category=SecurityWarning)

app = Celery("headwater", include=["metadata_app.tasks"])
app.add_defaults(
    lambda: {
        **broker_settings(settings.DATABASE_PARAMETERS),
        "broker_connection_max_retries": None,
        "task_ignore_result": True,
        "worker_enable_remote_control": False,
        "worker_hijack_root_logger": False,
        # pgmq acknowledges between polls, so a full prefetch would stall the worker for seconds.
        "worker_prefetch_multiplier": 0,
    }
)
app.conf["CELERY_DB_REUSE_MAX"] = 1_000  # Or each task would connect anew.
app.set_default()


@task_prerun.connect
def check_connection(**_: object) -> None:
    close_old_connections()
