"""The worker. Celery's own command line would cost each process 9 MB, for its shell."""

import sys

from metadata_app.celery import app


def work(**options: object) -> None:
    worker = app.Worker(
        pool_cls="threads",
        concurrency=5,  # Two may wait on Airflow and two apply events, and one still delivers.
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
        **options,
    )
    worker.start()
    sys.exit(worker.exitcode)


if __name__ == "__main__":
    work()
