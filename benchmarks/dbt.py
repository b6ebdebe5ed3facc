"""Importing the largest dbt project of the corpus, until applied. The goal is under 10 s."""

import time

from tests.needs import CHECKOUT
from tests.servers import Server

PROJECT = CHECKOUT.parent / "shared/corpus/dbt/tuva-large"


def run(folder):
    if not PROJECT.exists():
        yield "tuva-large", "not measured: ../shared/corpus is not there"
        return
    with Server(folder) as server:
        for label in ("tuva-large, into an empty catalog", "the same files again"):
            began = time.perf_counter()
            done = server.run("import", PROJECT, "--namespace", "snowflake://tuva-health")
            assert done.returncode == 0, done.stderr
            yield label, f"{time.perf_counter() - began:.1f} s"
