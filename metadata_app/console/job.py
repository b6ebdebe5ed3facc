"""A job's history: how it has fared, how long it takes, and when its code changed."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any
from uuid import UUID

import numpy as np
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from rest_framework import serializers

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import READERS
from catalog import charts
from catalog.assets.restricting import withhold_errors
from catalog.models import Job, Run, State
from catalog.paging import paginate
from catalog.runs.events import events_of
from catalog.runs.manifests import inputs_and_outputs
from catalog.runs.summarising import USUAL_OF
from metadata_app.console.asking import asked_of_page
from metadata_app.console.run import datasets_panel

LENGTHS = (50, 200, USUAL_OF)
REVISIONS_SHOWN = 12


class JobQuery(serializers.Serializer[Any]):
    last = serializers.IntegerField(
        min_value=1, max_value=2_000, default=200, help_text="How many runs to sum up."
    )


@dataclass(frozen=True)
class PastRun:
    id: UUID
    state: str
    happened_at: datetime
    seconds: float | None
    revision: str


@dataclass(frozen=True)
class JobRevision:
    revision: str
    first_run: UUID
    first_at: datetime
    run_before: UUID | None  # The last run of the revision before it.
    run_count: int
    failed_count: int


@dataclass(frozen=True)
class JobHistory:
    key: UUID
    namespace: str
    name: str
    owner: str
    ended_count: int
    succeeded_count: int
    success_rate: float | None
    p50_seconds: float | None
    p95_seconds: float | None
    revisions: list[JobRevision]  # Newest first.
    runs: list[PastRun]  # Oldest first.


def get_job(actor: Actor, job_key: UUID) -> Job:
    return get_object_or_404(Job.objects.visible_to(actor), key=job_key)


def history_of(job: Job, actor: Actor, last: int) -> JobHistory:
    latest = Run.objects.visible_to(actor).filter(job=job).order_by("-happened_at")[:last]
    fields = ("id", "state", "is_lost", "started_at", "happened_at", "revision")
    runs = [
        PastRun(
            id_,
            "lost" if is_lost else state,
            at,
            (at - began).total_seconds() if began and began <= at and state != "running" else None,
            revision,
        )
        for id_, state, is_lost, began, at, revision in list(latest.values_list(*fields))[::-1]
    ]
    ended = sum(run.state not in ("running", "lost", "skipped") for run in runs)
    succeeded = [run for run in runs if run.state == State.SUCCEEDED]
    took = [run.seconds for run in succeeded if run.seconds is not None]
    p50, p95 = np.quantile(took, (0.5, 0.95), method="lower").tolist() if took else (None, None)
    rate = len(succeeded) / ended if ended else None
    figures = (ended, len(succeeded), rate, p50, p95)
    return JobHistory(job.key, job.namespace, job.name, job.owner, *figures, _revisions(runs), runs)


def _revisions(runs: list[PastRun]) -> list[JobRevision]:
    """Each stretch of runs on one revision. Going back to an old one is a change too."""
    known = (run for run in runs if run.revision)
    found: list[JobRevision] = []
    before = None
    for revision, group in groupby(known, lambda run: run.revision):
        own = list(group)
        failed = sum(run.state == State.FAILED for run in own)
        found.append(JobRevision(revision, own[0].id, own[0].happened_at, before, len(own), failed))
        before = own[-1].id
    return found[::-1]


def _chart(history: JobHistory) -> dict[str, Any] | None:
    worked = (run for run in history.runs if run.state != State.SKIPPED)
    timed = [(run, run.seconds) for run in worked if run.seconds is not None]
    if len(timed) < 2:
        return None
    longest = max(seconds for _, seconds in timed)
    unit, size = (
        ("hours", 3_600)
        if longest > 14_400
        else ("minutes", 60)
        if longest > 240
        else ("seconds", 1)
    )
    traces, ends = [], [timed[0][0].happened_at, timed[-1][0].happened_at]
    for change in [each for each in history.revisions if each.run_before][:REVISIONS_SHOWN]:
        line = charts.line(
            change.revision[:7], [change.first_at] * 2, [0, longest / size * 1.08], "muted"
        )
        label = {"mode": "lines+text", "text": ["", line["name"]], "textposition": "top center"}
        traces.append(
            line | label | {"showlegend": False, "cliponaxis": False, "line": {"width": 1}}
        )
    for name, usual, dash in (
        ("p50", history.p50_seconds, "dot"),
        ("p95", history.p95_seconds, "dash"),
    ):
        if usual is not None:
            traces.append(charts.line(name, ends, [usual / size] * 2, "muted", dash))
    runs_url = reverse("runs")
    for name, draw, is_good in (
        ("Succeeded", charts.points, True),
        ("Failed or aborted", charts.flagged, False),
    ):
        if own := [each for each in timed if (each[0].state == State.SUCCEEDED) == is_good]:
            times = [run.happened_at for run, _ in own]
            trace = draw(name, times, [round(seconds / size, 3) for _, seconds in own])
            traces.append(trace | {"customdata": [f"{runs_url}{run.id}/" for run, _ in own]})
    return charts.figure(*traces, unit=unit)


@allow(GET=READERS)
def job_page(request: Request, job_key: UUID) -> HttpResponse:
    actor = request.actor
    job, (asked, _) = get_job(actor, job_key), asked_of_page(request, JobQuery)
    history = history_of(job, actor, asked["last"])
    runs = Run.objects.visible_to(actor).filter(job=job)
    page = paginate(request, runs.for_list(), size=25)
    withhold_errors(actor, page.rows)
    context = {
        "job": job,
        "history": history,
        "last": asked["last"],
        "lengths": LENGTHS,
        "page": page,
        "chart": _chart(history),
        "latest": history.runs[-1] if history.runs else None,
        "revisions": history.revisions[:REVISIONS_SHOWN],
        "success": history.ended_count
        and 1_000 * history.succeeded_count // history.ended_count / 10,
    }
    if history.runs:
        good = (run for run in reversed(history.runs) if run.state == State.SUCCEEDED)
        typical = runs.select_related("job").get(id=next(good, history.runs[-1]).id)
        context |= datasets_panel(*inputs_and_outputs(typical, actor, events_of(typical.id)), actor)
    return render(request, "metadata_app/console/job.html", context)
