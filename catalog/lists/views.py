from dataclasses import replace
from itertools import islice
from typing import Any

from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import render
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response

from accounts.access import Request, allow
from accounts.actors import Actor
from accounts.roles import READERS
from catalog.api import actor_of
from catalog.assets.api import DatasetReferenceSerializer
from catalog.lists.gaps import GAPS, Gap, Listed, Survey
from catalog.models import Asset
from catalog.paging import PAGE_SIZE, CountingSome, page_number, paginate
from catalog.sheets.writing import csv_download

EXPORTED_AT_ONCE = 2_000


def _asked(actor: Actor, key: str, parameters: Any) -> tuple[Gap, Survey]:
    if key not in GAPS:
        raise Http404
    return GAPS[key], Survey(actor, parameters.get("owner", "").strip() or None)


@allow(GET=READERS)
def list_page(request: Request, key: str = "unowned") -> HttpResponse:
    gap, survey = _asked(request.actor, key, request.GET)
    first = list(islice(gap.find(survey), page_number(request) * PAGE_SIZE + 1))
    page = paginate(request, first)
    context = {
        "key": key,
        "gap": gap,
        "page": replace(page, rows=[*gap.complete(survey, page.rows)]),
    }
    return render(request, "catalog/lists/list.html", context | {"gaps": GAPS})


@allow(GET=READERS)
def export_list(request: Request, key: str) -> FileResponse:
    gap, survey = _asked(request.actor, key, request.GET)
    found = iter(gap.find(survey))
    rows = (
        [row.dataset.namespace, row.dataset.name, row.dataset.owner, *map("\n".join, row.notes)]
        for some in iter(lambda: list(islice(found, EXPORTED_AT_ONCE)), [])
        for row in gap.complete(survey, some)
    )
    return csv_download(key, ["namespace", "dataset", "owner", *map(str.lower, gap.headings)], rows)


class ListedSerializer(serializers.Serializer[Listed]):
    dataset = DatasetReferenceSerializer()
    owner = serializers.CharField(source="dataset.owner")
    notes = serializers.ListField(
        child=serializers.ListField(child=serializers.CharField()),
        help_text="For each further column of the list's page.",
    )


@extend_schema(
    parameters=[
        OpenApiParameter("key", location="path", enum=list(GAPS)),
        OpenApiParameter("owner"),
    ]
)
class CurationList(generics.ListAPIView[Asset]):
    """One of the curation lists. `count` stops 1,000 past the page."""

    pagination_class = CountingSome
    serializer_class = ListedSerializer  # type: ignore[assignment]
    queryset = Asset.objects.none()

    def list(self, request: ApiRequest, *args: Any, **kwargs: Any) -> Response:
        gap, survey = _asked(actor_of(request), kwargs["key"], request.query_params)
        found: Any = gap.find(survey)
        page: Any = self.paginate_queryset(found)
        listed: Any = list(gap.complete(survey, page))
        return self.get_paginated_response(ListedSerializer(listed, many=True).data)
