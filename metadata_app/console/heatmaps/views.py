from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from html import escape
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo, available_timezones

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.safestring import mark_safe
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework_dataclasses.serializers import DataclassSerializer

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import READERS
from catalog.api import actor_of, parameters_of
from catalog.paging import Page
from catalog.runs.summarising import SLOW_RATIO, VERY_SLOW_RATIO
from metadata_app.console.asking import Moment, Scope, ScopeQuery, asked_of_page, choices
from metadata_app.console.heatmaps import of_datasets, of_jobs
from metadata_app.console.heatmaps.grid import EMPTY, ROWS, HeatmapRow, Kind, Window

KINDS = {
    "runs": Kind(
        "Run outcome",
        "Job",
        of_jobs.outcomes,
        {
            "green": "Succeeded",
            "running": "Running",
            "yellow": "Aborted",
            "unknown": "Lost",
            "red": "Failed",
            "none": "Skipped",
            EMPTY: "No run",
        },
        "Most failures first.",
        "No job ran",
    ),
    "slow": Kind(
        "Slow jobs",
        "Job",
        of_jobs.slowness,
        {
            "green": "As usual",
            "yellow": f"Over {SLOW_RATIO} times its p95",
            "red": f"{VERY_SLOW_RATIO} times or more",
            "unknown": "Cannot tell",
            EMPTY: "No run",
        },
        "Furthest over its own p95 first.",
        "No job ran",
    ),
    "checks": Kind(
        "Failing checks",
        "Dataset",
        of_datasets.checks,
        {
            "green": "Passed",
            "yellow": "Warned",
            "red": "Failed",
            "unknown": "Could not run",
            EMPTY: "Not checked",
        },
        "Most failures first.",
        "No check ran",
    ),
    "schema": Kind(
        "Schema drift",
        "Dataset",
        of_datasets.drift,
        {"yellow": "Changed", "red": "Breaking change", EMPTY: "No change"},
        "Only datasets that changed, breaking changes first.",
        "No schema changed",
    ),
    "freshness": Kind(
        "Freshness",
        "Dataset",
        of_datasets.freshness,
        {"green": "On time", "yellow": "Delayed", "red": "Late", "unknown": "Not judged"},
        "Longest late first, each with its time behind.",
        "No dataset had a rule or a learned schedule",
    ),
    "volume": Kind(
        "Volume",
        "Dataset",
        of_datasets.volume,
        {
            "green": "Not flagged",
            "unknown": "Still learning",
            "yellow": "Unusual",
            "red": "Far off",
            EMPTY: "No counted load",
        },
        "Most flagged first.",
        "No load gave a row count",
    ),
}
zones = cache(available_timezones)


class HeatmapQuery(ScopeQuery):
    kind = serializers.ChoiceField(list(KINDS), default="runs")
    by = serializers.ChoiceField(["hour", "day"], default="hour", help_text="24 hours, or 30 days.")
    until = Moment("A time in the last column. Now, by default.")
    zone = serializers.CharField(required=False, help_text="Whose days, such as `Europe/Paris`.")
    page = serializers.IntegerField(min_value=1, max_value=100_000, default=1)

    def validate_zone(self, name: str) -> str:
        if name not in zones():
            raise serializers.ValidationError("It is not the name of a time zone.")
        return name


@dataclass(frozen=True)
class Heatmap:
    edges: list[datetime]  # One more than there are columns.
    rows: list[HeatmapRow]
    has_next: bool


def heatmap_for(actor: Actor, asked: dict[str, Any]) -> tuple[Window, Heatmap]:
    now = timezone.now()
    window = Window(asked["by"], asked.get("until", now), ZoneInfo(asked.get("zone", "UTC")), now)
    offset = (asked["page"] - 1) * ROWS
    rows = KINDS[asked["kind"]].rows(window, Scope.of(actor, asked), offset, ROWS + 1)
    return window, Heatmap(window.edges, rows[:ROWS], has_next=len(rows) > ROWS)


class HeatmapSerializer(DataclassSerializer[Heatmap]):
    class Meta:
        dataclass = Heatmap


class Heatmaps(APIView):
    @extend_schema(parameters=[HeatmapQuery], responses=HeatmapSerializer)
    def get(self, request: ApiRequest) -> Response:
        """Forty rows of a heatmap, worst first."""
        _, heatmap = heatmap_for(actor_of(request), parameters_of(request, HeatmapQuery))
        return Response(HeatmapSerializer(heatmap).data)


@allow(GET=READERS)
def heatmap_page(request: Request) -> HttpResponse:
    asked, problems = asked_of_page(request, HeatmapQuery)
    if (browsers := unquote(request.COOKIES.get("zone", ""))) in zones():
        asked.setdefault("zone", browsers)
    window, heatmap = heatmap_for(request.actor, asked)
    starts = [start.astimezone(window.zone) for start in window.edges[:-1]]
    form = "{0.day} {0:%b}, {0:%H:%M}" if window.by == "hour" else "{0:%a} {0.day} {0:%b}"
    titles = list(map(form.format, starts))
    lasts = [edge - timedelta(seconds=1) for edge in window.edges]
    later = window.until + (window.edges[-1] - window.edges[0])
    context = {
        "kinds": KINDS,
        "kind": KINDS[asked["kind"]],
        "asked": asked,
        "problems": problems,
        "zone": window.zone.key,
        "columns": list(zip(starts, titles, map(_in_url, lasts[1:]), strict=True)),
        "rows": [(row, _drawn(row, titles)) for row in heatmap.rows],
        "page": Page(heatmap.rows, asked["page"], heatmap.has_next),
        "span": f"{titles[0]} to {titles[-1]}",
        "earlier": _in_url(lasts[0]),
        "later": _in_url(later) if later < window.now else None,
        "is_filtered": any(map(asked.get, ScopeQuery().fields)),
    }
    return render(request, "metadata_app/console/heatmaps.html", context | choices(asked))


def _in_url(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _drawn(row: HeatmapRow, titles: list[str]) -> str:
    """A template would take longer over a page's 1,200 cells than the database does."""
    name = escape(row.name[-80:])
    return mark_safe(
        "".join(
            f'<td><a class="cell" data-health="{cell.health}" href="{escape(cell.url)}" '
            f'rel="nofollow" title="{name}, {title}: {escape(cell.label)}">'
            f"{_glyph(cell.health)}</a></td>"
            for cell, title in zip(row.cells, titles, strict=True)
        )
    )


def _glyph(health: str) -> str:
    """Fine is a dot, drawn by the style sheet, so that only trouble has a shape."""
    if health in ("green", EMPTY):
        return ""
    return f'<svg class="glyph" aria-hidden="true"><use href="#glyph-{health}"/></svg>'
