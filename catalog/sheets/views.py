from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import Request, allow
from accounts.roles import EDITORS, READERS
from catalog.api import actor_of, body_of
from catalog.search.searching import Search
from catalog.sheets.cells import OWN_FIELDS, cells_from, cells_of, with_what_cells_need
from catalog.sheets.importing import import_sheet
from catalog.sheets.reading import FIELDS, HEADINGS
from catalog.sheets.writing import csv_download
from catalog.wording import counted
from headwater.limits import MAX_SHEET_BYTES

EDITS_SHOWN = 500


@allow(GET=READERS)
def export_sheet(request: Request) -> FileResponse:
    """The catalog page's results; with `columns`, a row for each column too."""
    search = Search(request.actor, request.GET)

    def own_rows() -> Iterator[list[str]]:
        fields = ("id", "namespace", "name", *OWN_FIELDS)
        for dataset in search.results(search.datasets.values_list(*fields, named=True)):
            cells = cells_from(*dataset[3:])
            yield [dataset.namespace, dataset.name, "", *(cells[field] for field in FIELDS)]

    def with_columns() -> Iterator[list[str]]:
        for dataset in search.results(with_what_cells_need(search.datasets)):
            cells = cells_of(dataset)
            for column in ["", *filter(None, cells)]:
                yield [dataset.namespace, dataset.name, column, *(cells[column][f] for f in FIELDS)]

    rows = with_columns() if "columns" in request.GET else own_rows()
    return csv_download("catalog", HEADINGS, rows)


class UploadForm(forms.Form):
    file = forms.FileField(
        label="CSV or xlsx file",
        help_text="Headings: dataset, and any of namespace, column, owner, description, tags and "
        "sensitivity. An empty cell changes nothing.",
        widget=forms.FileInput(attrs={"accept": ".csv,.tsv,.xlsx"}),
    )


@allow(GET=EDITORS, POST=EDITORS)
def import_page(request: Request) -> HttpResponse:
    """An upload is only previewed. The page then carries the file, to be sent again to be saved."""
    is_confirmed = "content" in request.POST
    form = UploadForm(request.POST, request.FILES) if request.FILES else UploadForm()
    context: dict[str, Any] = {"form": form, "limit": EDITS_SHOWN}
    if is_confirmed:
        name, content = request.POST.get("name", ""), b64decode(request.POST["content"])
    elif form.is_valid():
        name, content = (
            form.cleaned_data["file"].name,
            form.cleaned_data["file"].read(MAX_SHEET_BYTES + 1),
        )
    else:
        return render(request, "catalog/sheets/import.html", context)
    plan = import_sheet(name, content, request.actor, dry_run=not is_confirmed)
    if is_confirmed and not plan.problems:
        messages.success(request, f"Saved {counted(len(plan.edits), 'change')}.")
        return redirect("catalog")
    context |= {"plan": plan, "name": name, "content": b64encode(content).decode()}
    return render(request, "catalog/sheets/import.html", context)


class SheetSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(allow_empty_file=True)
    dry_run = serializers.BooleanField(default=False)


class EditSerializer(serializers.Serializer[Any]):
    dataset = serializers.CharField(source="dataset.name")
    column = serializers.CharField()
    field = serializers.CharField()
    old = serializers.CharField()
    new = serializers.CharField()


class PlanSerializer(serializers.Serializer[Any]):
    edits = EditSerializer(many=True)


class Sheets(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=SheetSerializer, responses=PlanSerializer)
    def post(self, request: ApiRequest) -> Response:
        """Import a CSV or xlsx file: all of it or, with a 400 that lists the errors, none."""
        sent = body_of(request, SheetSerializer)
        file, dry_run = sent["file"], sent["dry_run"]
        plan = import_sheet(file.name, file.read(MAX_SHEET_BYTES + 1), actor_of(request), dry_run)
        if plan.problems:
            return Response({"detail": "\n".join(["Nothing was saved.", *plan.problems])}, 400)
        return Response(PlanSerializer(plan).data)
