"""The sheets of an Excel or OpenDocument workbook, as tables."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lehr.formats.files import MAX_BYTES
from lehr.formats.tables.rows import Table, create_row, format_cell

MAX_CELLS = 20_000_000
_NONEMPTY_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]{0,200}(?<!/)>')


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def parse_workbook(data: bytes) -> dict[str, Table]:
    """The visible, non-empty sheets, by name."""
    if data.startswith(b"PK"):
        with _translate_read_errors():
            size, cell_count = _measure_archive(zipfile.ZipFile(io.BytesIO(data)))
        if size > MAX_BYTES:
            raise ValueError(f"the uncompressed workbook exceeds the limit of {MAX_BYTES >> 20} MB")
        if cell_count > MAX_CELLS:
            raise ValueError(
                f"the workbook spans {cell_count:,} cells, and the limit is {MAX_CELLS:,}: "
                "clear any cell far outside the table"
            )
    with _translate_read_errors():
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        tables = {
            sheet.name: _read_sheet(workbook, sheet.name)
            for sheet in workbook.sheets_metadata
            if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        }
    if not any(table.rows for table in tables.values()):
        raise ValueError("the workbook is empty")
    return {name: table for name, table in tables.items() if table.rows}


@contextmanager
def _translate_read_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a corrupt file can raise almost any exception type
        raise ValueError(f"the workbook cannot be read ({error})") from None


def _measure_archive(archive: zipfile.ZipFile) -> tuple[int, int]:
    """The uncompressed size and the cell count. Even a sparse sheet loads as a dense rectangle."""
    size, cell_count = sum(part.file_size for part in archive.filelist), 0
    for name in archive.namelist() if size <= MAX_BYTES else ():
        letters, row_count = set(), 0
        for cell in _NONEMPTY_CELL.finditer(archive.read(name) if "worksheets/" in name else b""):
            letters.add(cell[1])
            row_count = max(row_count, int(cell[2]))
        cell_count += row_count * max(map(_parse_column_letters, letters), default=0)
    return size, cell_count


def _parse_column_letters(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _read_sheet(workbook: CalamineWorkbook, name: str) -> Table:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    values = sheet.to_python(skip_empty_area=False)
    rows = (create_row(line, map(format_cell, row)) for line, row in enumerate(values, 1))
    return Table([row for row in rows if row.cells], None)
