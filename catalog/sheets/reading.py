"""Reads a CSV or xlsx file of owners, descriptions, tags and sensitivity into rows."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from headwater.limits import MAX_SHEET_BYTES, MEGABYTE

MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_ROWS = 200_000
MAX_COLUMNS = 200
ROWS_ABOVE_HEADER = 20
FIELDS = ("owner", "description", "tags", "sensitivity")
HEADINGS = ("namespace", "dataset", "column", *FIELDS)
SPELLINGS = {name: name for name in HEADINGS} | {
    "table": "dataset",
    "tablename": "dataset",
    "datasetname": "dataset",
    "columnname": "column",
    "field": "column",
    "owners": "owner",
    "tag": "tags",
}
# A spreadsheet runs a cell that begins like this as a formula, unless a quote comes first.
FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


class BadSheet(Exception):
    pass


class Row(NamedTuple):
    place: str
    cells: dict[str, str]


def as_text(value: str) -> str:
    return f"'{value}" if FORMULA.match(value) else value


def read_rows(file_name: str, content: bytes) -> list[Row]:
    if len(content) > MAX_SHEET_BYTES:
        raise BadSheet(f"{file_name} is over {MAX_SHEET_BYTES // MEGABYTE} MB; split it.")
    read = _xlsx_tables if file_name.lower().endswith(".xlsx") else _csv_tables
    rows: list[Row] | None = None
    for place, table in read(file_name, content):
        numbered = enumerate(table, 1)
        if found := _find_header(place, numbered):
            rows = (rows or []) + list(islice(_rows(place, numbered, *found), MAX_ROWS + 1))
    if rows is None:
        raise BadSheet(
            f"{file_name} has no header row with `dataset` and one of {', '.join(FIELDS)}."
        )
    if len(rows) > MAX_ROWS:
        raise BadSheet(f"{file_name} has over {MAX_ROWS:,} rows; split it.")
    return rows


def _csv_tables(file_name: str, content: bytes) -> Iterator[tuple[str, Iterable[list[Any]]]]:
    """The file under each separator. Only the right one shows a header."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadSheet(
            f"{file_name}, line {line}: not UTF-8; save it as CSV UTF-8 or xlsx."
        ) from None
    for separator in ",;\t|":
        yield (
            file_name,
            csv.reader(
                io.StringIO(text, newline=""),
                delimiter=separator,
                skipinitialspace=True,
                strict=True,
            ),
        )


def _xlsx_tables(file_name: str, content: bytes) -> Iterator[tuple[str, Iterable[list[Any]]]]:
    import openpyxl  # Slow to import, and seldom needed.

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // MEGABYTE} MB")
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True):
            cells = sheet.iter_rows(max_col=MAX_COLUMNS, max_row=MAX_ROWS * 2, values_only=True)
            yield (
                f"{file_name}, sheet {sheet.title}",
                [list(row) if any(row) else [] for row in cells],
            )
    except Exception as error:  # A damaged workbook fails in many ways.
        raise BadSheet(f"{file_name} cannot be read as xlsx: {error}") from error


def _find_header(
    place: str, numbered: Iterator[tuple[int, list[Any]]]
) -> tuple[int, list[str | None]] | None:
    try:
        for number, cells in islice(numbered, ROWS_ABOVE_HEADER):
            header = [SPELLINGS.get(re.sub(r"[\W_]", "", str(cell).lower())) for cell in cells]
            named = [name for name in header if name]
            if "dataset" in named and not set(named).isdisjoint(FIELDS):
                if twice := [name for name in named if named.count(name) > 1]:
                    raise BadSheet(f"{place}, row {number}: two columns mean {twice[0]}.")
                return number, header
    except csv.Error:
        pass  # Read under the wrong separator, a whole row can be one oversized cell.
    return None


def _rows(
    place: str,
    numbered: Iterator[tuple[int, list[Any]]],
    header_number: int,
    header: list[str | None],
) -> Iterator[Row]:
    number = header_number
    try:
        for number, cells in numbered:
            if any(_text(cell) for cell in cells[len(header) :]):
                raise BadSheet(f"{place}, row {number}: it has more cells than the header.")
            texts = {name: _text(cell) for name, cell in zip(header, cells, strict=False) if name}
            if filled := {name: text for name, text in texts.items() if text}:
                yield Row(f"{place}, row {number}", filled)
    except csv.Error as error:
        raise BadSheet(f"{place}, row {number + 1}: {error}.") from None


def _text(cell: Any) -> str:
    text = "" if cell is None else str(cell).replace("\r\n", "\n").replace("\0", "\ufffd").strip()
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
