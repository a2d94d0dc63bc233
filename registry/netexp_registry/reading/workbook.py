"""Excel workbooks. A sheet is written out as text, a line for each row, and then read as any text is."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from .table import Request
from .text import BLOCK

MOST_BYTES = 2 * 1024**3
MOST_CELLS = 100_000_000
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits
_MOST_ROWS = 2**20
_MARKED = re.compile(r"\s*[-+]?[\d.]+,\d+\s*")
_FILLED_CELL = rb'<c r="(%b)(\d+)"[^>]*+(?<!/)>'


def sheet_as_text(request: Request, copy: Path) -> Request:
    """Write the sheet to `copy`, and give the request that reads it."""
    try:
        if zipfile.is_zipfile(request.path):
            _refuse_oversized(request)
        elif request.path.stat().st_size > MOST_BYTES:
            raise request.too_large(MOST_BYTES)
        with request.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _chosen_sheet(book, request)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise request.refusal(
            f"it cannot be read as a workbook ({error}). Save it as CSV, or as .xlsx without a password. "
            "If it is a zip archive, unpack it."
        ) from None
    with copy.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, lineterminator="\n").writerows(_rows(sheet, request))
    options = request.options.model_copy(update={"encoding": "utf-8", "separator": ","})
    return replace(request, path=copy, options=options, line="row")


def _chosen_sheet(book: CalamineWorkbook, request: Request) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if request.options.sheet:
        return load(request.part("sheet", [sheet.name for sheet in sheets]))
    visible = (load(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    filled = {sheet.name: sheet for sheet in visible if sheet.height}
    return filled[request.part("sheet", list(filled))]


def _rows(sheet: CalamineSheet, request: Request) -> Iterator[list[str]]:
    stated, fractions, marked = request.options.decimal, False, None

    def text(value: object) -> str:
        nonlocal fractions, marked
        if isinstance(value, (int, float)) and not isinstance(value, bool):
            if abs(value) >= _EXACT_BELOW:
                return f"{value:.16E}".replace(".", stated or ".")  # still a number, but no longer an id
            fractions |= value != int(value)
            return repr(value).removesuffix(".0").replace(".", stated or ".")
        if isinstance(value, str):
            marked = marked or _MARKED.fullmatch(value)
            return value.replace("\r", "").replace("\n", " ")
        return value.value if isinstance(value, CellError) else str(value)

    for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
        yield list(map(text, row))
    # A cell that holds a number says nothing about the decimal mark of one that holds text.
    if fractions and marked and not stated:
        raise request.refusal(
            f"the sheet has {marked[0].strip()!r} as text among true numbers. Say which mark is the decimal one in "
            'such text, with `decimal = "."` or `decimal = ","` in the spec.'
        )


def _refuse_oversized(request: Request) -> None:
    """A sheet is held as a full rectangle, so one value in a far corner costs as much as filling it."""
    with zipfile.ZipFile(request.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise request.too_large(MOST_BYTES)
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            width = _extent(archive, name, b"[A-Z]{2,3}")[0]  # few cells match, so this pass is quick
            if (
                width * _MOST_ROWS > MOST_CELLS
                and width * (height := _extent(archive, name, b"[A-Z]+")[1]) > MOST_CELLS
            ):
                raise request.refusal(
                    f"a sheet spans {height:,} rows and {width:,} columns, which is over {MOST_CELLS:,} cells. "
                    "Delete the values that lie outside the table, or convert it to Parquet."
                )


def _extent(archive: zipfile.ZipFile, name: str, columns: bytes) -> tuple[int, int]:
    """The last column and row that hold a value, among the columns whose letters match."""
    width, height, block = 0, 0, b""
    with archive.open(name) as file:
        while more := file.read(BLOCK):
            block = block[-200:] + more
            cells = re.findall(_FILLED_CELL % columns, block)
            for letters in {letters for letters, _ in cells}:
                width = max(width, reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0))
            height = max([height, *(int(row) for _, row in cells)])
    return width, height
