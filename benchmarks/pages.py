"""Pages, API calls and commands: the slowest of ten, after one to warm up."""

import json
import time
from itertools import islice

from benchmarks.applying import send
from benchmarks.events import NAMESPACE, encoded_events, table
from metadata_app.operations import database
from tests.servers import Server


def slowest(action, repeats=10):
    action()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return f"{max(times) * 1000:,.0f} ms"


def fill(server, tables):
    stream = encoded_events(tables * 2, tables, seed=3)
    while events := list(islice(stream, 10_000)):
        send(server, events)
        server.settle()
    promised = [table(number)["name"] for number in range(tables - 1, 0, -tables // 50)]
    rules = [{"dataset": name, "freshness": {"error_after": "1d"}} for name in promised]
    reports = [{"report": f"Report {n}", "datasets": name} for n, name in enumerate(promised)]
    (server.folder / "defs.yml").write_text(json.dumps(rules + reports))
    (server.folder / "one.json").write_bytes(next(encoded_events(2, 1, seed=4)))
    assert server.run("apply", "defs.yml").returncode == 0
    with database.connect(server.database) as connection:
        connection.execute("VACUUM ANALYZE")


def run(folder):
    for tables in (1_000, 100_000):
        (folder / str(tables)).mkdir()
        with Server(folder / str(tables)) as server:
            fill(server, tables)
            typical, hub = (server.id_of(table(n)["name"], NAMESPACE) for n in (tables // 2, 0))
            failed = server.page("/runs/", state="failed").split('href="/runs/')[-1][:36]
            paths = [
                *("/", "/status/", "/incidents/", f"/incidents/{server.incidents()[0]['id']}/"),
                *("/catalog/", "/catalog/?q=order", "/catalog/?q=refund+basket+77"),
                *("/runs/", f"/runs/{failed}/", "/jobs/", "/ingestion/"),
                *(f"/datasets/{typical}/", f"/datasets/{hub}/"),
                *("/api/v1/datasets?q=order", f"/api/v1/datasets/{typical}", "/api/v1/reports"),
                f"/api/v1/datasets/{typical}/lineage?direction=upstream",
            ]
            yield f"{tables:,} datasets; every one is downstream of dataset {hub}", ""
            for path in paths:
                yield f"  {path[:54]}", slowest(lambda path=path: server.page(path))
            for command in (("import", "one.json"), ("apply", "defs.yml")):
                figure = slowest(lambda command=command: server.run(*command).check_returncode(), 3)
                yield f"  headwater {' '.join(command)}", figure
