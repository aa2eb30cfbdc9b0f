"""Spreadsheets: `.xlsx`, `.xls` and `.ods`."""

import io
import zipfile
from collections.abc import Collection
from typing import Any

import pandas as pd

from ddsq.errors import InputError
from ddsq.tables.delimited import MISSING_WORDS
from ddsq.tables.headers import HEAD_LINES, count_named, header_position

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_EXPANDED_BYTES = 1_000_000_000


def parse_workbook(content: bytes, source: str, expected: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """The first sheet with most of the `expected` columns, and the names of the other sheets that hold cells."""
    sheets = {name: rows for name, rows in _sheets(content, source).items() if rows}
    if not sheets:
        raise InputError(f"{source} is an empty workbook")

    def matches(sheet: str) -> int:
        return max(count_named(row, expected) for row in sheets[sheet][:HEAD_LINES])

    rows = sheets.pop(max(sheets, key=matches))
    position = header_position(rows[:HEAD_LINES], expected, source)
    header = [str(_cell(cell) if cell != "" else "").strip() for cell in rows[position]]
    cells = pd.DataFrame([list(map(_cell, row)) for row in rows[position + 1 :]], columns=range(len(header)))
    return cells.apply(_column).set_axis(header, axis=1), list(sheets)


def _sheets(content: bytes, source: str) -> dict[str, list[list]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_EXPANDED_BYTES:
                    raise InputError(
                        f"{source} expands past the limit of {MAX_EXPANDED_BYTES // 10**9} GB: save it as CSV"
                    )
        is_ods = b"opendocument" in content[:100]
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {name: _rows(workbook, name, is_ods) for name in workbook.sheet_names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{source} cannot be read as a workbook ({error}): save the table as CSV, or as .xlsx with no password"
        ) from None


def _rows(workbook: Any, name: str, is_ods: bool) -> list[list]:
    """A cell that is merged over several rows holds for each of them."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in () if is_ods else sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return [row for row in rows if any(cell != "" for cell in row)]


def _cell(cell: object) -> object:
    """A workbook holds every number as a float."""
    if isinstance(cell, str):
        return cell.strip() or None
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


def _column(cells: pd.Series) -> pd.Series:
    """Numbers, if that is all that it holds besides words such as `n/a`."""
    filled = cells.mask(cells.isin(MISSING_WORDS)).infer_objects()
    return filled if filled.dtype.kind in "iuf" else cells
