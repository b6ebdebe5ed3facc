"""Thirty healthy days of 1,500 datasets, with real series' noise and tasks that are retried."""

import csv
import os
import random
from collections import Counter
from statistics import median

from benchmarks.in_process import headwater
from tests.needs import shared
from tests.simulation import DAY, FIRST_DAY, HOUR, Pipelines, begin, estate, play

SEED = int(os.environ.get("SEED", 0))
SIZE, DAYS_OF_HISTORY, DAYS = int(os.environ.get("DATASETS", 1_500)), 28, 30
HOURLY_SHARE, FLAKINESS = 0.02, 0.02


def real_demand(tables, chance):
    """Each source follows its own stretch of a real series, holidays and storms included."""
    series = {1: [], 24: []}
    for path in sorted(shared("detection/series").glob("*.csv")):
        with path.open() as file:
            counts = [float(row["count"]) for row in csv.DictReader(file)]
        series[24 if "hourly" in path.name else 1].append(counts)
    stretches = {}
    for table in tables:
        length = (DAYS_OF_HISTORY + DAYS) * table.loads_a_day
        counts = chance.choice([each for each in series[table.loads_a_day] if len(each) >= length])
        first = chance.randint(0, len(counts) - length)
        stretch = counts[first : first + length]
        usual = median(stretch) or 1
        stretches[table.name] = [each / usual for each in stretch]
    return lambda table, at: stretches[table.name][(at - FIRST_DAY) * table.loads_a_day // DAY]


def run(folder):
    from django.db import connection

    with headwater() as (start_afresh, move_to, hook):
        from catalog.models import Run
        from incidents.models import Finding, Incident

        api, chance = start_afresh(), random.Random(SEED)
        tables = estate(SIZE, chance, HOURLY_SHARE)
        pipelines = Pipelines(tables, SEED, real_demand(tables, chance), FLAKINESS)
        left = begin(api, move_to, pipelines, DAYS_OF_HISTORY, chance)
        hook.received.clear()
        for day in range(DAYS_OF_HISTORY, DAYS_OF_HISTORY + DAYS):
            connection.cursor().execute("ANALYZE")
            events = sorted(left + pipelines.day(day)[0], key=lambda event: event["eventTime"])
            start = FIRST_DAY + day * DAY
            # Judged each hour while most jobs run, and less often after.
            left = play(api, move_to, events, start, start + 6 * HOUR, HOUR, chance)
            left = play(api, move_to, left, start + 6 * HOUR, start + DAY, 6 * HOUR, chance)

        since = FIRST_DAY + DAYS_OF_HISTORY * DAY
        runs = Run.objects.filter(happened_at__gte=since)
        yield (
            "runs, and those that failed and were retried",
            f"{runs.count():,}, {runs.filter(state='failed').count():,}",
        )
        kinds = Counter(
            Finding.objects.filter(started_at__gte=since).values_list("kind", flat=True)
        )
        yield "findings", ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
        yield (
            "incidents",
            f"{Incident.objects.filter(opened_at__gte=since, merged_into=None).count():,}",
        )
        told = [
            each["data"]
            for each in hook.received
            if each["type"] in ("incident.opened", "storm.summary")
        ]
        pages = [each for each in told if each["is_page"]]
        yield "ticket-level notices", f"{len(told) - len(pages):,}"
        yield (
            "pages (goal: at most one a week)",
            f"{len(pages)}, or {len(pages) / DAYS * 7:.1f} a week",
        )
        for page in pages[:20]:
            found = Finding.objects.filter(incident=page.get("id") or page.get("incident") or 0)
            kinds = {f"{'learned ' * f.is_learned}{f.kind}" for f in found}
            yield "", f"{page['title']}: {', '.join(sorted(kinds))}"
