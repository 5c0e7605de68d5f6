"""Tables that contain a distance matrix."""

from typing import NamedTuple

import numpy as np

from lehr.formats.stop_tables.totals import reject_summary_rows
from lehr.formats.stop_tables.units import check_distance_units
from lehr.formats.stops import MATRIX_METRIC, Stops, mirror_triangle
from lehr.formats.tables.body import Body
from lehr.formats.tables.numbers import PLACEHOLDERS, is_infinity, is_number


class MatrixLayout(NamedTuple):
    names: list[str] | None
    columns: list[int]  # the column of each row's stop


def find_matrix_layout(body: Body, has_axes: bool, required: bool) -> MatrixLayout | None:
    """If `required`, the caller has declared the table a matrix, so any diagonal is valid."""
    layout = _match_by_labels(body) or (None if has_axes else _match_by_shape(body, required))
    if layout is None and required:
        shape = body.row_count, body.column_count - len(body.index_columns)
        raise ValueError(f"the matrix of distances must be square, not of shape {shape}")
    return layout


def parse_matrix(body: Body, layout: MatrixLayout, skipped: set[int]) -> Stops:
    names, columns = layout
    check_distance_units(body, {*columns, *skipped})
    distances = body.read_numbers(columns, below_thousand=False, allow_infinity=True)
    np.fill_diagonal(distances, 0)
    source = "a row for each start"
    # Sorting the rows of a triangular table leaves it triangular in the order of its columns.
    if mirror_triangle(distances, np.arange(len(columns))) or mirror_triangle(
        distances, np.argsort(columns)
    ):
        source = "one triangle for both directions"
    if np.isnan(distances.min()):
        row, stop = np.argwhere(np.isnan(distances))[0]
        message = body.describe_bad_cell(row, columns[stop], "distance")
        raise ValueError(f"{message}; use inf for a missing road")
    reject_summary_rows(body, distances[:, 1:-1][:, :8], names)  # without a column of totals
    return Stops(distances, MATRIX_METRIC, names, body.describe_source(source))


def _match_by_labels(body: Body) -> MatrixLayout | None:
    """Match a table in which one column lists header labels, in any order."""
    if not 1 < body.row_count <= len(body.labels):
        return None
    position_by_label = {label: position for position, label in enumerate(body.labels)}
    for name_column in range(body.column_count):
        # The header may have no cell above the names.
        shift = name_column == 0 and body.column_count == body.row_count + 1 > len(body.labels)
        has_distances = not shift and is_number(body.get_label(name_column))
        if has_distances or body.get_cell(0, name_column) not in position_by_label:
            continue
        names = body.get_cells(name_column)
        column_by_label = {label: k + shift for label, k in position_by_label.items()}
        columns = [column_by_label.get(name, name_column) for name in names]
        # Another numeric column may belong to a stop whose row is missing.
        other_columns = set(column_by_label.values()) - {name_column, *columns, *body.index_columns}
        is_complete = not any(map(body.is_numeric, other_columns))
        if len(set(columns) - {name_column}) == len(names) and is_complete:
            return MatrixLayout(names, columns)
    return None


def _match_by_shape(body: Body, required: bool) -> MatrixLayout | None:
    """Match a square or a triangle, with an optional column of names."""
    size = body.row_count
    columns = [k for k in range(body.column_count) if k not in body.index_columns]
    if not columns or abs(len(columns) - size) > 1:
        return None
    name_column = next(iter(body.index_columns), None)
    has_text = not any(
        _is_placeholder(cell) or is_number(cell) for cell in body.get_sample(columns[0])
    )
    allow_any_diagonal = required and (has_text or len(columns) == size)
    if has_text or len(columns) > size:
        name_column = columns.pop(0)
    if len(columns) == size - 1 and not any(body.get_cell(0, k) for k in columns):
        columns.append(body.column_count)  # a lower triangle without its diagonal
    if len(columns) != size or not (allow_any_diagonal or _has_matrix_diagonal(body, columns)):
        return None
    cells = [] if name_column is None else body.get_cells(name_column)
    row_names = cells if any(cells) else None
    header = body.labels if len(body.labels) == size else list(map(body.get_label, columns))
    return MatrixLayout(_choose_names(row_names, header, required), columns)


def _has_matrix_diagonal(body: Body, columns: list[int]) -> bool:
    diagonal = {body.get_cell(row, column) for row, column in enumerate(columns)}
    is_constant = len(columns) > 3 and len(diagonal) == 1
    return len(columns) > 1 and (is_constant or all(map(_is_placeholder, diagonal)))


def _choose_names(row_names: list[str] | None, header: list[str], strict: bool) -> list[str] | None:
    """Choose row or header names. The header may abbreviate, if the diagonal confirms the order."""
    if row_names is None or not all(header):
        return header if all(header) else row_names
    for first in (0, 1):
        if (counter := [str(first + k) for k in range(len(header))]) in (row_names, header):
            return header if row_names == counter else row_names
    common_names = set(row_names) & set(header)
    for name, label in zip(row_names, header, strict=True):
        if (
            name != label
            and common_names
            and (strict or name in common_names or label in common_names)
        ):
            mismatch = min(set(row_names) ^ set(header), default="a repeated label")
            raise ValueError(
                f"the rows and the columns must have the same labels, but differ in {mismatch!r}"
            )
    return header if all(map(is_number, row_names)) and not is_number(header[0]) else row_names


def _is_placeholder(cell: str) -> bool:
    """Whether `cell` can denote the distance from a stop to itself."""
    if is_number(cell):
        return not cell.strip("0.,eE+")
    return cell in PLACEHOLDERS or is_infinity(cell)
