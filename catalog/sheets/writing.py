import csv
import io
import tempfile
from collections.abc import Iterable

from django.http import FileResponse

from catalog.sheets.reading import as_text
from headwater.limits import MEGABYTE


def csv_download(
    name: str, headings: Iterable[str], rows: Iterable[Iterable[object]]
) -> FileResponse:
    """No cell can run as a formula. It is whole before it is sent, so an error cuts none short."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the BOM.
    writer = csv.writer(text)
    writer.writerow(headings)
    writer.writerows([c and as_text(str(c)) for c in row] for row in rows)
    text.detach().seek(0)
    response = FileResponse(
        file, as_attachment=True, filename=f"{name}.csv", content_type="text/csv; charset=utf-8"
    )
    response.block_size = MEGABYTE
    return response
