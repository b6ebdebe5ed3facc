import csv
from collections.abc import Iterable

from django.http import HttpResponse

from catalog.sheets.reading import as_text


def csv_download(
    name: str, headings: Iterable[str], rows: Iterable[Iterable[object]]
) -> HttpResponse:
    """No cell can run as a formula."""
    response = HttpResponse("\ufeff", "text/csv; charset=utf-8")  # Excel needs the BOM.
    response["Content-Disposition"] = f'attachment; filename="{name}.csv"'
    writer = csv.writer(response)
    writer.writerow(headings)
    writer.writerows(["" if cell is None else as_text(str(cell)) for cell in row] for row in rows)
    return response
