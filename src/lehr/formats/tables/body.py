"""The header and data cells of a table, whether from a text file, a workbook or a data frame."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.tables.numbers import is_infinity, is_number
from lehr.formats.tables.rows import Row

MAX_TITLE_ROWS = 100
SAMPLE_SIZE = 200  # rows that determine the type of a column


class Body(ABC):
    """Rows and columns are indexed from 0. A cell past the last column is empty."""

    labels: list[str]  # empty if there is no header
    row_count: int
    column_count: int
    index_columns: Sequence[int] = ()  # row identifiers, not data
    title_rows: Sequence[Row] = ()
    has_full_header = True

    @abstractmethod
    def locate_row(self, row: int) -> str:
        """The location of the row, for error messages."""

    @abstractmethod
    def get_cells(self, column: int, rows: slice = slice(None)) -> list[str]: ...

    @abstractmethod
    def read_numbers(
        self, columns: Sequence[int], below_thousand: bool, allow_infinity: bool = False
    ) -> FloatArray:
        """A new array, with NaN for a cell that is not a number. See `parse_numbers`."""

    def check_row_widths(self) -> None:
        """Raise if the cells of a row are misaligned."""

    def get_details(self, used_columns: set[int]) -> list[tuple[str, list[str]]]:
        """The label and cells of each other labelled column, for output files."""
        return []

    def get_cell(self, row: int, column: int) -> str:
        return self.get_cells(column, slice(row, row + 1))[0]

    def get_sample(self, column: int) -> list[str]:
        return self.get_cells(column, slice(SAMPLE_SIZE))

    def get_label(self, column: int) -> str:
        return self.labels[column] if column < len(self.labels) else ""

    def is_numeric(self, column: int) -> bool:
        """Whether at least half of the sampled cells are numbers; the rest are then errors."""
        sample = self.get_sample(column)
        return 2 * sum(is_number(cell) or is_infinity(cell) for cell in sample) >= len(sample)

    def is_counter(self, column: int) -> bool:
        """Whether the column numbers the rows from 0 or 1."""
        sample = self.get_sample(column)
        first = int(sample[0] == "1")
        return all(cell == str(count) for count, cell in enumerate(sample, first)) and (
            np.array_equal(
                self.read_numbers([column], below_thousand=True)[:, 0],
                first + np.arange(self.row_count),
            )
        )

    def describe_column(self, column: int) -> str:
        label = self.get_label(column)
        return repr(label[:40]) if label else f"column {column + 1}"

    def describe_source(self, parts_used: str) -> str:
        title_count = len(self.title_rows)
        return parts_used + (f"; below {title_count} title row(s)" if title_count else "")

    def describe_bad_cell(
        self, row: int, column: int, quantity: str, expected: str = "a number"
    ) -> str:
        cell = self.get_cell(row, column)
        reason = f"{cell[:40]!r} is not {expected}" if cell else "is missing"
        return f"{self.locate_row(row)}, column {column + 1}: the {quantity} {reason}"
