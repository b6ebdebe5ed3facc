"""Weeks of ordinary loads and runs, for the monitors to learn from. All end by noon."""

import random
from datetime import timedelta
from uuid import uuid4

from tests.factories import NOON, load, minutes, run_event

DAY = 1_440


def daily(name="orders", days=28, at=-360, rows=1_000, **facets):
    """Around 06:00 each day, the last of them today."""
    chance = random.Random(name)
    return [
        load(
            name,
            minutes(at - day * DAY + chance.uniform(0, 4)),
            rows=round(rows * chance.gauss(1, 0.03)),
            **facets,
        )
        for day in range(days)
    ]


def timed(start, took, job="build", outputs=("orders",), ending="COMPLETE", **facets):
    """A run that starts `start` minutes past noon. With no length, only its START."""
    run = {"job": job, "outputs": outputs, "run_id": str(uuid4())}
    events = [run_event("START", minutes(start), **run)]
    if took is not None:
        events.append(run_event(ending, minutes(start + took), **run, **facets))
    return events


def runs(days=20, took=25, **options):
    return [
        e for day in range(1, days + 1) for e in timed(-day * DAY, took + day % 3 - 1, **options)
    ]


def findings(api, **query):
    return api.get("findings", **query)["results"]


def said(api, **query):
    return [(each["kind"], each["summary"]) for each in findings(api, state="open", **query)]


def after_noon(text):
    """Minutes past noon of an ISO time."""
    return (NOON.fromisoformat(text) - NOON) / timedelta(minutes=1)
