"""Every page, API call, command and periodic task, at 500, 10,000 and 100,000 datasets.

They come from the URL, command and task registries, and any that cannot be timed is named. A page
or call is the slowest of 10 after one to warm up; a command or task is run once. BENCHMARK_SEED
repeats a run, EVERYTHING_SIZES sets the sizes, and EVERYTHING_LEAVE_OUT names commands to skip.
"""

import json
import multiprocessing
import os
import random
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import click
import django

from benchmarks.catalogs import Sizes, big_catalog
from benchmarks.subjects import Subjects, new_run
from headwater.cli import main

REPEATS, GOAL_MS, EVENTS_A_SECOND = 10, 200, 500
BUSY_PAGES = ("/", "/status/", "/incidents/", "/catalog/?q=order", "/runs/", "/heatmaps/")
LEAVE_OUT = os.environ.get("EVERYTHING_LEAVE_OUT", "").split(",")


def milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def time_requests(subjects):
    for label, method, path, body in list(subjects.requests()):

        def ask(method=method, path=path, body=body):
            response = subjects.server.http.request(method, path, json=body and body())
            if response.status_code >= 400:
                raise LookupError(f"answers {response.status_code}")

        try:
            # One that is far over its goal is not worth ten waits.
            repeats = path and (REPEATS if milliseconds(ask) < 1_000 else 1)
            yield label, max(milliseconds(ask) for _ in range(repeats)) if path else "not asked"
        except LookupError as error:
            yield label, str(error)
        if method == "POST":
            subjects.server.settle()


def time_commands(subjects):
    arguments = subjects.commands()
    for name in main.list_commands(click.Context(main)):
        if name not in arguments or name in LEAVE_OUT:
            yield f"headwater {name}", "not asked"
            continue
        began = time.perf_counter()
        done = subjects.server.run(name, *arguments[name], seconds=3_600)
        took = (time.perf_counter() - began) * 1000
        yield f"headwater {name}", took if done.returncode < 2 else done.stderr.strip()[-60:]
    (subjects.server.folder / "backup.dump").unlink(missing_ok=True)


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


def measure(folder, datasets, seed):
    """In a process of its own, since Django binds to one data folder."""
    began = time.perf_counter()
    with big_catalog(folder, Sizes(datasets, datasets * 20, datasets * 50, seed)) as catalog:
        figures = {"building the catalog": (time.perf_counter() - began) * 1000}
        os.environ["HEADWATER_HOME"] = str(catalog.server.home)
        os.environ["DJANGO_SETTINGS_MODULE"] = "metadata_app.settings"
        django.setup()
        subjects = Subjects(catalog)
        figures |= time_requests(subjects)
        figures |= time_tasks()
        figures |= time_pages_under_load(subjects)
        return figures | dict(time_commands(subjects))


def run(folder):
    seed = int(os.environ.get("BENCHMARK_SEED") or random.randrange(10**6))
    sizes = list(map(int, os.environ.get("EVERYTHING_SIZES", "500,10000,100000").split(",")))
    columns = []
    for datasets in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            columns.append(process.submit(measure, folder, datasets, seed).result())
    yield f"Milliseconds, with seed {seed}", "".join(f"{size:>10,}" for size in sizes)
    slow, steep, timed = [], [], 0
    for label, last in columns[-1].items():
        figures = [column.get(label, "") for column in columns]
        if isinstance(last, str) and not label.startswith("busy"):
            yield label, last
            continue
        yield label, "".join(f"{f:>10}" if isinstance(f, str) else f"{f:>10,.0f}" for f in figures)
        if label.startswith(("/", "POST")):
            timed += 1
            slow += [label] if last > GOAL_MS else []
            before = figures[-2] if len(figures) > 1 else last
            steep += [label] if not isinstance(before, str) and last > 2 * before else []
    yield "Pages and calls timed", timed
    yield f"  over {GOAL_MS} ms on the largest", len(slow)
    yield "  over twice as slow as on the one before", len(steep)
