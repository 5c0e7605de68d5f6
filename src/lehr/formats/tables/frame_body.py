"""A data frame as the body of a table. Numeric columns are never converted to text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lehr.core.types import Array, FloatArray
from lehr.formats.tables.body import SAMPLE_SIZE, Body
from lehr.formats.tables.numbers import parse_numbers
from lehr.formats.tables.rows import Row, Table, format_cell


class FrameBody(Body):
    """An index that identifies the rows is the last column, so it shifts no other column."""

    def __init__(self, frame: Any) -> None:
        self.labels = [_format_label(key) for key in frame.columns]
        self.row_count = len(frame)
        self._columns = _extract_columns(frame)
        self.index_columns = [0] if not self.labels[0] else []
        if hasattr(frame, "index") and _identifies_rows(frame.index, self.labels):
            self.index_columns = [*self.index_columns, len(self.labels)]
            self.labels.append(_format_label(frame.index.name))
            self._columns.append(_convert_series(frame.index))
        self.column_count = len(self._columns)

    def locate_row(self, row: int) -> str:
        return f"row {row}"

    def get_cells(self, column: int, rows: slice = slice(None)) -> list[str]:
        if column >= self.column_count:
            return [""] * len(range(self.row_count)[rows])
        return list(map(format_cell, self._columns[column][rows].tolist()))

    def is_numeric(self, column: int) -> bool:
        if not self._has_numeric_dtype(column):
            return super().is_numeric(column)
        sample = self._columns[column][:SAMPLE_SIZE]
        return bool(2 * np.count_nonzero(sample == sample) >= len(sample))

    def read_numbers(
        self, columns: Sequence[int], below_thousand: bool, allow_infinity: bool = False
    ) -> FloatArray:
        values = np.empty((self.row_count, len(columns)), order="F")
        text_positions = []
        for position, column in enumerate(columns):
            if self._has_numeric_dtype(column):
                values[:, position] = self._columns[column]
            else:
                text_positions.append(position)
        if text_positions:
            rows = self._format_rows(
                [columns[position] for position in text_positions], slice(None)
            )
            values[:, text_positions] = parse_numbers(
                rows, range(len(text_positions)), below_thousand, allow_infinity
            )
        if not allow_infinity:
            values[np.isinf(values)] = np.nan
        return values

    def format_table(self, rows: slice = slice(None)) -> Table:
        """The header and `rows` as text, numbered like the lines of a CSV file."""
        return Table(
            [Row(1, self.labels), *self._format_rows(range(self.column_count), rows)], None
        )

    def _format_rows(self, columns: Sequence[int], rows: slice) -> list[Row]:
        cells = zip(*(self.get_cells(column, rows) for column in columns), strict=True)
        return [Row(line, list(row)) for line, row in enumerate(cells, 2)]

    def _has_numeric_dtype(self, column: int) -> bool:
        return column < self.column_count and self._columns[column].dtype.kind in "iuf"


def _format_label(key: object) -> str:
    label = format_cell(key)
    return "" if label.startswith("Unnamed: ") else label  # how pandas reads an empty label


def _extract_columns(frame: Any) -> list[Array]:
    if len(set(frame.dtypes)) == 1 and (values := frame.to_numpy()).dtype.kind in "iuf":
        return list(values.T)  # much faster for a wide frame
    if hasattr(frame, "items"):  # pandas, whose labels may repeat
        return [_convert_series(series) for _, series in frame.items()]
    return [_convert_series(frame[key]) for key in frame.columns]


def _convert_series(series: Any) -> Array:
    values = series.to_numpy()
    if values.dtype.kind == "m":  # travel times, as seconds
        return values / np.timedelta64(1, "s")
    # NumPy would format a datetime64 as an integer, unlike the same value in the header.
    return values.astype("datetime64[us]") if values.dtype.kind == "M" else values


def _identifies_rows(index: Any, labels: list[str]) -> bool:
    """False for the default index, and for the row numbers that remain after filtering points."""
    if index.name is not None or isinstance(index[0], str):
        return True
    if len(index) > len(labels):  # not a matrix
        return False
    default_labels = [str(row) for row in range(len(index))]
    is_permuted = labels != default_labels and set(labels) == set(default_labels)
    return is_permuted or list(map(format_cell, index)) != default_labels
