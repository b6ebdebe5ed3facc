"""Starting, and memory at rest."""

import time

from tests.servers import Server


def timed_start(server):
    began = time.perf_counter()
    server.start()
    return f"{time.perf_counter() - began:.1f} s"


def memory(server):
    time.sleep(20)
    usage = [process.memory_full_info() for process in server.processes()]
    # PSS counts a shared page once; summed RSS counts PostgreSQL's buffers once a connection.
    pss, rss = (sum(getattr(each, kind) for each in usage) / 2**20 for kind in ("pss", "rss"))
    return f"{pss:,.0f} MB PSS, {rss:,.0f} MB summed RSS, {len(usage)} processes"


def run(folder):
    for label, options in (("empty", ()), ("demo", ("--demo",))):
        server = Server(folder, *options)
        try:
            yield f"{label}: first start, until ready", timed_start(server)
            yield f"{label}: at rest after it", memory(server)
            server.stop()
            yield f"{label}: restart, until ready", timed_start(server)
            yield f"{label}: at rest after it", memory(server)
        finally:
            server.stop()
