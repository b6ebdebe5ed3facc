"""Two runs, or two releases, side by side."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from rest_framework import serializers

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import EDITORS, READERS
from catalog.models import Release, Run
from catalog.releases import comparing as releases
from catalog.runs.comparing import compare_runs
from catalog.runs.manifests import manifest_of
from catalog.runs.verifying import last_verified_before, mark
from metadata_app.console.asking import asked_of_page
from metadata_app.console.run import MARKS, get_run

RUNS_OFFERED = 30


class RunPairQuery(serializers.Serializer[Any]):
    base = serializers.UUIDField(required=False, help_text="By default, the last verified run.")


class ReleasePairQuery(serializers.Serializer[Any]):
    base = serializers.IntegerField(
        required=False, min_value=1, max_value=2**62, help_text="By default, the last verified one."
    )


def base_run(run: Run, actor: Actor, asked: UUID | None) -> Run | None:
    runs = Run.objects.visible_to(actor).select_related("job")
    return (
        runs.filter(id=run_id).first() if (run_id := asked or last_verified_before(run)) else None
    )


def get_release(actor: Actor, release_id: int) -> Release:
    return get_object_or_404(Release.objects.visible_to(actor), id=release_id)


def base_release(release: Release, actor: Actor, asked: int | None) -> Release | None:
    return get_release(actor, asked) if asked else releases.last_verified_before(release)


@allow(GET=READERS)
def compare_runs_page(request: Request, run_id: UUID) -> HttpResponse:
    actor = request.actor
    run, (asked, problems) = get_run(actor, run_id), asked_of_page(request, RunPairQuery)
    base = None if problems else base_run(run, actor, asked.get("base"))
    others = Run.objects.visible_to(actor).filter(job=run.job_id).for_list()
    context: dict[str, Any] = {
        "run": run,
        "base": base,
        "is_chosen": bool(problems or asked),
        "others": others.filter(happened_at__lt=run.happened_at)[:RUNS_OFFERED],
    }
    if base:
        before, after = manifest_of(base, actor), manifest_of(run, actor)
        context |= {
            "sides": [("Before", base, before), ("After", run, after)],
            "comparison": compare_runs(before, after),
            "is_withheld": before.is_withheld or after.is_withheld,
        }
    return render(request, "metadata_app/console/compare_runs.html", context)


@allow(GET=READERS)
def compare_releases_page(request: Request, release_id: int) -> HttpResponse:
    actor = request.actor
    release, (asked, _) = get_release(actor, release_id), asked_of_page(request, ReleasePairQuery)
    base = base_release(release, actor, asked.get("base"))
    sides = [("Before", base)] if base else []
    context = {
        "release": release,
        "base": base,
        "others": releases.earlier_than(release),
        "sides": [
            (n, each, releases.standing_of(each)) for n, each in (*sides, ("After", release))
        ],
        "comparison": base and releases.compare_releases(base, release, actor),
    }
    return render(request, "metadata_app/console/compare_releases.html", context)


@allow(POST=EDITORS)
def mark_release(request: Request, release_id: int) -> HttpResponse:
    release, is_good = (
        get_release(request.actor, release_id),
        MARKS.get(request.POST.get("mark", "")),
    )
    mark(release.key, f"release {release.id}", is_good, request.actor, timezone.now())
    return redirect("release-compare", release.id)
