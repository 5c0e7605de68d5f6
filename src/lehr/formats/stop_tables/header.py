"""Locating the header and the data rows of a text table or a sheet, among titles and comments."""

from lehr.formats.stop_tables import columns as col
from lehr.formats.tables.body import MAX_TITLE_ROWS
from lehr.formats.tables.file_body import FileBody
from lehr.formats.tables.numbers import count_numbers, is_number
from lehr.formats.tables.rows import Row, Table
from lehr.formats.tables.text import WHITESPACE, join_split_names


def find_body(table: Table, has_selected_axes: bool) -> FileBody:
    """Split `table` into titles, header and data. A row that could be invalid data is data."""
    rows = [row for row in table.rows if not (row.cells[0][:1] == "#" and _is_comment(row, table))]
    counts = [count_numbers(row) for row in rows[:MAX_TITLE_ROWS]]
    first_data_row = next((k for k, count in enumerate(counts) if count > 1), len(counts))
    text_rows = [k for k, count in enumerate(counts) if not count and len(rows[k].cells) > 1]
    axis_label_rows = [
        k for k in text_rows if not has_selected_axes and col.find_axis_columns(rows[k].cells)
    ]
    header = next(
        iter(axis_label_rows + [k for k in reversed(text_rows) if k < first_data_row]), None
    )
    labels: list[str] = []
    if header is None:
        data_rows = (k for k, count in enumerate(counts) if count and len(rows[k].cells) > 1)
        start = next(data_rows, len(counts))
        title_rows, rows = rows[:start], rows[start:]
        if len(rows) > 1 and _has_numeric_header(rows):
            labels, rows = rows[0].cells, rows[1:]
    else:
        title_rows, labels = rows[:header], rows[header].cells
        rows = [row for row in rows[header + 1 :] if row.cells != labels]  # repeated on each page
    if not rows:
        raise ValueError("there are no rows with two or more numbers, for coordinates or distances")
    if table.separator == WHITESPACE:
        join_split_names(rows, len(labels) if axis_label_rows else None)
    return FileBody(labels, rows, title_rows, table.separator)


def _is_comment(row: Row, table: Table) -> bool:
    """Whether a row starting with # is a comment, not a stop named #1 or a header labelled #."""
    if table.separator == WHITESPACE and row.cells[0] == "#" and col.find_axis_columns(row.cells):
        del row.cells[0]  # as NumPy writes a header
        return False
    if table.separator == WHITESPACE:
        return row.cells[0] == "#" or count_numbers(row) < 2
    return len(row.cells) == 1


def _has_numeric_header(rows: list[Row]) -> bool:
    """Whether the first row lists a matrix's stops, or is the default header of pandas."""
    cells, width = rows[0].cells, len(rows[0].cells)
    if not is_number(cells[0]) and width == len(rows) > 2:
        row_names = sorted(row.cells[0] for row in rows[1:])
        return sorted(cells[1:]) == row_names or _has_default_header(rows)
    if cells != [str(k) for k in range(width)]:
        return _has_default_header(rows)
    has_only_floats = all("." in cell for row in rows[1:MAX_TITLE_ROWS] for cell in row.cells)
    if has_only_floats and width == 2:
        raise ValueError(
            f"line {rows[0].line} could be a header or a stop: replace it with x,y or with 0.0,1.0"
        )
    return (has_only_floats and width != len(rows)) or width == len(rows) - 1 > 3


def _has_default_header(rows: list[Row]) -> bool:
    cells = rows[0].cells
    return cells == ["", *map(str, range(len(cells) - 1))] and rows[1].cells[0] != ""
