"""The apply step with 200 live policies, against none."""

import json
import statistics
import time
from datetime import UTC, datetime, timedelta

import msgspec

from benchmarks.events import WORDS, encoded_events
from benchmarks.in_process import headwater

POLICIES, TABLES, EVENTS_A_TURN, TURNS = 200, 500, 2_000, 8
# Conditions that read most signals. The second can hold for any run, so each one is noted.
RULES = [
    {"template": "retry", "actions": [{"retry": {"webhook": "on-call"}}]},
    {"trigger": "run_ended", "condition": 'run.duration > duration("2h")', "actions": ["advise"]},
    {"template": "schema-change"},
    {"template": "escalate"},
    {"trigger": "dataset_late", "condition": "impact.reports > 0", "actions": ["advise"]},
    {"trigger": "incident_opened", "condition": "job.error_rate > 0.5", "actions": ["quarantine"]},
]


def seconds_of(step):
    began = time.perf_counter()
    step()
    return time.perf_counter() - began


def run(folder):
    with headwater() as (start_afresh, move_to, _):
        from catalog.ingest.applying import apply_pending
        from incidents.judging import judge_until_done
        from incidents.models import Decision, Mode, Occasion, Policy
        from incidents.policies.performing import run_policies

        def apply_and_judge():
            while apply_pending().is_full:
                pass
            judge_until_done()

        api = start_afresh()
        rules = [
            {"policy": f"policy {n}", "scope": {"team": WORDS[n % len(WORDS)]}, **RULES[n % 6]}
            for n in range(POLICIES)
        ]
        saving = seconds_of(lambda: api.apply(json.dumps(rules)))
        events = list(
            map(msgspec.json.decode, encoded_events(EVENTS_A_TURN * (2 * TURNS + 1), TABLES, 3))
        )
        took, deciding = {Mode.PAUSED: [], Mode.LIVE: []}, 0
        # In turns on one catalog, so that both meet the same tables and the same machine. The
        # first turn makes the tables. With every policy paused, judging does as it does with none.
        modes = [None, *[Mode.PAUSED, Mode.LIVE, Mode.LIVE, Mode.PAUSED] * TURNS][: 2 * TURNS + 1]
        for turn, mode in enumerate(modes):
            some = events[turn * EVENTS_A_TURN : (turn + 1) * EVENTS_A_TURN]
            move_to(now := datetime.fromisoformat(some[-1]["eventTime"]).astimezone(UTC))
            Policy.objects.update(mode=mode or Mode.PAUSED)
            api.post(*some)
            seconds = seconds_of(apply_and_judge)
            if mode:
                took[mode].append(seconds)
            move_to(now + timedelta(seconds=10))
            deciding += seconds_of(run_policies) * (mode == Mode.LIVE)

        without, with_ = (statistics.median(each) for each in took.values())
        decided = Occasion.objects.filter(due_at=None).count()
        assert Decision.objects.filter(outcome="acted").exists()
        yield f"Saving {POLICIES} policies, with their conflicts", f"{saving:.1f} s"
        yield "Applied and judged, with none", f"{EVENTS_A_TURN / without:,.0f}/s"
        slower = f"{EVENTS_A_TURN / with_:,.0f}/s: {with_ / without - 1:+.1%} in time"
        yield f"  with {POLICIES}", slower
        yield (
            f"Then {decided:,} occasions decided, {Decision.objects.count():,} recorded",
            f"{decided / deciding:,.0f}/s; {deciding / sum(took[Mode.LIVE]):.0%} of that time",
        )
