"""Every page, API call, command and periodic task, at 500, 10,000 and 100,000 datasets.

They come from the URL, command and task registries, and any that cannot be timed is named. A page
or call is asked 20 times after one to warm up, or once if that took over a second, and shows its
p95 and its median. A form, command or task is run once.
BENCHMARK_SEED repeats a run, EVERYTHING_SIZES sets the sizes, and EVERYTHING_LEAVE_OUT names
commands to skip on the largest.
"""

import json
import multiprocessing
import os
import random
import re
import shutil
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE

import click
import django
import psutil

from benchmarks import goals
from benchmarks.catalogs import Sizes, big_catalog
from benchmarks.clicking import Admin
from benchmarks.rare import Rare
from benchmarks.staging import mail_server
from benchmarks.subjects import Subjects, label_of, new_run
from benchmarks.timing import milliseconds, sample
from headwater.cli import main
from tests.crawling import routes
from tests.receivers import Hook

EVENTS_A_SECOND = 500
BUSY_PAGES = ("/", "/status/", "/incidents/", "/catalog/?q=order", "/runs/", "/heatmaps/")
GROWING = ("backup", "import", "purge", "replay", "restore", "verify")
LEAVE_OUT = os.environ.get("EVERYTHING_LEAVE_OUT", "").split(",")


def time_requests(subjects, staged):
    def asks(method, path, body):
        for _ in count() if path else ():
            yield partial(subjects.server.http.request, method, path, json=body and body())

    for label, method, path, body in subjects.requests():
        if label.startswith("/sign-in/sso/"):
            yield label, "needs an outside provider"
            continue
        try:
            yield label, sample(staged[label]() if label in staged else asks(method, path, body))
        except Exception:  # It is named, and a long run is not lost.
            traceback.print_exc()
            yield label, "failed"
        if method == "POST":
            subjects.server.settle()


def time_commands(subjects, leave_out):
    arguments, server = subjects.commands(), subjects.server
    for name in main.list_commands(click.Context(main)):
        if name not in arguments or name in leave_out:
            yield f"headwater {name}", "see `starting`" if name in ("up", "serve") else "not asked"
            continue
        home = {"HEADWATER_HOME": str(server.folder / "restored")} if name == "restore" else {}
        began, peak = time.perf_counter(), 0
        with psutil.Popen(
            [server.command, name, *map(str, arguments[name])],
            env=server.environment | home,
            stdin=PIPE,
            stdout=DEVNULL,
            **server.popen,
        ) as command:
            command.stdin.write(b"a secret that is nowhere")  # For `purge`.
            command.stdin.close()
            while command.poll() is None:
                peak = max(peak, command.memory_info().rss)
                time.sleep(0.005)
        took = (time.perf_counter() - began) * 1000
        yield f"headwater {name}", took if command.returncode < 2 else "failed"
        if name in GROWING:
            yield f"  peak MB of {name}", peak / 1e6
        server.settle()
    (server.folder / "backup.dump").unlink(missing_ok=True)
    shutil.rmtree(server.folder / "restored", ignore_errors=True)


def time_tasks():
    from metadata_app import tasks
    from metadata_app.beat import SECONDS_BETWEEN

    for name in SECONDS_BETWEEN:
        yield f"task {name}", milliseconds(tasks.app.tasks[name].run)


def time_pages_under_load(subjects, seconds=20):
    catalog, server, chance = subjects.catalog, subjects.server, random.Random(1)
    numbers = [
        chance.randrange(1, catalog.sizes.datasets) for _ in range(EVENTS_A_SECOND * seconds)
    ]
    size = EVENTS_A_SECOND // 10
    batches = [
        json.dumps([new_run(catalog, number) for number in numbers[start : start + size]])
        for start in range(0, len(numbers), size)
    ]

    def send():
        for tick, batch in enumerate(batches):
            time.sleep(max(began + tick / 10 - time.perf_counter(), 0))
            server.request("POST", "/api/v1/lineage/batch", batch).raise_for_status()

    began, sender = time.perf_counter(), threading.Thread(target=send)
    times = {path: [] for path in (*BUSY_PAGES, f"/datasets/{subjects.typical}/")}
    sender.start()
    while sender.is_alive():
        for path, taken in times.items():
            taken.append(milliseconds(lambda path=path: server.http.get(path).raise_for_status()))
    yield "busy: events a second", f"{len(numbers) / (time.perf_counter() - began):.0f}"
    yield "busy: backlog at the end", f"{server.get('ingestion')['pending']:,}"
    for path, taken in times.items():
        label = "a dataset" if path.startswith("/datasets") else path
        yield f"busy: {label}", sorted(taken)[len(taken) * 95 // 100]
    server.settle()


def measure(folder, datasets, seed, leave_out):
    """In a process of its own, since Django binds to one data folder."""
    began, sizes = time.perf_counter(), Sizes(datasets, datasets * 20, datasets * 50, seed)
    with big_catalog(folder, sizes) as catalog, Hook() as hook:
        figures = {"building the catalog": (time.perf_counter() - began) * 1000}
        os.environ["HEADWATER_HOME"] = str(catalog.server.home)
        os.environ["DJANGO_SETTINGS_MODULE"] = "metadata_app.settings"
        django.setup()
        subjects = Subjects(catalog, hook)
        figures |= time_pages_under_load(subjects)
        admin = Admin(subjects)
        admin.send_forms()
        with mail_server() as mail:
            rare = Rare(admin, mail)
            figures |= time_requests(subjects, rare.asks())
            rare.send_forms()
        figures |= time_tasks()
        figures |= time_commands(subjects, leave_out)
        admin.send_forms(ending=True)
        for route, view in routes():
            if "POST" in view.access_rule and not route.startswith("/api/"):
                label = f"POST {label_of(route)}"
                figures[label] = admin.figures.get(label, "not offered")
        status = Path(f"/proc/{catalog.server.part('worker').pid}/status").read_text()
        return figures | {"peak MB of the worker": int(re.search(r"HWM:\s*(\d+)", status)[1]) / 1e3}


def run(folder):
    seed = int(os.environ.get("BENCHMARK_SEED") or random.randrange(10**6))
    sizes = list(map(int, os.environ.get("EVERYTHING_SIZES", "500,10000,100000").split(",")))
    columns = []
    for datasets in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            leave_out = LEAVE_OUT if datasets == sizes[-1] else ()
            columns.append(process.submit(measure, folder, datasets, seed, leave_out).result())
    yield f"Milliseconds (p95 / median), with seed {seed}", goals.row(sizes)
    yield from goals.table(columns)
    yield from goals.summary(columns)
