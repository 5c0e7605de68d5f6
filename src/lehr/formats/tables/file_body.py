"""The body of a text table or a sheet."""

from collections.abc import Sequence

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.tables.body import Body
from lehr.formats.tables.numbers import check_decimal_points, is_number, parse_numbers
from lehr.formats.tables.rows import Row
from lehr.formats.tables.text import WHITESPACE


class FileBody(Body):
    def __init__(
        self, labels: list[str], rows: list[Row], title_rows: list[Row], separator: str | None
    ) -> None:
        self.labels, self.title_rows = labels, title_rows
        self._rows, self._separator = rows, separator
        self.row_count, self.column_count = len(rows), max(len(row.cells) for row in rows)
        self.index_columns = [0] if labels[:1] == [""] else []  # as pandas and R write an index
        # With a whitespace separator, a title can resemble a header.
        self.has_full_header = len(labels) >= self.column_count and separator != WHITESPACE

    def locate_row(self, row: int) -> str:
        return f"line {self._rows[row].line}"

    def get_cells(self, column: int, rows: slice = slice(None)) -> list[str]:
        return [row.get_cell(column) for row in self._rows[rows]]

    def read_numbers(
        self, columns: Sequence[int], below_thousand: bool, allow_infinity: bool = False
    ) -> FloatArray:
        if self._separator == ";" and not below_thousand:
            check_decimal_points(self._rows, columns)
        return parse_numbers(self._rows, columns, below_thousand, allow_infinity)

    def check_row_widths(self) -> None:
        """An unquoted separator in a name or a number shifts the row's other cells."""
        width = len(self.labels) or int(np.median([len(row.cells) for row in self._rows]) + 0.5)
        for row in self._rows:
            if len(row.cells) > width and is_number(row.cells[-1]):
                raise ValueError(
                    f"line {row.line} has {len(row.cells)} cells where there are {width} columns: "
                    "quote any name or number that contains the separator"
                )

    def get_details(self, used_columns: set[int]) -> list[tuple[str, list[str]]]:
        return [
            (label, self.get_cells(column))
            for column, label in enumerate(self.labels)
            if label and column not in used_columns
        ]
