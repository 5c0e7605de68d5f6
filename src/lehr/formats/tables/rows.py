"""A table as rows of text cells."""

from collections.abc import Iterable
from typing import NamedTuple

_MISSING_VALUES = ("None", "nan", "<NA>", "NaT")  # as NumPy and pandas format them


class Row(NamedTuple):
    line: int
    cells: list[str]  # without trailing empty cells

    def get_cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table(NamedTuple):
    rows: list[Row]  # without empty rows
    separator: str | None


def create_row(line: int, raw_cells: Iterable[str]) -> Row:
    cells = list(map(str.strip, raw_cells))
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells)


def format_cell(value: object) -> str:
    """Format a value of a workbook or a data frame like the cell of a text file."""
    if isinstance(value, str):
        return value.strip()
    text = str(value)
    return "" if text in _MISSING_VALUES else text.removesuffix(".0")
