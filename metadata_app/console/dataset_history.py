"""What lies behind a dataset at one time: its versions, and its checks' results."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from rest_framework import serializers

from accounts.access import Request, allow
from accounts.roles import READERS
from catalog import sql
from catalog.assets.lookup import get_dataset
from catalog.models import Asset, Result
from catalog.paging import PAGE_SIZE, Page
from catalog.runs.versions import versions_of
from metadata_app.console.asking import Moment, asked_of_page

RESULTS = """
    SELECT known.kind, column_name, title, result, failure_count, checked_at, run_id
    FROM catalog_datasetname AS name,
    LATERAL (SELECT * FROM catalog_check WHERE name_id = name.key OFFSET 0) AS known,
    LATERAL (
        SELECT * FROM catalog_checkresult
        WHERE check_key = known.key AND checked_at >= %(since)s AND checked_at < %(until)s
        OFFSET 0
    ) AS found
    WHERE name.asset_id = %(asset)s
    ORDER BY array_position(%(worst_first)s::text[], result::text), checked_at DESC, known.key
    OFFSET %(offset)s LIMIT %(limit)s
"""


class PageQuery(serializers.Serializer[Any]):
    page = serializers.IntegerField(min_value=1, max_value=100_000, default=1)


class ResultQuery(PageQuery):
    since = Moment("By default, a day before `until`.")
    until = Moment("By default, now.")


@dataclass(frozen=True)
class PastResult:
    kind: str
    column: str
    title: str
    result: str
    failure_count: int | None
    checked_at: datetime
    run_id: str | None


def versions_page_of(dataset: Asset, asked: dict[str, Any]) -> Page:
    rows = versions_of(dataset, (asked["page"] - 1) * PAGE_SIZE, PAGE_SIZE + 1)
    return Page(rows[:PAGE_SIZE], asked["page"], has_next=len(rows) > PAGE_SIZE)


def results_page_of(dataset: Asset, asked: dict[str, Any]) -> Page:
    """Worst first. It fills in the times that were not asked for."""
    until = asked.setdefault("until", timezone.now())
    rows = sql.query(
        RESULTS,
        asset=dataset.id,
        since=asked.setdefault("since", until - timedelta(days=1)),
        until=until,
        worst_first=Result.values,
        offset=(asked["page"] - 1) * PAGE_SIZE,
        limit=PAGE_SIZE + 1,
    )
    found = [PastResult(*row) for row in rows[:PAGE_SIZE]]
    return Page(found, asked["page"], has_next=len(rows) > PAGE_SIZE)


@allow(GET=READERS)
def versions_page(request: Request, dataset_id: int) -> HttpResponse:
    dataset, (asked, _) = get_dataset(request.actor, dataset_id), asked_of_page(request, PageQuery)
    context = {"dataset": dataset, "page": versions_page_of(dataset, asked)}
    return render(request, "metadata_app/console/versions.html", context)


@allow(GET=READERS)
def results_page(request: Request, dataset_id: int) -> HttpResponse:
    dataset, (asked, _) = (
        get_dataset(request.actor, dataset_id),
        asked_of_page(request, ResultQuery),
    )
    context = {"dataset": dataset, "page": results_page_of(dataset, asked), "asked": asked}
    return render(request, "metadata_app/console/results.html", context)
