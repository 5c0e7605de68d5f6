"""The labels of data frames and series, such as those of pandas."""

from collections.abc import Hashable
from typing import Any

from lehr.core.types import Array


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "to_numpy")


def align_square_frame(frame: Any) -> tuple[Array, list[Hashable] | None]:
    """The values with the columns in row order, and the labels that both axes have, if any."""
    values, columns = frame.to_numpy(), list(frame.columns)
    rows = list(getattr(frame, "index", range(len(values))))
    default_labels = list(range(len(rows)))
    if len(rows) != len(columns) or rows == columns == default_labels:
        return values, None
    # A file's header is parsed as text, even if its first column is parsed as numbers.
    column_by_label = {str(label): column for column, label in enumerate(columns)}
    if len(column_by_label) == len(rows) and column_by_label.keys() == set(map(str, rows)):
        return values[:, [column_by_label[str(label)] for label in rows]], rows
    if (
        default_labels in (rows, columns)
        or rows == columns
        or column_by_label.keys().isdisjoint(map(str, rows))
    ):
        has_row_names = bool(rows) and isinstance(rows[0], str)
        return values, rows if has_row_names or columns == default_labels else columns
    mismatch = min(column_by_label.keys() ^ set(map(str, rows)), default="a repeated label")
    raise ValueError(
        f"the rows and the columns must have the same labels, but differ in {mismatch!r}"
    )


def convert_labelled_series(values: Any) -> Any:
    """Convert a series with a non-default index to a dict. Return other values unchanged."""
    is_series = hasattr(values, "to_dict") and hasattr(values, "index") and not is_frame(values)
    return (
        values.to_dict() if is_series and list(values.index) != list(range(len(values))) else values
    )
