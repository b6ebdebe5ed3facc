"""Drills: one to three faults in a generated estate, from events to incidents."""

import os
import random

from benchmarks.in_process import headwater
from tests.simulation import Pipelines, begin, drill, estate

SEED = int(os.environ.get("SEED", 0))
DRILLS_BY_SIZE = {50: 20, 200: 20, 600: 12, 2_000: 8}
DAYS_OF_HISTORY = 24


def run(folder):
    from django.db import connection

    results = []
    with headwater() as (start_afresh, move_to, _):
        for size, count in DRILLS_BY_SIZE.items():
            api, chance = start_afresh(), random.Random(f"{SEED} {size}")
            pipelines = Pipelines(estate(size, chance), SEED)
            begin(api, move_to, pipelines, DAYS_OF_HISTORY, chance)
            connection.cursor().execute("ANALYZE")
            drills = [drill(api, move_to, pipelines, DAYS_OF_HISTORY, chance) for _ in range(count)]
            for missed in drills:
                if not missed.is_one_a_fault or missed.roots_found < len(missed.faults):
                    yield f"  missed: {missed.faults}", f"found {missed.incidents[:6]}"
            yield f"{size:,} datasets", _figures(drills)
            results += drills
    yield "all (goals: 95% and 90%)", _figures(results)
    findings, messages = (
        sum(getattr(each, n) for each in results) for n in ("findings", "messages")
    )
    yield (
        "alerts, against one a finding",
        f"{messages:,} for {findings:,}: {1 - messages / findings:.1%} saved",
    )


def _figures(drills):
    grouped = sum(each.is_one_a_fault for each in drills)
    rooted = sum(each.roots_found == len(each.faults) for each in drills)
    return f"one incident a fault in {grouped} of {len(drills)}; every true root first in {rooted}"
